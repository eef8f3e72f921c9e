"""The findings of a plain study: each arm against the reference."""

from gnl_eval.explain.text import listing
from gnl_eval.gate.evidence import Evidence
from gnl_eval.report.page import Page
from gnl_eval.report.studies import effects
from gnl_eval.report.studies.words import TOO_SHORT, compare, is_too_short, outcome, reading


def add_findings(page: Page, evidence: Evidence) -> None:
    """Say which arms beat the reference."""
    contract = evidence.bundle.contract
    reference = contract.get("reference") or next(iter(evidence.runs))
    pairs = {arm: (arm, reference) for arm in evidence.runs if arm != reference}
    compared, problems = compare(evidence, pairs)
    page.text(contract.get("question") or "", f"Does any arm beat {reference} on the test part?")
    if not compared:
        page.answer("There is nothing to compare.")
    elif better := [arm for arm, contrast in compared.items() if reading(contrast) == "better"]:
        page.answer(f"Yes: {listing(better)}.")
    elif is_too_short(*compared.values()):
        page.answer(TOO_SHORT)
    else:
        page.answer(f"No: none is clearly better than {reference}.")
    page.bullets([*(f"{arm} is {outcome(c)}." for arm, c in compared.items()), *problems])
    if compared:
        page.section(f"Against {reference}")
        page.text(effects.rule(evidence))
        effects.add_forest(page, evidence, "differences", f"Each arm minus {reference}", compared)
