"""The report of a study, which answers its question in words."""

from pathlib import Path
from statistics import fmean, stdev

import polars as pl

from gnl_eval.comparison import OVER_NODES
from gnl_eval.errors import EvalError
from gnl_eval.explain.tables import SCORE_NAMES, test_part
from gnl_eval.explain.text import ABSENT, Table, listing, number
from gnl_eval.gate.evidence import Evidence
from gnl_eval.gate.rules import LABELS, Thresholds
from gnl_eval.report.canvas import styled
from gnl_eval.report.page import Page
from gnl_eval.report.studies import (
    arms,
    baselines,
    bayesian,
    demand,
    matrix,
    probe,
    questions,
    structure,
    trends,
)
from gnl_eval.report.studies.words import compare, outcome
from gnl_eval.runs.bundle import Bundle, seeds_of

_FINDINGS = {
    "matrix": matrix,
    "questions": questions,
    "baselines": baselines,
    "bayesian": bayesian,
    "structure": structure,
    "demand": demand,
    "trends": trends,
}
_FEW_STEPS = 200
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
    _add_data(page, evidence)
    if contract.get("gate"):
        limits = Thresholds(**contract["gate"])
        probe.add_verdict(page, evidence, limits)
        _add_rivals(page, evidence, limits)
        probe.add_readability(page, evidence, limits)
    else:
        _FINDINGS.get(contract.get("kind", ""), arms).add_findings(page, evidence)
    _add_scores(page, bundle)
    _add_record(page, bundle)
    return page


def _add_data(page: Page, evidence: Evidence) -> None:
    """Say what was studied, since a subset must not pass for the whole."""
    bundle = evidence.bundle
    data = next(iter(bundle.contract["arms"].values())).get("data", {})
    sentences = []
    if name := data.get("name") or Path(data.get("series") or "").name:
        sentences.append(f"Data: {name}.")
    if fits := [run.document("fit") for runs in evidence.runs.values() for run in runs.values()]:
        sentences.append(fits[0].get("caveat") or "")
    if fits and len(bundle.contract["seeds"]) == 1:
        sentences.append("With one seed, this study says nothing of how much the fits vary.")
    steps = (arm.get("training", {}).get("steps") for arm in bundle.contract["arms"].values())
    if (fewest := min(filter(None, steps), default=_FEW_STEPS)) < _FEW_STEPS:
        sentences.append(
            f"Training was cut to {fewest} steps, so an arm may lead only because it learns faster."
        )
    if evidence.by_node:
        sentences += [f"{test_part(fits[0])}.", OVER_NODES]
    if earlier := bundle.contract.get("replicates"):
        changes = listing([f"{LABELS[name]} {text}" for name, text in earlier["changes"].items()])
        sentences.append(f"This replicates a probe that passed on {earlier['data']}: {changes}.")
    if sentences:
        page.text(*sentences)


def _add_rivals(page: Page, evidence: Evidence, limits: Thresholds) -> None:
    candidate = limits.candidate
    rivals = [arm for arm in evidence.runs if arm not in (candidate, limits.reference)]
    if not rivals:
        return
    compared, problems = compare(evidence, {arm: (candidate, arm) for arm in rivals})
    page.section("What being readable costs")
    page.text(
        "The other arms are context: they don't enter the verdict. A point forecast is a "
        "guardrail for point accuracy."
    )
    sentences = [
        f"Against {arm}, {candidate} is {outcome(contrast)}." for arm, contrast in compared.items()
    ]
    page.bullets([*sentences, *problems])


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
    groups = finished.partition_by("model")
    rows = [
        (
            arm["model"][0],
            f"{len(arm)} of {len(seeds_of(bundle.contract, arm['model'][0]))}",
            ABSENT if arm["parameters"].has_nulls() else f"{arm['parameters'][0]:,}",
            *(_mean_and_spread(arm[column]) for column in SCORE_NAMES),
        )
        for arm in groups
    ]
    page.table(Table(("arm", "seeds", "parameters", *SCORE_NAMES.values()), rows).trimmed())
    others = _CALIBRATION | _VALIDATION
    rest = [(arm["model"][0], *(_mean_and_spread(arm[c]) for c in others)) for arm in groups]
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
        page.text("These runs have no scores. No other seed ever stands in for a failed one.")
        page.table(Table(("run", "why"), list(unfinished.items())))
    page.text("The SHA-256 digests of the contract, fixed before the first fit, and of the data:")
    page.table(Table(("", ""), [("contract", bundle.recorded_hash), *bundle.digests.items()]))
