"""A replication follows a probe that has passed, on other data."""

from pathlib import Path
from typing import Any

from gnl_data.config.run import RunConfig
from gnl_eval.errors import EvalError
from gnl_eval.gate.check import check_gate
from gnl_eval.gate.rules import SIGNALS, change_text
from gnl_eval.runs.bundle import Bundle


def prerequisite(
    after: str | Path | None, needed: str | None, config: RunConfig, digests: dict[str, str]
) -> dict[str, Any]:
    """Check the probe in the folder `after`, and return what a contract records of it.

    `needed` names the data set that it must have used. That binds only a study of a named set:
    on their own files, users pick their own probe.
    """
    if after is None:
        raise EvalError(
            f"This study replicates a probe on {needed} that has passed. Run `gnl probe run "
            "--output DIR` first, and give that folder as --after DIR."
        )
    earlier, verdict = Bundle.open(after), check_gate(after)
    if verdict.verdict != "pass":
        raise EvalError(
            f"The verdict on {after} is {verdict.verdict}, so there is no finding to replicate. "
            f"For the diagnosis: gnl gate check {after}"
        )
    if needed and config.data.name and _data_name(earlier) != needed:
        raise EvalError(
            f"{after} is a probe of {_data_name(earlier)}, and this study replicates one of "
            f"{needed}. Run `gnl probe run --data {needed}`, and give its folder as --after."
        )
    if earlier.digests["series"] == digests["series"]:
        raise EvalError(f"{after} is a probe of this same series. Replicate it on another.")
    return {
        "data": _data_name(earlier),
        "contract_hash": earlier.recorded_hash,
        "changes": {name: change_text(name, verdict.contrast.scores[name]) for name in SIGNALS},
    }


def _data_name(bundle: Bundle) -> str:
    data = next(iter(bundle.contract["arms"].values()))["data"]
    return data["name"] or Path(data["series"]).name
