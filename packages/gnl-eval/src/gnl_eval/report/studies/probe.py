"""The sections of a study's report that belong to a merit probe."""

from gnl_eval.errors import EvalError
from gnl_eval.explain.text import count
from gnl_eval.gate.check import judge
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import Thresholds
from gnl_eval.gate.verdict import Verdict, breakdown_table, diagnosis, findings_table, groupings
from gnl_eval.report.figures import contrasts
from gnl_eval.report.page import Page
from gnl_eval.report.studies.calibration import calibration_sentence
from gnl_eval.report.studies.readability import Readability

_ANSWERS = {
    "pass": "Yes: the graph improves the forecasts, and the gate passes.",
    "fail": "No: the graph gives no meaningful gain, and the gate fails.",
    "inconclusive": "The evidence doesn't settle it: the gate is inconclusive.",
}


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
        page.text(calibration_sentence(verdict.contrast))
    page.text(f"Next: {verdict.next_step}")
    if verdict.findings:
        _add_gate(page, verdict, evidence.interval_name)
        _add_diagnosis(page, verdict.contrast)


def add_refusal(page: Page, refusal: EvalError) -> None:
    """Say why there is no verdict."""
    page.answer("No verdict: the gate refuses to judge this study.", str(refusal))


def _add_gate(page: Page, verdict: Verdict, interval: str) -> None:
    limits, contrast = verdict.thresholds, verdict.contrast
    page.section("The gate")
    page.text(
        "Changes are candidate minus reference on the test part, averaged over "
        f"{count(len(contrast.seeds), 'seed')}.",
        f"A gain is meaningful from {limits.nll_meaningful:g} in NLL or "
        f"{limits.crps_meaningful * 100:g}% in CRPS.",
        f"It is clear from {limits.nll_clear:g} or {limits.crps_clear * 100:g}%, if all seeds "
        "but one",
        f"agree and the {interval} excludes zero. A pass needs one clear gain,",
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
        f"The change in NLL by {groupings(contrast)}",
        "Blue is where the candidate is better. Small groups are noisy.",
    )
    for by in ("node", "input_age"):
        if len(contrast.breakdown.get(by, ())) > 1:
            page.table(breakdown_table(contrast, by))


def add_readability(page: Page, evidence: Evidence, limits: Thresholds) -> None:
    """How much of the candidate can be read as shapes, and how nearly additive its rival is."""
    measures = Readability(evidence, limits.candidate, limits.reference)
    if measures.parameters or measures.surrogates:
        page.section("How much can be read")
        measures.add_tables(page)
