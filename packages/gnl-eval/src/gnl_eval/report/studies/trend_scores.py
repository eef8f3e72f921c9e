"""The scores of a long-horizon study's arms: pooled, by group, by horizon and by series."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from gnl_eval.conformal import horizon_blocks
from gnl_eval.errors import EvalError
from gnl_eval.forecast import Forecast
from gnl_eval.gate.evidence import Evidence
from gnl_eval.priorities.outlook import Outlook
from gnl_eval.runs.layout import SavedRun
from gnl_eval.scoring import LEVELS, score_by

NAIVE = ("last_value", "seasonal_naive", "recent_median", "last_count", "seasonal_count")
SCORES = ("mae", "rae", "rse", "correlation", "wis", "coverage_0.95", "width_0.95")
_CUTS = ("all", "group", "block", "horizon", "node")


@dataclass(frozen=True)
class Trial:
    """Arms that were scored on the same cells.

    Attributes:
        models: Each arm's model.
        fit: The facts of one of their runs, with only the notes that all have.
        scores: A row for each `arm`, `cut` and `value` of it, with `n` and each score's mean over
            seeds. The cuts are all, group, block, horizon, node and, if there is one, smoothed.
        validation: Each arm's MAE on the validation part.
        left_out: Why other arms are not among them.
    """

    models: dict[str, str]
    fit: dict[str, Any]
    scores: pl.DataFrame
    validation: dict[str, float]
    left_out: list[str]

    @classmethod
    def of(cls, evidence: Evidence, arms: list[str]) -> "Trial | None":
        """Score the arms that have a finished run. None if none has."""
        left_out = [f"{arm} has no finished run." for arm in arms if not evidence.runs[arm]]
        kept: list[str] = []
        for arm in (arm for arm in arms if evidence.runs[arm]):
            try:
                evidence.check_cells([*kept[:1], arm])
                kept.append(arm)
            except EvalError as error:
                left_out.append(f"{arm} is left out. {error}")
        if not kept:
            return None
        runs = [(arm, run) for arm in kept for run in evidence.runs[arm].values()]
        first = runs[0][1]
        smoothed = next((t for _, run in runs if (t := run.extra("smoothed")) is not None), None)
        fit, outlook = first.document("fit"), Outlook.of_run(first)
        notes = [run.document("fit").get("notes", ()) for _, run in runs]
        fit["notes"] = [note for note in notes[0] if all(note in each for each in notes)]
        groups = dict(outlook.nodes.select("node", "group").rows()) if outlook else {}
        scores = pl.concat(
            _score(run, groups, smoothed).with_columns(arm=pl.lit(arm)) for arm, run in runs
        )
        means = scores.group_by("arm", "cut", "value", maintain_order=True).agg(
            pl.col("n").first(), pl.col(SCORES).mean()
        )
        validation = evidence.bundle.results().group_by("model").agg(pl.mean("validation_mae"))
        models = {arm: evidence.bundle.contract["arms"][arm]["model"]["name"] for arm in kept}
        return cls(models, fit, means, dict(validation.rows()), left_out)

    def by(self, cut: str) -> pl.DataFrame:
        """The rows of one cut."""
        return self.scores.filter(cut=cut)

    def ranked(self, naive: bool) -> dict[str, float]:
        """The MAE of the naive arms, or of the others, lowest first."""
        rows = self.by("all").sort("mae", maintain_order=True).select("arm", "mae").rows()
        return {arm: mae for arm, mae in rows if (self.models[arm] in NAIVE) == naive}

    def relative_errors(self) -> pl.DataFrame | None:
        """Each arm's MAE on each series, with the `ratio` to the last value's where that errs."""
        last = next((arm for arm, model in self.models.items() if model == "last_value"), None)
        if last is None:
            return None
        series = self.by("node").select("arm", "n", "mae", node="value")
        base = series.filter(arm=last).select("node", last_value_mae="mae")
        ratio = pl.when(pl.col("last_value_mae") > 0).then(pl.col("mae") / pl.col("last_value_mae"))
        return series.join(base, on="node", maintain_order="left").with_columns(ratio=ratio)


def _score(run: SavedRun, groups: dict[str, str], smoothed: pl.DataFrame | None) -> pl.DataFrame:
    forecast = _summarised(run.forecast().observed())
    table = forecast.table.with_columns(
        all=pl.lit("all"),
        group=pl.col("node").replace_strict(groups, default="all") if groups else pl.lit("all"),
    )
    blocks = horizon_blocks(table["horizon"].unique())
    table = table.with_columns(block=pl.col("horizon").replace_strict(blocks))
    parts = [_cut(Forecast(table, forecast.kind), cut) for cut in _CUTS]
    if smoothed is not None:
        # Only the point forecast: the intervals were calibrated for raw values.
        joined = table.join(smoothed, on=["time", "node"])
        targets = joined.select("mean", "median", y="smoothed", smoothed=pl.lit("all"))
        parts.append(_cut(Forecast(targets, "point"), "smoothed"))
    return pl.concat(parts)


def _summarised(forecast: Forecast) -> Forecast:
    """Any distribution as the same few quantiles, on which all have one WIS."""
    if forecast.kind == "point":
        return forecast
    try:
        quantiles = {level: forecast.quantile(level) for level in LEVELS}
    except EvalError:  # Quantiles at other levels.
        return Forecast.point(forecast.keys, forecast.table["median"])
    means = forecast.table.select(pl.col("^mean$"))
    return Forecast.quantiles(forecast.keys.hstack(means), quantiles)


def _cut(forecast: Forecast, cut: str) -> pl.DataFrame:
    scores = score_by(forecast, cut)
    if cut == "block":
        scores = scores.sort(pl.col(cut).str.extract(r"\d+", 0).cast(pl.Int64))
    columns = [pl.col(s) if s in scores else pl.lit(None, pl.Float64).alias(s) for s in SCORES]
    return scores.select("n", *columns, cut=pl.lit(cut), value=pl.col(cut).cast(pl.String))
