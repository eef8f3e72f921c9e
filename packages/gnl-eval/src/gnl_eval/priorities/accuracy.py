"""How far the forecast behind the priorities can be trusted: its test errors, beside others'."""

from pathlib import Path
from typing import Any

import polars as pl

from gnl_eval.conformal import horizon_blocks
from gnl_eval.errors import EvalError
from gnl_eval.gate.evidence import Evidence
from gnl_eval.priorities.outlook import Outlook
from gnl_eval.runs.bundle import STUDY, Bundle
from gnl_eval.runs.publish import open_manifest
from gnl_eval.runs.record import RunRecord

NAIVE = "last_value"
_SCORES = ("mae", "rmse", "rae", "rse", "correlation")
_BASELINES = pl.Schema(
    {
        "model": pl.String,
        "used": pl.Boolean,
        "seeds": pl.Int64,
        "n": pl.Int64,
        **dict.fromkeys((*_SCORES, "coverage_0.95", "width_0.95"), pl.Float64),
    }
)


def block_errors(record: RunRecord, outlook: Outlook, groups: dict[str, str]) -> pl.DataFrame:
    """The test MAE of the model and of the last value, by group and block of horizons."""
    error = (pl.col("y") - pl.col("median")).abs().sum().alias("own")
    keys = (pl.col("node").cast(pl.String), pl.col("horizon").cast(pl.Int64))
    own = record.forecast.table.group_by(*keys).agg(error)
    cells = outlook.naive.with_columns(*keys).join(own, on=["node", "horizon"])
    return (
        cells.filter(pl.col("node").is_in(groups))
        .sort("horizon", "node")
        .group_by(
            group=pl.col("node").replace_strict(groups, default=None),
            horizons=pl.col("horizon").replace_strict(horizon_blocks(cells["horizon"].unique())),
            maintain_order=True,
        )
        .agg(
            pl.col("n").sum().cast(pl.Int64),
            mae=pl.col("own").sum() / pl.col("n").sum(),
            last_value_mae=pl.col("absolute").sum() / pl.col("n").sum(),
        )
        .sort("group", maintain_order=True)
    )


def baselines(record: RunRecord, outlook: Outlook, path: Path | None) -> pl.DataFrame:
    """Test scores on this run's cells, best first: of its study's arms, or of the last value.

    `used` marks the run behind the priorities. Other arms show their mean over seeds.
    """
    own, others = _study_arms(path) if path else (None, {})
    rows = [_row(own or record.fit["model"], [record.metrics]) | {"used": True}]
    rows += [_row(arm, metrics) for arm, metrics in others.items()]
    if NAIVE not in (record.fit["model"], *others):
        n, absolute, squared = outlook.naive.select("n", "absolute", "squared").sum().row(0)
        scores = {"mae": absolute / n, "rmse": (squared / n) ** 0.5}
        rows.append({"model": NAIVE, "used": False, "seeds": 1, "n": n} | scores)
    return pl.DataFrame(rows, schema=_BASELINES).sort("mae", "model", nulls_last=True)


def _study_arms(path: Path) -> tuple[str | None, dict[str, list[dict[str, Any]]]]:
    """The run's arm, and the metrics of each other arm that was scored on the same cells."""
    path = path.resolve()
    if (open_manifest(path.parent.parent) or {}).get("gnl") != STUDY:
        return None, {}
    evidence = Evidence(Bundle.open(path.parent.parent))
    runs = {arm: list(seeds.values()) for arm, seeds in evidence.runs.items() if seeds}
    own = next((arm for arm in runs if any(run.path == path for run in runs[arm])), None)
    others = {}
    for arm in (arm for arm in runs if arm != own) if own else ():
        try:
            evidence.check_cells([own or "", arm])
        except EvalError:
            continue  # such as a back-test
        others[arm] = [run.document("metrics") for run in runs[arm]]
    return own, others


def _row(name: str, seeds: list[dict[str, Any]]) -> dict[str, Any]:
    def flat(metrics: dict[str, Any]) -> dict[str, float | None]:
        spread = metrics["calibrated"] or metrics
        intervals = {f"{k}_0.95": (spread[k] or {}).get("0.95") for k in ("coverage", "width")}
        return {key: metrics[key] for key in _SCORES} | intervals

    means = pl.DataFrame(map(flat, seeds)).cast(pl.Float64).mean().row(0, named=True)
    return {"model": name, "used": False, "seeds": len(seeds), "n": seeds[0]["n"]} | means
