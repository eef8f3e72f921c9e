"""The features that terms can name, and how each is computed from a window."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gnl_data.errors import DataError, suggestion
from gnl_data.panel import Covariate, Panel
from gnl_data.task.calendar import WEEKDAYS, YEAR_DAYS, Cycles
from gnl_data.task.inputs import LOOK_AHEAD, Inputs
from gnl_data.task.preparation import Preparation
from gnl_data.task.summaries import SIDES
from gnl_data.task.window import Window

Role = Literal["level", "change", "usual", "nearby", "age", "calendar", "covariate"]
# The roles of features on the series' own scale, as opposed to differences on it.
LEVEL_ROLES = ("level", "usual", "nearby")


@dataclass(frozen=True)
class Feature:
    """`compute` gives `[origin or 1, node or 1]`, in standard units.

    `depth` is how many consecutive steps before the
    origin it reads, and `reach` how far back it reads at all.
    """

    label: str
    role: Role
    compute: Callable[[Window], np.ndarray]
    depth: int = 0
    reach: int = 0
    period: float | None = None
    levels: tuple[str, ...] | None = None
    needs_profile: bool = False
    shift: float = 0.0
    factor: float = 1.0
    needs_graph: bool = False

    @property
    def reads_series(self) -> bool:
        """Whether it depends on any node's readings."""
        return self.role not in ("calendar", "covariate")

    def shown(self, values: ArrayLike) -> np.ndarray:
        """Standard units in the reader's, without the last digits that float32 has blurred."""
        exact = self.shift + self.factor * np.asarray(values, np.float64)
        whole = np.round(exact)
        return np.where(np.abs(exact - whole) < 1e-6 * min(self.factor, 1e4), whole + 0.0, exact)


def _volatility(w: Window, k: int) -> np.ndarray:
    return np.abs(w.past[:k] - w.past[1 : k + 1]).sum(axis=0) / k


def _seasonal(w: Window, k: int) -> np.ndarray:
    return w.back(w.seasons_back(k) - w.horizon)


