"""Paired differences between two arms of a study, from their saved test forecasts."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain.groups import age_band, hour_of_day
from gnl_eval.forecast import Forecast
from gnl_eval.paired import paired_test, t_test
from gnl_eval.runs.bundle import Bundle
from gnl_eval.runs.layout import SavedRun
from gnl_eval.runs.record import fair_coverage
from gnl_eval.scoring import cell_losses, likelihood_kinds

# The scores that are means of a loss per cell, and that loss's column.
_LOSSES = {"nll": "nll", "crps": "crps", "mae": "absolute_error"}
_CELL = ["time", "node", "horizon", "y"]


@dataclass(frozen=True)
class Difference:
    """One score of two arms on the same seeds. Lower is better, so negative favours the candidate.

    Attributes:
        candidate: The candidate's score for each seed.
        reference: The reference's, in the same order.
        interval: The 95% block-bootstrap interval of the mean difference, where there is one.
            Of a node table, it is the t interval over nodes.
    """

    candidate: tuple[float, ...]
    reference: tuple[float, ...]
    interval: tuple[float, float] | None = None

    @property
    def by_seed(self) -> list[float]:
        """Candidate minus reference."""
        return [a - b for a, b in zip(self.candidate, self.reference, strict=True)]

    @property
    def mean(self) -> float:
        """The difference, averaged over seeds."""
        return fmean(self.by_seed)

    def relative(self, amount: float) -> float:
        """An amount as a share of the reference's score."""
        return amount / max(fmean(self.reference), 1e-300)

    def doubts(self, sign: int) -> list[str]:
        """Why a difference of that sign, however large, is not established."""
        seeds = len(self.by_seed)
        agreeing = sum(sign * value > 0 for value in self.by_seed)
        doubts = [f"only {agreeing} of {seeds} seeds agree"] if agreeing < seeds - 1 else []
        if self.interval is None or any(sign * end <= 0 for end in self.interval):
            doubts.append("its 95% interval does not exclude zero")
        return doubts


@dataclass(frozen=True)
class Contrast:
    """Two arms compared on the seeds that both finished.

    Attributes:
        seeds: Those seeds.
        scores: Of nll, crps, mae, rmse, coverage_error and pit_ks, those that both arms have.
        breakdown: For "node", "time_of_day" and "input_age", a row per group: `group`, `cells`,
            each mean difference, and the reference's score as `reference_NAME`.
        times: The same for each time, in order. A node table has none.
    """

    seeds: list[int]
    scores: dict[str, Difference]
    breakdown: dict[str, pl.DataFrame]
    times: pl.DataFrame | None = None


@dataclass(frozen=True)
class _Losses:
    """One run's mean losses, by time and by each group of the breakdown."""

    by: dict[str, pl.DataFrame]
    horizon: int
    likelihood: set[str]

    @classmethod
    def of(cls, forecast: Forecast) -> "_Losses":
        cells = cell_losses(forecast)
        means = [pl.col(c).mean().alias(name) for name, c in _LOSSES.items() if c in cells.columns]
        groups = {
            "time": pl.col("time") if "time" in cells else None,
            "node": pl.col("node").cast(pl.String),
            "time_of_day": hour_of_day(cells),
            "input_age": age_band(cells),
        }
        by = {
            name: cells.group_by(key.alias("group")).agg(*means, cells=pl.len()).sort("group")
            for name, key in groups.items()
            if key is not None
        }
        return cls(by, int(cells["horizon"].to_numpy().max()), likelihood_kinds(forecast))


