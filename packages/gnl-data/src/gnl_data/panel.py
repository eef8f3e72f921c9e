"""A series for each node, on one timeline, with what else is known about them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.ids import check_ids, positions
from gnl_data.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Covariate:
    """Values `[time or 1, node or 1]`: one row is static, and one column is shared by all nodes.

    NaN is missing. With `levels`, the values are codes into them. One that is `known_ahead` may
    have more rows than its panel, continuing the timeline.
    """

    values: np.ndarray
    levels: tuple[str, ...] | None = None
    known_ahead: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float64))


@dataclass(frozen=True, eq=False)
class Panel:
    """Readings `[time, node]` with NaN for missing. `coordinates` are `[node, (x, y)]`."""

    timeline: Timeline
    nodes: tuple[str, ...]
    values: np.ndarray
    covariates: dict[str, Covariate] = field(default_factory=dict)
    exposure: Covariate | None = None
    coordinates: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", check_ids(self.nodes))
        object.__setattr__(self, "values", np.asarray(self.values, np.float64))
        shape = (self.timeline.length, len(self.nodes))
        if self.values.shape != shape:
            raise DataError(
                f"Values of shape {self.values.shape} do not fit (times, nodes) = {shape}."
            )
        if self.coordinates is not None and self.coordinates.shape != (shape[1], 2):
            raise DataError(f"Coordinates need an x and a y for each of {shape[1]} nodes.")
        for name, covariate in self.covariates.items():
            self._check_shape(name, covariate)
        if self.exposure is not None:
            self._check_shape("exposure", self.exposure)
            self._check_exposure(self.exposure.values)

    def window(self, start: int, stop: int) -> "Panel":
        """Rows `start` to `stop - 1`. What is known ahead keeps its later rows.

        Rows outside the panel are missing.
        """

        def cut(covariate: Covariate) -> np.ndarray:
            rows = len(covariate.values)
            if rows == 1:
                return covariate.values
            # Two rows at least, or a value known for one time would pass as static.
            end = max(stop, rows, start + 2) if covariate.known_ahead else stop
            return take_rows(covariate.values, start, end)

        timeline = self.timeline.window(start, stop)
        return self._with(cut, timeline=timeline, values=take_rows(self.values, start, stop))

    def select(self, nodes: Sequence[str]) -> "Panel":
        """These ids, in this order. One that the panel lacks is missing throughout."""
        columns = positions(nodes, among=self.nodes)

        def pick(covariate: Covariate) -> np.ndarray:
            shared = covariate.values.shape[1] == 1
            return covariate.values if shared else take_columns(covariate.values, columns)

        places = None if self.coordinates is None else take_columns(self.coordinates.T, columns).T
        values = take_columns(self.values, columns)
        return self._with(pick, nodes=tuple(nodes), values=values, coordinates=places)

    def to_frame(self) -> pl.DataFrame:
        """The readings as a wide table: `time`, then a column a node, with null for missing."""
        times = self.timeline.at(np.arange(self.timeline.length))
        readings = zip(self.nodes, self.values.T, strict=True)
        return pl.DataFrame([times, *(pl.Series(*each, nan_to_null=True) for each in readings)])

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The panel as plain JSON values and named arrays."""
        arrays = {"values": self.values}
        if self.coordinates is not None:
            arrays["coordinates"] = self.coordinates

        def store(key: str, covariate: Covariate) -> dict[str, Any]:
            arrays[key] = covariate.values
            levels = None if covariate.levels is None else list(covariate.levels)
            return {"array": key, "levels": levels, "known_ahead": covariate.known_ahead}

        meta = {
            "timeline": self.timeline.to_json(),
            "nodes": list(self.nodes),
            "covariates": [
                {"name": name, **store(f"covariate_{number}", covariate)}
                for number, (name, covariate) in enumerate(self.covariates.items())
            ],
            "exposure": store("exposure", self.exposure) if self.exposure else None,
        }
        return meta, {key: np.ascontiguousarray(array) for key, array in arrays.items()}

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Panel":
        """Undo `state`."""

        def restore(entry: Mapping[str, Any]) -> Covariate:
            levels = None if entry["levels"] is None else tuple(entry["levels"])
            return Covariate(arrays[entry["array"]], levels, entry["known_ahead"])

        return cls(
            Timeline.from_json(meta["timeline"]),
            tuple(meta["nodes"]),
            arrays["values"],
            {entry["name"]: restore(entry) for entry in meta["covariates"]},
            restore(meta["exposure"]) if meta["exposure"] else None,
            arrays.get("coordinates"),
        )

    def _with(self, change: Callable[[Covariate], np.ndarray], **fields: Any) -> "Panel":
        covariates = {name: replace(c, values=change(c)) for name, c in self.covariates.items()}
        exposure = replace(self.exposure, values=change(self.exposure)) if self.exposure else None
        return replace(self, covariates=covariates, exposure=exposure, **fields)

    def _check_shape(self, name: str, covariate: Covariate) -> None:
        times, nodes = self.values.shape
        shape = covariate.values.shape
        if (
            len(shape) != 2
            or shape[1] not in (1, nodes)
            or not (shape[0] in (1, times) or (covariate.known_ahead and shape[0] > times))
        ):
            raise DataError(f"{name!r} has shape {shape}, not ({times} or 1, {nodes} or 1).")

    def _check_exposure(self, exposure: np.ndarray) -> None:
        """Exposure is positive, and may be unknown only where there is no reading."""
        observed = ~np.isnan(self.values)
        static = len(exposure) == 1
        needed = np.zeros((len(exposure), len(self.nodes)), bool)
        needed[: len(observed)] = observed.any(axis=0) if static else observed
        wrong = (exposure <= 0) | np.isinf(exposure) | (np.isnan(exposure) & needed)
        for row, column in np.argwhere(wrong)[:1]:
            value = np.broadcast_to(exposure, wrong.shape)[row, column]
            when = "" if static else f" at {self.timeline.label(row)}"
            raise DataError(
                f"The exposure of node {self.nodes[column]!r}{when} is "
                f"{'missing' if np.isnan(value) else f'{value:g}'}. Give a positive number."
            )


def take_rows(values: np.ndarray, start: int, stop: int) -> np.ndarray:
    """`values[start:stop]`, with NaN for rows that lie outside the array."""
    if 0 <= start <= stop <= len(values):
        return values[start:stop]
    rows = np.arange(start, stop)
    inside = (rows >= 0) & (rows < len(values))
    taken = np.full((len(rows), values.shape[1]), np.nan)
    taken[inside] = values[rows[inside]]
    return taken


def take_columns(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`values[:, columns]`, with NaN where the column is -1."""
    taken = values.take(columns, axis=1)
    taken[:, columns < 0] = np.nan
    return taken
