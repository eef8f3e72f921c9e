"""Whether one arm is better calibrated than another, in words."""

from statistics import fmean

from gnl_eval.gate.evidence import Contrast

CALIBRATION = ("coverage_error", "pit_ks")
# Calibration measures that move by less than this are called unchanged.
NOTICEABLE = 0.005


def calibration_reading(contrast: Contrast) -> str:
    """One of "better", "worse", "mixed" and "about the same".

    These measures have no interval, so a move counts if it is noticeable and all seeds but one
    share its sign.
    """
    moves = set()
    for difference in (contrast.scores[name] for name in CALIBRATION):
        dissent = sum(value * difference.mean <= 0 for value in difference.by_seed)
        if abs(difference.mean) >= NOTICEABLE and dissent <= 1:
            moves.add("better" if difference.mean < 0 else "worse")
    return "mixed" if len(moves) > 1 else moves.pop() if moves else "about the same"


def calibration_sentence(contrast: Contrast) -> str:
    """The reading of a contrast whose candidate has the graph, and its figures."""
    coverage, ks = (contrast.scores[name] for name in CALIBRATION)
    return (
        f"Calibration by itself is {calibration_reading(contrast)} with the graph: the error of "
        f"90% coverage goes from {fmean(coverage.reference):.3f} to "
        f"{fmean(coverage.candidate):.3f}, and the PIT's distance from uniform from "
        f"{fmean(ks.reference):.3f} to {fmean(ks.candidate):.3f}."
    )
