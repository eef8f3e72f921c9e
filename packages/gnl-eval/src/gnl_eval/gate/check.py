"""Checking that a probe may be judged, and judging it."""

from pathlib import Path

from gnl_eval.errors import EvalError
from gnl_eval.gate.evidence import Evidence
from gnl_eval.gate.rules import SIGNALS, Thresholds, assess, decide
from gnl_eval.gate.verdict import Verdict
from gnl_eval.runs.bundle import Bundle


def check_gate(folder: Path | str) -> Verdict:
    """The verdict on a probe.

    Raises:
        EvalError: The gate refuses: the data are synthetic, a fit is untrained, the contract or
            a run was edited, or the arms were scored on different cells.
    """
    return judge(Evidence(Bundle.open(folder)))


def judge(evidence: Evidence) -> Verdict:
    """`check_gate`, on runs that are already open."""
    bundle = evidence.bundle
    if not bundle.contract.get("gate"):
        raise EvalError(
            f"{bundle.path} is a study whose contract has no gate. Read its report, or give the "
            "--output folder of `gnl probe run`."
        )
    limits = Thresholds(**bundle.contract["gate"])
    _check_fits(evidence)
    contrast = evidence.contrast(limits.candidate, limits.reference)
    evidence.check_cells(list(evidence.runs))
    if contrast.seeds and not all(name in contrast.scores for name in SIGNALS):
        raise EvalError(
            f"{limits.candidate} and {limits.reference} have no NLL that can be compared. The gate "
            "needs both to be densities, or both distributions of counts, with finite scores."
        )
    findings = assess(contrast, limits)
    verdict, reasons = decide(findings, len(contrast.seeds), limits)
    return Verdict(
        verdict,
        reasons,
        findings,
        contrast,
        limits,
        bundle.unfinished(),
        bundle.recorded_hash,
        "replicates" in bundle.contract,
    )


def _check_fits(evidence: Evidence) -> None:
    for runs in evidence.runs.values():
        for seed, run in runs.items():
            fit = run.document("fit")
            if fit["synthetic"]:
                raise EvalError(
                    f"{run.path} was fitted on synthetic data, which can't show that a real graph "
                    "helps. Run the probe on real data."
                )
            if not fit["trained"]:
                raise EvalError(
                    f"{run.path} is an untrained fit, so its scores say nothing about the model. "
                    "Run the probe with at least one training step."
                )
            if fit["seed"] != seed:
                raise EvalError(
                    f"{run.path} was fitted with seed {fit['seed']}, not {seed}, and a seed is "
                    "never replaced. Run the probe again with --force."
                )
