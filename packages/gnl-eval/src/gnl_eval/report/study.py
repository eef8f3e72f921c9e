"""The report of a study, which answers its question in words."""

from pathlib import Path
from statistics import fmean, stdev

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain.tables import SCORE_NAMES
from gnl_eval.explain.text import ABSENT, Table, listing, number
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import LABELS, Thresholds, change_text, interval_text
from gnl_eval.report import contrasts, probe
from gnl_eval.report.canvas import styled
from gnl_eval.report.page import Page
from gnl_eval.runs.bundle import Bundle

_CALIBRATION = {"coverage_0.9": "90% coverage", "pit_ks": "PIT KS"}
_VALIDATION = {"validation_crps": "validation CRPS", "validation_mae": "validation MAE"}


@styled()
def study_page(path: Path) -> Page:
    """A probe's verdict, or else each arm against the reference; then every arm's scores."""
    try:
        bundle = Bundle.open(path)
    except EvalError as refusal:  # with its contract in doubt, nothing in it can be reported
        page = Page(path.resolve().name)
        probe.add_refusal(page, refusal)
        return page
    contract, evidence = bundle.contract, Evidence(bundle)
    page = Page(f"{'Merit probe' if contract.get('gate') else 'Study'}: {contract['name']}")
    if contract.get("gate"):
        limits = Thresholds(**contract["gate"])
        probe.add_verdict(page, evidence, limits)
        _add_rivals(page, evidence, limits)
        probe.add_readability(page, evidence, limits)
    else:
        _add_answer(page, evidence)
    _add_scores(page, bundle)
    _add_record(page, bundle)
    return page


def _compare(
    evidence: Evidence, pairs: dict[str, tuple[str, str]]
) -> tuple[dict[str, Contrast], list[str]]:
    """The named (candidate, reference) pairs that can be compared, and why the others can't."""
    compared, problems = {}, []
    for name, (candidate, reference) in pairs.items():
        try:
            contrast = evidence.contrast(candidate, reference)
        except EvalError as error:
            problems.append(f"{candidate} is not compared with {reference}. {error}")
            continue
        if "mae" in contrast.scores:
            compared[name] = contrast
        else:
            problems.append(f"{candidate} and {reference} share no finished seed with a score.")
    return compared, problems


def _main_score(contrast: Contrast) -> str:
    """CRPS compares any two distributions; against a point forecast there is only MAE."""
    return "crps" if "crps" in contrast.scores else "mae"


def _reading(contrast: Contrast) -> str:
    """Better or worse only if the interval over time and all seeds but one say so."""
    difference = contrast.scores[_main_score(contrast)]
    for sign, reading in ((-1, "better"), (1, "worse")):
        if not difference.doubts(sign):
            return reading
    return "not clearly different"


def _change(contrast: Contrast) -> str:
    name = _main_score(contrast)
    difference = contrast.scores[name]
    interval = f", 95% interval {interval_text(name, difference)}" if difference.interval else ""
    return f"{LABELS[name]} {change_text(name, difference)}{interval}"


def _add_rivals(page: Page, evidence: Evidence, limits: Thresholds) -> None:
    candidate = limits.candidate
    rivals = [arm for arm in evidence.runs if arm not in (candidate, limits.reference)]
    if not rivals:
        return
    compared, problems = _compare(evidence, {arm: (candidate, arm) for arm in rivals})
    page.section("What being readable costs")
    page.text(
        "The other arms are context: they don't enter the verdict. A point forecast is a "
        "guardrail for point accuracy."
    )
    sentences = [
        f"Against {arm}, {candidate} is {_reading(contrast)} ({_change(contrast)})."
        for arm, contrast in compared.items()
    ]
    page.bullets([*sentences, *problems])


def _add_answer(page: Page, evidence: Evidence) -> None:
    contract = evidence.bundle.contract
    reference = contract.get("reference") or next(iter(evidence.runs))
    pairs = {arm: (arm, reference) for arm in evidence.runs if arm != reference}
    compared, problems = _compare(evidence, pairs)
    readings = {arm: _reading(contrast) for arm, contrast in compared.items()}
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
    sentences = [f"{arm} is {readings[arm]} ({_change(c)})." for arm, c in compared.items()]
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


def _add_scores(page: Page, bundle: Bundle) -> None:
    finished = bundle.results().filter(status="finished")
    if finished.is_empty():
        return
    page.section("Scores")
    page.text(
        "Test scores in the data's original units: the mean over seeds, with their standard",
        "deviation in brackets. To choose between arms, use the validation score. The NLL of a",
        "density does not compare with that of counts. Every run is in results.csv.",
    )
    arms = finished.partition_by("model")
    rows = [
        (
            arm["model"][0],
            f"{len(arm)} of {len(bundle.contract['seeds'])}",
            ABSENT if arm["parameters"].has_nulls() else f"{arm['parameters'][0]:,}",
            *(_mean_and_spread(arm[column]) for column in SCORE_NAMES),
        )
        for arm in arms
    ]
    page.table(Table(("arm", "seeds", "parameters", *SCORE_NAMES.values()), rows).trimmed())
    others = _CALIBRATION | _VALIDATION
    rest = [(arm["model"][0], *(_mean_and_spread(arm[c]) for c in others)) for arm in arms]
    page.table(Table(("arm", *others.values()), rest).trimmed())


def _mean_and_spread(scores: pl.Series) -> str:
    if scores.has_nulls():
        return ABSENT
    mean = f"{fmean(scores):.3f}" if scores.name in _CALIBRATION else number(fmean(scores))
    if len(scores) == 1 or "e" in mean:
        return mean
    return f"{mean} ({stdev(scores):.{len(mean.partition('.')[2])}f})"


def _add_record(page: Page, bundle: Bundle) -> None:
    page.section("Record")
    if unfinished := bundle.unfinished():
        page.text("These runs have no scores. A failed seed is recorded and never replaced.")
        page.table(Table(("run", "why"), list(unfinished.items())))
    page.text("The SHA-256 digests of the contract, fixed before the first fit, and of the data:")
    page.table(Table(("", ""), [("contract", bundle.recorded_hash), *bundle.digests.items()]))
