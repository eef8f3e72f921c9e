"""The gate's rules, from differences in scores to a verdict with reasons."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from gnl_eval.explain.text import count, listing, percent
from gnl_eval.gate.evidence import Contrast, Difference

LABELS = {
    "nll": "NLL",
    "crps": "CRPS",
    "coverage_error": "error of 90% coverage",
    "pit_ks": "PIT KS distance",
    "mae": "MAE",
    "rmse": "RMSE",
}
SIGNALS = ("nll", "crps")
RELATIVE = ("crps", "mae", "rmse")


@dataclass(frozen=True)
class Thresholds:
    """The contract's `gate` block. CRPS and point errors are relative; the rest absolute."""

    candidate: str
    reference: str
    nll_meaningful: float = -0.01
    nll_clear: float = -0.02
    crps_meaningful: float = -0.01
    crps_clear: float = -0.02
    calibration_degradation: float = 0.02
    point_degradation: float = 0.02
    min_seeds: int = 4


@dataclass(frozen=True)
class Finding:
    """What the rules make of one score.

    `status` is "clear", "meaningful", "none" or "clearly worse" for NLL and CRPS, and "fine" or
    "serious degradation" for the guardrails.
    """

    name: str
    difference: Difference
    status: str

    def to_json(self) -> dict[str, Any]:
        """Plain values in the score's units; `change` alone is on the scale of the thresholds."""
        difference = self.difference
        return {
            "status": self.status,
            "candidate": fmean(difference.candidate),
            "reference": fmean(difference.reference),
            "difference": difference.mean,
            "change": change(self.name, difference, difference.mean),
            "interval": difference.interval and list(difference.interval),
            "by_seed": difference.by_seed,
        }


def change(name: str, difference: Difference, amount: float) -> float:
    """An amount of a score on the scale of its thresholds."""
    return difference.relative(amount) if name in RELATIVE else amount


def change_text(name: str, difference: Difference, amount: float | None = None) -> str:
    """An amount of a score, by default the mean difference, such as "-0.0310" or "-2.40%"."""
    value = change(name, difference, difference.mean if amount is None else amount)
    return percent(value, 2, sign=True) if name in RELATIVE else f"{value:+.4f}"


def interval_text(name: str, difference: Difference) -> str:
    """The 95% interval on the same scale, or "-" if there is none."""
    return (
        " to ".join(change_text(name, difference, end) for end in difference.interval or ()) or "-"
    )


def assess(contrast: Contrast, limits: Thresholds) -> dict[str, Finding]:
    """Hold each score against its thresholds."""
    findings = {}
    for name in (name for name in LABELS if name in contrast.scores):
        difference = contrast.scores[name]
        size = round(change(name, difference, difference.mean), 12)  # a threshold itself counts
        if name in SIGNALS:
            meaningful, clear = (
                getattr(limits, f"{name}_{bar}") for bar in ("meaningful", "clear")
            )
            status = _signal(difference, size, meaningful, clear)
        else:
            limit = limits.point_degradation if name in RELATIVE else limits.calibration_degradation
            status = "serious degradation" if size >= limit else "fine"
        findings[name] = Finding(name, difference, status)
    return findings


def _signal(difference: Difference, size: float, meaningful: float, clear: float) -> str:
    if size <= clear and not difference.doubts(-1):
        return "clear"
    if size >= -clear and not difference.doubts(+1):
        return "clearly worse"
    return "meaningful" if size <= meaningful else "none"


def decide(findings: dict[str, Finding], seeds: int, limits: Thresholds) -> tuple[str, list[str]]:
    """The verdict and its reasons. The rules apply in this order."""
    if seeds < limits.min_seeds:
        return "inconclusive", [
            f"Only {count(seeds, 'seed')} finished in both arms; the gate needs {limits.min_seeds}."
        ]
    reasons = [_signal_reason(findings[name], limits) for name in SIGNALS]
    statuses = {finding.status for finding in findings.values()}
    degraded = [
        f"{LABELS[f.name]} {change_text(f.name, f.difference)}"
        for f in findings.values()
        if f.status == "serious degradation"
    ]
    reasons.append(
        f"Serious degradation: {listing(degraded)}."
        if degraded
        else "Neither calibration nor point accuracy is seriously degraded."
    )
    if not statuses & {"clear", "meaningful"}:
        return "fail", reasons
    if "clear" in statuses and "clearly worse" not in statuses and not degraded:
        return "pass", reasons
    return "inconclusive", reasons


def _signal_reason(finding: Finding, limits: Thresholds) -> str:
    name, difference = finding.name, finding.difference
    opening = f"{LABELS[name]} changes by {change_text(name, difference)}"
    if finding.status == "clear":
        better = sum(value < 0 for value in difference.by_seed)
        return (
            f"{opening}: a clear gain, in {better} of {len(difference.by_seed)} seeds, with a 95% "
            f"interval of {interval_text(name, difference)}."
        )
    if finding.status == "clearly worse":
        return f"{opening}: clearly worse."
    bar = getattr(limits, f"{name}_{'meaningful' if finding.status == 'none' else 'clear'}")
    short = f"short of {bar * 100:g}%" if name in RELATIVE else f"short of {bar:g}"
    if finding.status == "none":
        return f"{opening}: no meaningful gain, being {short}."
    doubts = [f"it is {short}"] if change(name, difference, difference.mean) > bar else []
    return f"{opening}: meaningful but not clear, as {listing(doubts + difference.doubts(-1))}."