def _deviation(w: Window, k: int) -> np.ndarray:
    return w.mean(0, k) - w.inputs.usual(np.maximum(w.origins - k // 2, 0))


def _of_usual(label: str, role: Role, compute: Callable[[Window], np.ndarray]) -> Feature:
    return Feature(label, role, compute, needs_profile=True)


# In labels, {y} is the series: "value", "log value" or "log rate".
_FIXED = {
    "current": Feature("current {y}", "level", lambda w: w.current),
    "input_age": Feature("steps since the last reading", "age", lambda w: w.inputs.age[w.origins]),
    "steps_elapsed": Feature(
        "steps since training began", "calendar", lambda w: w.inputs.elapsed(w.targets)[:, None]
    ),
    "usual": _of_usual(
        "usual {y} at the target time", "usual", lambda w: w.inputs.usual(w.targets)
    ),
    "usual_gap": _of_usual(
        "usual {y} at the target time, minus current",
        "change",
        lambda w: w.inputs.usual(w.targets) - w.current,
    ),
    "usual_change": _of_usual(
        "usual change of the {y} up to the target time",
        "change",
        lambda w: w.inputs.usual(w.targets) - w.inputs.usual(w.origins),
    ),
    "usual_trend": _of_usual(
        "usual change of the {y} after the target time",
        "change",
        lambda w: w.inputs.usual(w.targets + LOOK_AHEAD) - w.inputs.usual(w.targets),
    ),
    "usual_spread": _of_usual(
        "usual distance from the usual {y}", "change", lambda w: w.inputs.usual_spread(w.targets)
    ),
}
_NUMBERED: dict[str, Callable[[int], Feature]] = {
    "lag": lambda k: Feature("{y} at lag {k}", "level", lambda w: w.back(k - 1), reach=k - 1),
    "mean": lambda k: Feature(
        "mean {y} of the last {k} steps", "level", lambda w: w.mean(0, k - 1), k - 1
    ),
    "change": lambda k: Feature(
        "change of the {y} over {steps}", "change", lambda w: w.current - w.back(k), reach=k
    ),
    "vs_mean": lambda k: Feature(
        "current {y} minus its mean over {steps} before",
        "change",
        lambda w: w.current - w.mean(1, k),
        k,
    ),
    "vs_max": lambda k: Feature(
        "current {y} minus its maximum over {steps}",
        "change",
        lambda w: w.current - w.past[: k + 1].max(axis=0),
        k,
    ),
    "vs_min": lambda k: Feature(
        "current {y} minus its minimum over {steps}",
        "change",
        lambda w: w.current - w.past[: k + 1].min(axis=0),
        k,
    ),
    "volatility": lambda k: Feature(
        "mean absolute change of the {y} over {steps}", "change", lambda w: _volatility(w, k), k
    ),
    "vs_usual": lambda k: Feature(
        "mean {y} over {steps}, minus the usual",
        "change",
        lambda w: _deviation(w, k),
        k,
        needs_profile=True,
    ),
    "seasonal_gap": lambda k: Feature(
        "{y} {steps} before the target, minus current",
        "change",
        lambda w: _seasonal(w, k) - w.current,
        reach=k,
    ),
    "seasonal_change": lambda k: Feature(
        "change of the {y} up to the target, {steps} earlier",
        "change",
        lambda w: _seasonal(w, k) - w.back(k) if w.horizon <= k else np.zeros_like(w.current),
        reach=k,
    ),
}


def _add_summaries(side: str) -> None:
    stem, whose = f"neighbours_{side}", f"of the {SIDES[side]} neighbours"
    _FIXED[stem] = Feature(
        f"mean {{y}} {whose}", "nearby", lambda w: w.nearby(side, w.current), needs_graph=True
    )
    _FIXED[f"{stem}_spread"] = Feature(
        f"spread of the {{y}} {whose}",
        "change",
        lambda w: w.neighbours.spread(side, w.current),
        needs_graph=True,
    )
    _NUMBERED[f"{stem}_change"] = lambda k: Feature(
        f"change of the mean {{y}} {whose} over {{steps}}",
        "change",
        lambda w: w.nearby(side, w.current) - w.nearby(side, w.back(k)),
        reach=k,
        needs_graph=True,
    )


for _side in SIDES:
    _add_summaries(_side)

_CALENDAR = ("time_of_day", "day_of_week", "weekend", "season")
# Names of terms that are not features, and so are just as taken.
_RESERVED = ("offset", "intercept", "graph", "node")


OF_NEIGHBOURS = "_of_neighbours"


def covariate_feature(column: str) -> str:
    """The feature name of a user's column: its own, unless gnl has a feature of that name."""
    return f"{column}_covariate" if is_built_in(column) else column


def covariate_amounts(column: str, covariate: Covariate) -> list[str]:
    """A column's features that can be averaged: itself, or whether it is at each later level."""
    name = covariate_feature(column)
    if covariate.levels is None:
        return [name]
    return [f"{name}={level}" for level in covariate.levels[1:]]


def is_built_in(name: str) -> bool:
    """Whether gnl itself gives this name a meaning."""
    return name in (*_FIXED, *_CALENDAR, *_RESERVED) or _numbered(name) is not None


def find_feature(name: str, panel: Panel, period: int | None) -> Feature:
    """Look a feature up by name, or say which there are."""
    named = _FIXED | _calendar_features(panel, period) | _covariate_features(panel)
    if name in named:
        return named[name]
    if numbered := _numbered(name):
        return numbered
    if name in _CALENDAR:
        mend = " Give --period." if name == "season" else ""
        raise DataError(f"A series in steps of {panel.timeline.step_label} has no {name}.{mend}")
    choices = [*named, *(f"{stem}_1" for stem in _NUMBERED)]
    raise DataError(
        f"There is no feature {name!r}. {suggestion(name, choices)} "
        "A column of the node table is one only when named in --node-covariates."
    )


class FeatureSet:
    """Named features, with labels and units that follow a fitted preparation."""

    def __init__(self, names: Sequence[str], panel: Panel, preparation: Preparation) -> None:
        self.features = {
            name: _with_units(
                name, find_feature(name, panel, preparation.period), panel, preparation
            )
            for name in names
        }
        self.names = tuple(self.features)
        self.depth = max((feature.depth for feature in self.features.values()), default=0)

    def compute(self, inputs: Inputs, origins: np.ndarray, horizon: int) -> np.ndarray:
        """All features, as `[feature, origin, node]`."""
        window = Window(inputs, origins, horizon, self.depth)
        values = np.empty((len(self.names), *window.current.shape), np.float32)
        for row, feature in zip(values, self.features.values(), strict=True):
            row[:] = feature.compute(window)
        return values


def lookback(features: Sequence[Feature]) -> int:
    """How many rows before the origin these features read."""
    return max((max(feature.depth, feature.reach) for feature in features), default=0)


def _numbered(name: str) -> Feature | None:
    match = re.fullmatch(r"([a-z_]+)_([1-9][0-9]{0,6})", name)
    if not match or match[1] not in _NUMBERED:
        return None
    k = int(match[2])
    feature = _NUMBERED[match[1]](k)
    steps = "1 step" if k == 1 else f"{k} steps"
    return replace(feature, label=feature.label.format(y="{y}", k=k, steps=steps))


def _calendar_features(panel: Panel, period: int | None) -> dict[str, Feature]:
    def read(name: str) -> Callable[[Window], np.ndarray]:
        return lambda w: getattr(w.inputs.calendar, name)[w.targets, None]

    cycles, features = Cycles.of(panel.timeline, period), {}
    if cycles.day:
        features["time_of_day"] = Feature(
            "hour of the day", "calendar", read("time_of_day"), period=24
        )
    if cycles.week:
        for name, levels in (("day_of_week", WEEKDAYS), ("weekend", ("weekday", "weekend"))):
            features[name] = Feature(name.replace("_", " "), "calendar", read(name), levels=levels)
    if cycles.season:
        label = "step of the season" if period else "day of the year"
        features["season"] = Feature(label, "calendar", read("season"), period=period or YEAR_DAYS)
    return features


def _covariate_features(panel: Panel) -> dict[str, Feature]:
    def read(column: str, part: int) -> Callable[[Window], np.ndarray]:
        ahead = panel.covariates[column].known_ahead
        return lambda w: w.inputs.covariate(column, w.targets if ahead else w.origins)[part]

    def is_at(column: str, code: int) -> Callable[[Window], np.ndarray]:
        return lambda w: read(column, 0)(w) == code

    def nearby(own: Callable[[Window], np.ndarray]) -> Callable[[Window], np.ndarray]:
        return lambda w: w.neighbours.mean("in", np.broadcast_to(own(w), w.current.shape))

    indicators, features = {}, {}
    for column, covariate in panel.covariates.items():
        name = covariate_feature(column)
        levels = None if covariate.levels is None else (*covariate.levels, "(missing)")
        features[name] = Feature(column, "covariate", read(column, 0), levels=levels)
        indicators[f"{name}_missing"] = Feature(
            f"{column} is missing", "covariate", read(column, 1), levels=("no", "yes")
        )
        for code, amount in enumerate(covariate_amounts(column, covariate), 1):
            own = features[name]
            if levels:
                own = Feature(f"share of {column} {levels[code]}", "covariate", is_at(column, code))
                indicators[amount] = own
            indicators[amount + OF_NEIGHBOURS] = Feature(
                f"neighbours' mean {own.label}", "covariate", nearby(own.compute), needs_graph=True
            )
    return indicators | features


def _source_of(name: str, feature: Feature) -> str:
    return name.removesuffix(OF_NEIGHBOURS) if feature.needs_graph else name


def _with_units(name: str, feature: Feature, panel: Panel, preparation: Preparation) -> Feature:
    scaler = preparation.scaler
    if feature.role in (*LEVEL_ROLES, "change"):
        per = "log rate" if panel.exposure else "log count"
        series = {"identity": "value", "log": "log value", "log_rate": per}[scaler.transform]
        shift = 0.0 if feature.role == "change" else scaler.centre
        label = feature.label.format(y=series)
        return replace(feature, label=label, shift=shift, factor=scaler.spread)
    for column, scaler in preparation.covariate_scalers.items():
        if covariate_feature(column) == _source_of(name, feature):
            return replace(feature, shift=scaler.centre, factor=scaler.spread)
    return feature