class Evidence:
    """A study's finished runs, by arm and seed, whose losses are worked out at most once."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.runs = {arm: bundle.finished(arm) for arm in bundle.contract["arms"]}
        self._losses: dict[tuple[str, int], _Losses] = {}
        self._cells: dict[tuple[str, int], tuple[int, int]] = {}

    @cached_property
    def by_node(self) -> bool:
        """Whether the runs are of a node table, and so are paired over nodes and not over time."""
        runs = (run for seeds in self.runs.values() for run in seeds.values())
        return (first := next(runs, None)) is not None and "folds" in first.document("fit")

    @property
    def interval_name(self) -> str:
        """What kind of interval a difference has."""
        return "t interval over nodes" if self.by_node else "block-bootstrap interval over time"

    def first_run(self, arm: str) -> SavedRun:
        """The first seed's run, of an arm that has finished one."""
        return next(iter(self.runs[arm].values()))

    def mean_score(self, arm: str, score: str) -> float:
        """A test score's mean over an arm's seeds."""
        return fmean(run.document("metrics")[score] for run in self.runs[arm].values())

    def extras(self, name: str) -> dict[str, dict[int, pl.DataFrame]]:
        """One of the tables that only some runs have: by seed, for the arms that have it."""
        found = {
            arm: {seed: t for seed, run in runs.items() if (t := run.extra(name)) is not None}
            for arm, runs in self.runs.items()
        }
        return {arm: tables for arm, tables in found.items() if tables}

    def check_cells(self, arms: list[str]) -> None:
        """Refuse arms that were not scored on the same cells with the same observations."""
        keys = [(arm, seed) for arm in arms for seed in self.runs[arm]]
        for arm, seed in keys:
            if (arm, seed) not in self._cells:
                table = self.runs[arm][seed].table("forecast", _CELL[1:] if self.by_node else _CELL)
                self._cells[arm, seed] = _fingerprint(table)
        for key in keys[1:]:
            if self._cells[key] != self._cells[keys[0]]:
                first, other = (
                    f"{self.runs[arm][seed].path.name} ({self._cells[arm, seed][0]:,} cells)"
                    for arm, seed in (keys[0], key)
                )
                raise EvalError(
                    f"The runs were scored on different cells: {first} and {other} differ in "
                    "times, nodes, horizons or observations. Give every arm the same data "
                    "and split."
                )

    def shared_seeds(self, candidate: str, reference: str) -> list[int]:
        """The seeds that both arms finished. An arm that is run once stands for every seed."""
        once = self.bundle.contract.get("once", ())
        many, other = (reference, candidate) if candidate in once else (candidate, reference)
        return [seed for seed in self.runs[many] if self._seed(other, seed) in self.runs[other]]

    def _seed(self, arm: str, seed: int) -> int:
        contract = self.bundle.contract
        return contract["seeds"][0] if arm in contract.get("once", ()) else seed

    def contrast(self, candidate: str, reference: str) -> Contrast:
        """Candidate minus reference on the test part; empty if they share no finished seed."""
        return self.mean_contrast([(candidate, reference)])

    def mean_contrast(self, pairs: list[tuple[str, str]]) -> Contrast:
        """The mean of several such differences, on the seeds that every pair finished."""
        shared = [self.shared_seeds(*pair) for pair in pairs]
        seeds = [seed for seed in shared[0] if all(seed in each for each in shared)]
        if not seeds:
            return Contrast([], {}, {})
        sides = [
            [(arm, self._seed(arm, seed)) for seed in seeds for arm in arms]
            for arms in zip(*pairs, strict=True)
        ]
        ours, theirs = ([self._read(*key) for key in side] for side in sides)
        self.check_cells([arm for pair in pairs for arm in pair])
        metrics = [
            [_scores(self.runs[arm][seed].document("metrics")) for arm, seed in side]
            for side in sides
        ]
        names = [n for n in metrics[0][0] if all(m[n] is not None for arm in metrics for m in arm)]
        if any(run.likelihood != ours[0].likelihood for run in (*ours, *theirs)):
            names = [n for n in names if n != "nll"]  # a density against a mass function
        losses = [name for name in names if name in _LOSSES]
        tables = {
            by: _difference(ours, theirs, by, losses) for by in ours[0].by if by in theirs[0].by
        }
        times = tables.pop("time", None)
        scores = {}
        for name in names:
            interval = None
            if name in losses and times is None:
                interval = t_test(tables["node"][name].to_numpy()).interval
            elif name in losses and times is not None:
                interval = _interval(times, name, ours[0].horizon)
            values = (np.reshape([m[name] for m in side], (len(seeds), -1)) for side in metrics)
            first, second = (tuple(each.mean(axis=1).tolist()) for each in values)
            scores[name] = Difference(first, second, interval)
        return Contrast(seeds, scores, tables, times)

    def _read(self, arm: str, seed: int) -> _Losses:
        if (arm, seed) not in self._losses:
            table = self.runs[arm][seed].table("forecast").drop_nulls("y")
            self._cells[arm, seed] = _fingerprint(table)
            self._losses[arm, seed] = _Losses.of(Forecast.from_table(table))
        return self._losses[arm, seed]


def _fingerprint(table: pl.DataFrame) -> tuple[int, int]:
    """The count of scored cells, and a hash of them that ignores their order."""
    cells = table.select(name for name in _CELL if name in table).drop_nulls("y")
    cells = cells.cast({"node": pl.String, "horizon": pl.Int64})
    return len(cells), int(cells.hash_rows().to_numpy().sum())


def _scores(metrics: dict[str, Any]) -> dict[str, Any]:
    coverage = fair_coverage(metrics)
    return {
        **{name: metrics[name] for name in ("nll", "crps", "mae", "rmse")},
        "coverage_error": None if coverage is None else abs(coverage - 0.9),
        "pit_ks": metrics["pit_ks"],
    }


def _difference(
    ours: list[_Losses], theirs: list[_Losses], by: str, names: list[str]
) -> pl.DataFrame:
    candidate, reference = (
        pl.concat(run.by[by].select("group", "cells", *names) for run in arm)
        .group_by("group", maintain_order=True)
        .agg(pl.col("cells").first(), pl.col(names).mean())
        for arm in (ours, theirs)
    )
    reference = reference.select("group", pl.col(names).name.prefix("reference_"))
    both = candidate.join(reference, on="group", maintain_order="left")
    return both.with_columns(pl.col(name) - pl.col(f"reference_{name}") for name in names)


def _interval(times: pl.DataFrame, name: str, horizon: int) -> tuple[float, float] | None:
    return paired_test(times[name].to_numpy(), times["cells"].to_numpy(), horizon).interval
