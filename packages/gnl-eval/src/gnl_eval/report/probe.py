"""The sections of a study's report that belong to a merit probe."""

from statistics import fmean

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain import tables
from gnl_eval.explain.decomposition import ONE_FEATURE_KINDS
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import Table, count, number, percent
from gnl_eval.explain.units import parameter_units
from gnl_eval.gate.check import judge
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import Thresholds
from gnl_eval.gate.verdict import Verdict, breakdown_table, diagnosis, findings_table
from gnl_eval.report import contrasts
from gnl_eval.report.agreement import shape_agreement
from gnl_eval.report.page import Page

_ANSWERS = {
    "pass": "Yes: the graph improves the forecasts, and the gate passes.",
    "fail": "No: the graph gives no meaningful gain, and the gate fails.",
    "inconclusive": "The evidence doesn't settle it: the gate is inconclusive.",
}
# Calibration measures that move by less than this are called unchanged.
_NOTICEABLE = 0.005


def add_verdict(page: Page, evidence: Evidence, limits: Thresholds) -> None:
    """The probe's question and its answer, the gate's workings, and the diagnosis."""
    page.text(
        "Does the graph improve the forecasts and their calibration beyond a strong local model?",
        f"The candidate is {limits.candidate}, and the reference {limits.reference}.",
    )
    try:
        verdict = judge(evidence)
    except EvalError as refusal:
        add_refusal(page, refusal)
        return
    page.answer(_ANSWERS[verdict.verdict], *verdict.reasons)
    if verdict.verdict != "inconclusive" or len(verdict.contrast.seeds) >= limits.min_seeds:
        page.text(_calibration_sentence(verdict.contrast))
    page.text(f"Next: {verdict.next_step}")
    if verdict.findings:
        _add_gate(page, verdict)
        _add_diagnosis(page, verdict.contrast)


def add_refusal(page: Page, refusal: EvalError) -> None:
    """Say why there is no verdict."""
    page.answer("No verdict: the gate refuses to judge this study.", str(refusal))


def _calibration_sentence(contrast: Contrast) -> str:
    coverage, ks = contrast.scores["coverage_error"], contrast.scores["pit_ks"]
    moves = {
        "better" if d.mean < 0 else "worse" for d in (coverage, ks) if abs(d.mean) >= _NOTICEABLE
    }
    reading = "mixed" if len(moves) > 1 else moves.pop() if moves else "about the same"
    return (
        f"Calibration by itself is {reading} with the graph: the error of 90% coverage goes from "
        f"{fmean(coverage.reference):.3f} to {fmean(coverage.candidate):.3f}, and the PIT's "
        "distance "
        f"from uniform from {fmean(ks.reference):.3f} to {fmean(ks.candidate):.3f}."
    )


def _add_gate(page: Page, verdict: Verdict) -> None:
    limits, contrast = verdict.thresholds, verdict.contrast
    page.section("The gate")
    page.text(
        "Changes are candidate minus reference on the test part, averaged over "
        f"{count(len(contrast.seeds), 'seed')}.",
        f"A gain is meaningful from {limits.nll_meaningful:g} in NLL or "
        f"{limits.crps_meaningful * 100:g}% in CRPS.",
        f"It is clear from {limits.nll_clear:g} or {limits.crps_clear * 100:g}%, if all seeds "
        "but one",
        "agree and the block-bootstrap interval over time excludes zero. A pass needs one "
        "clear gain,",
        "the other score not clearly worse, and no serious degradation:",
        f"{limits.calibration_degradation:+g} in calibration, or "
        f"{limits.point_degradation * 100:+g}% in MAE or RMSE.",
    )
    page.table(findings_table(verdict.findings))
    bars = {
        "nll": (limits.nll_meaningful, limits.nll_clear),
        "crps": (limits.crps_meaningful, limits.crps_clear),
    }
    page.figure(
        "gate",
        contrasts.forest({limits.candidate: contrast}, bars),
        "The two signals",
        "The dot is the mean, the bar its 95% interval, and the ticks the seeds. The dashed lines",
        "are the thresholds of a meaningful and a clear gain.",
    )


def _add_diagnosis(page: Page, contrast: Contrast) -> None:
    page.section("Where the graph helps")
    page.bullets(diagnosis(contrast))
    page.figure(
        "diagnosis",
        contrasts.breakdown_panels(contrast.breakdown),
        "The change in NLL by node, time of day and missingness",
        "Blue is where the candidate is better. Small groups are noisy.",
    )
    for by in ("node", "input_age"):
        if len(contrast.breakdown.get(by, ())) > 1:
            page.table(breakdown_table(contrast, by))


def add_readability(page: Page, evidence: Evidence, limits: Thresholds) -> None:
    """How much of the candidate can be read as shapes, and how steady those are."""
    ours, theirs = (
        [explanation for run in evidence.runs[arm].values() if (explanation := run.explanation())]
        for arm in (limits.candidate, limits.reference)
    )
    if not ours:
        return
    page.section("How much can be read")
    page.text(
        f"For each parameter of {limits.candidate}: the share of the terms' summed variances that",
        "lies in shapes of one feature, the correlation of those shapes between seeds and with",
        f"those of {limits.reference}, and the gate.",
        tables.GATE_READING,
    )
    rows = [
        (
            name,
            percent(fmean(_readable_share(fit, name) for fit in ours)),
            number(shape_agreement(ours, ours, name), 3),
            number(shape_agreement(ours, theirs, name), 3),
            _gate_range(ours, name),
        )
        for name in parameter_units(ours[0].family)
        if all(name in parameter_units(fit.family) for fit in ours)
    ]
    header = (
        "parameter",
        "in one-feature shapes",
        "agreement between seeds",
        "with the reference",
        "gate (range over seeds)",
    )
    page.table(Table(header, rows).trimmed())


def _readable_share(explanation: Explanation, parameter: str) -> float:
    terms = explanation.ranking(parameter, explanation.horizons[0])
    return float(terms.filter(pl.col("kind").is_in(ONE_FEATURE_KINDS))["share"].sum())


def _gate_range(fits: list[Explanation], parameter: str) -> str:
    gates = [row[min(row)] for fit in fits if (row := fit.gates.get(parameter))]
    if not gates:
        return ""
    return f"{number(fmean(gates), 3)} ({number(min(gates), 3)} to {number(max(gates), 3)})"
