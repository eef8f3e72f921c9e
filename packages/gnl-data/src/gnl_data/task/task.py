"""What every model is asked: these cells, these horizons, and only these rows to learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gnl_data.config.task import TaskConfig
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.task.calendar import Cycles
from gnl_data.task.folds import ROWS, Folds, is_node_table
from gnl_data.task.scaling import last_seen
from gnl_data.task.split import PARTS, Split, split_timeline
from gnl_data.task.subsample import draw_targets


@dataclass(frozen=True, eq=False)
class Task:
    """A panel, its graph if one was given, and the split of its rows.

    With a `subsample`, only that many training cells are targets. All of them are still inputs.
    """

    panel: Panel
    graph: Graph | None
    split: Split
    horizons: tuple[int, ...]
    period: int | None = None
    refit_of: "Task | None" = None
    subsample: int | None = None
    groups: tuple[str, ...] | None = None
    """A label for each node, where the user named groups."""
    nearby: Graph | None = None
    """Which nodes are close to each other, where the graph's edges mean something else."""
    folds: Folds | None = None
    """The split of a node table. `panel` is then one fold's, and its rows are not times."""

    @classmethod
    def build(cls, panel: Panel, graph: Graph | None, config: TaskConfig) -> "Task":
        """Split the panel, and check that each part has something to score."""
        if is_node_table(panel):
            folds, cells = Folds.deal(panel, config), config.training_cells
            return cls(folds.panel(0), graph, ROWS, config.horizon, subsample=cells, folds=folds)
        split = split_timeline(panel.timeline, config)
        task = cls(
            panel, graph, split, config.horizon, config.period, subsample=config.training_cells
        )
        for part, facts in task.describe().items():
            if not facts["cells"]:
                raise DataError(
                    f"The {part} part, {facts['start']} to {facts['end']}, has no reading. "
                    "Move --val-start or --test-start, or check --missing-value."
                )
        if not any(len(task.origins("test", horizon)) for horizon in task.horizons):
            raise DataError(
                f"The test part has {len(task.split.test)} rows, too few for horizon "
                f"{task.horizons[0]}. Give an earlier --test-start."
            )
        return task

    @property
    def is_regression(self) -> bool:
        """Whether the horizon is 0, so that no feature may read the series."""
        return self.horizons == (0,)

    @property
    def is_cross_validated(self) -> bool:
        """Whether it is a node table so small that every node is tested in turn."""
        return self.folds is not None and self.folds.count > 1

    def each_fold(self) -> "list[Task]":
        """The tasks whose test parts together are this one's."""
        if self.folds is None:
            return [self]
        return [replace(self, panel=self.folds.panel(k)) for k in range(self.folds.count)]

    @property
    def cycles(self) -> Cycles:
        """The lengths of day, week and season in steps."""
        return Cycles.of(self.panel.timeline, self.period)

    @cached_property
    def training(self) -> Panel:
        """The rows that anything may be fitted to."""
        return self.panel.window(0, self.split.train.stop)

    @cached_property
    def targets(self) -> np.ndarray:
        """The panel's values, with NaN for the training cells that a subsample leaves out."""
        if self.subsample is None:
            return self.panel.values
        seen = ~np.isnan(self.training.values)
        if self.folds:
            drawn = seen & draw_targets(seen.any(axis=0)[None], self.subsample, 0)
        else:
            drawn = draw_targets(seen, self.subsample, max(self.horizons))
        targets = self.panel.values.copy()
        targets[: len(drawn)][~drawn] = np.nan
        return targets

    @cached_property
    def training_cells(self) -> int:
        """How many targets there are to learn from."""
        return int((~np.isnan(self.targets[: self.split.train.stop])).sum())

    def training_targets(self, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """The origins with a target to learn from, and which nodes have one: `[origin, node]`."""
        origins = self.with_readings(self.origins("train", horizon), horizon)
        return origins, ~np.isnan(self.targets[origins + horizon])

    def origins(self, part: str, horizon: int) -> np.ndarray:
        """The rows from which a part's targets are forecast at this horizon."""
        targets: range = getattr(self.split, part)
        first = max(targets.start - horizon, 0)
        if part == "test" and max(self.horizons) > len(targets) / 10:
            # So long a horizon would score forecasts "made" before the model's own data end.
            first = targets.start - 1
        return np.arange(first, targets.stop - horizon)

    def with_readings(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The origins whose target row has at least one target."""
        return origins[~np.isnan(self.targets[origins + horizon]).all(axis=1)]

    def extended(self, stop: int) -> "Task":
        """The task of a refit: it learns from all rows before `stop`, and holds none back."""
        split = Split(range(stop), range(stop, stop), range(stop, self.split.test.stop))
        return replace(self, split=split, refit_of=self)

    @property
    def original(self) -> "Task":
        """The task that defaults follow. A refit keeps those that validation has vouched for."""
        return self.refit_of or self

    def describe(self) -> dict[str, dict[str, Any]]:
        """Each part's span, its readings, and the share that is missing. A fold has no span."""
        label, parts = self.panel.timeline.label, {}
        for part in PARTS:
            rows: range = getattr(self.split, part)
            missing = np.isnan(self.panel.values[rows.start : rows.stop])
            parts[part] = {
                "start": label(rows.start),
                "end": label(rows.stop - 1),
                "cells": int((~missing).sum()),
                "missing_rate": float(missing.mean()),
            }
            if self.folds:
                parts[part] |= {"start": None, "end": None, "missing_rate": None}
        return parts


def cell_keys(panel: Panel, origins: np.ndarray, horizon: int) -> pl.DataFrame:
    """The keys of `[origin, node]` forecasts, row by row, with each target's value if known.

    `input_age` counts the steps since the node's last reading, and is null if it has none. At
    horizon 0 no reading is an input, and it is left out.
    """
    count, targets = len(panel.nodes), origins + horizon
    y = np.full((len(origins), count), np.nan)
    known = targets < len(panel.values)
    y[known] = panel.values[targets[known]]
    seen = last_seen(panel.values[: origins.max() + 1])[origins]
    age = pl.Series((origins[:, None] - seen).ravel(), dtype=pl.Int32)
    keys = pl.DataFrame(
        {
            "time": panel.timeline.at(np.repeat(targets, count)),
            "node": pl.Series(panel.nodes, dtype=pl.String).gather(
                np.tile(np.arange(count), len(origins))
            ),
            "horizon": np.full(y.size, horizon, np.int32),
            "y": pl.Series(y.ravel(), nan_to_null=True),
            "input_age": age.scatter(np.flatnonzero(seen < 0), None),
        }
    )
    return keys if horizon else keys.drop("input_age")
