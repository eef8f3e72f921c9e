"""The findings of a plain study: each arm against the reference."""

from gnl_eval.explain.text import listing
from gnl_eval.gate.evidence import Evidence
from gnl_eval.report import contrasts
from gnl_eval.report.page import Page
from gnl_eval.report.studies.words import change, compare, reading


def add_findings(page: Page, evidence: Evidence) -> None:
    """Say which arms beat the reference."""
    contract = evidence.bundle.contract
    reference = contract.get("reference") or next(iter(evidence.runs))
    pairs = {arm: (arm, reference) for arm in evidence.runs if arm != reference}
    compared, problems = compare(evidence, pairs)
    readings = {arm: reading(contrast) for arm, contrast in compared.items()}
    page.text(contract.get("question") or "", f"Does any arm beat {reference} on the test part?")
    if better := [arm for arm in compared if readings[arm] == "better"]:
        lead = f"Yes: {listing(better)}."
    else:
        lead = (
            f"No: none is clearly better than {reference}."
            if compared
            else "There is nothing to compare."
        )
    page.answer(lead)
    sentences = [f"{arm} is {readings[arm]} ({change(c)})." for arm, c in compared.items()]
    page.bullets([*sentences, *problems])
    if compared:
        page.section(f"Against {reference}")
        page.figure(
            "differences",
            contrasts.forest(compared, {}),
            f"Each arm minus {reference}",
            "The dot is the mean over seeds, the bar its 95% block-bootstrap interval over "
            "time, and",
            "the ticks the seeds. An arm is called better or worse if the interval excludes zero",
            "and all seeds but one agree. Intervals are not widened for the number of arms.",
        )
