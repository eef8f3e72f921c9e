"""What a network is fed and what its outputs mean. All of it is fixed by the training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gnl_data.config.terms import Term
from gnl_data.panel import Panel
from gnl_data.task.defaults import node_features, series_features
from gnl_data.task.features import FeatureSet, covariate_feature, find_feature, lookback
from gnl_data.task.inputs import Inputs, random_outages
from gnl_data.task.preparation import Preparation, prepare
from gnl_data.task.scaling import Transform
from gnl_data.task.task import Task
from gnl_models.base import Arrays, Plan
from gnl_models.batching import sample_origins
from gnl_models.errors import ModelError
from gnl_models.neural.axes import Axis
from gnl_models.neural.head import Head
from gnl_models.neural.terms import settle_terms

_TRANSFORMS: dict[str, Transform] = {"real": "identity", "positive": "log", "count": "log_rate"}
_SAMPLE_CELLS = 200_000
_MAX_LEVELS = 100
_LONGEST_PADDING = 8
# The share of a batch's times that are read with simulated outages.
OUTAGE_SHARE = 0.06


@dataclass(frozen=True, eq=False)
class Design:
    """The first `shared` features are a node's state, which its neighbours get to see."""

    terms: dict[str, tuple[Term, ...]]
    preparation: Preparation
    features: FeatureSet
    shared: int
    axes: tuple[Axis, ...]
    head: Head
    nodes: int
    horizons: tuple[int, ...]

    @property
    def lookback(self) -> int:
        """How many rows before the origin the features read."""
        return lookback(list(self.features.features.values()))

    def inputs(self, panel: Panel) -> Inputs:
        """The panel, scaled and filled with the constants of the fit."""
        return Inputs(self.preparation, panel, max(self.horizons))

    def read(
        self, inputs: Inputs, origins: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Features `[feature, origin, node]` and the location's offset `[origin, node]`."""
        features = self.features.compute(inputs, origins, horizon)
        log_exposure = inputs.log_exposure(origins + horizon)
        return features, self.head.offset(features, log_exposure, self.horizons.index(horizon))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain JSON values and named arrays."""
        preparation, arrays = self.preparation.state()
        meta = {
            "terms": {name: [t.model_dump() for t in terms] for name, terms in self.terms.items()},
            "preparation": preparation,
            "features": self.features.names,
            "shared": self.shared,
            "axes": [asdict(axis) for axis in self.axes],
            "head": asdict(self.head),
            "horizons": self.horizons,
        }
        return meta, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel) -> "Design":
        """Undo `state`."""
        preparation = Preparation.from_state(meta["preparation"], arrays)
        return cls(
            {name: tuple(map(Term.model_validate, terms)) for name, terms in meta["terms"].items()},
            preparation,
            FeatureSet(meta["features"], like, preparation),
            meta["shared"],
            tuple(Axis(**fields) for fields in meta["axes"]),
            Head(**meta["head"]),
            len(like.nodes),
            tuple(meta["horizons"]),
        )


@dataclass(frozen=True, eq=False)
class Course:
    """What training reads: `real` is as at prediction, `practice` has leave-out profiles, and
    `outages` have simulated gaps as well.

    `origins` are, for each horizon, the training origins whose target row has a reading.
    """

    practice: Inputs
    outages: list[Inputs]
    real: Inputs
    origins: dict[int, np.ndarray]


def fit_design(task: Task, plan: Plan, with_state: bool) -> tuple[Design, Course]:
    """Settle terms, scaling, knots and offsets. `with_state` adds what neighbours get to see."""
    config, family, panel = plan.model, plan.family, task.panel
    support = family.support if family else "real"
    parameters, counts = family.names if family else ("mean",), support == "count"
    terms = settle_terms(task.original, config, parameters, counts)
    every = [term for listed in terms.values() for term in listed]
    own = [name for term in every for name in term.features]
    state = _state_features(task.original, plan, counts)
    # The state counts here even without a stream, so that fits with and without one are paired.
    found = [find_feature(name, panel, task.period) for name in dict.fromkeys([*state, *own])]
    reach = lookback(found)
    # Cases are scarce, so counts learn from the first rows too, with the first one as their past.
    skipped = 0 if counts and reach <= _LONGEST_PADDING else reach
    origins = {h: _training_origins(task, h, skipped) for h in task.horizons}
    state = state if with_state else []

    profiles = any(feature.needs_profile for feature in found)
    graph = task.graph if any(feature.needs_graph for feature in found) else None
    transform = _TRANSFORMS[support]
    preparation, left_out = prepare(task.training, transform, task.period, profiles, graph)
    ahead = max(task.horizons)
    real = Inputs(preparation, panel.window(0, task.split.validation.stop), ahead)
    practice, outages = Inputs(preparation, task.training, ahead, None, left_out), []
    if config.recipe == "full" and "outages" not in config.omit and "input_age" in own:
        rng = np.random.default_rng(plan.training.seed)
        longest = preparation.carry + max(preparation.carry, *(feature.depth for feature in found))
        masks = random_outages(task.training.values.shape, longest, rng)
        outages = [Inputs(preparation, task.training, ahead, mask, left_out) for mask in masks]
    course = Course(practice, outages, real, origins)

    features = FeatureSet([*state, *own], panel, preparation)
    listed = {term.features[0] for term in every if term.kind == "categorical"}
    axes = _fit_axes(task, features, course, listed)
    head = _fit_head(task, plan, next(iter(terms.values())), features, axes, course)
    nodes = len(panel.nodes)
    design = Design(terms, preparation, features, len(state), axes, head, nodes, task.horizons)
    return design, course


def _state_features(task: Task, plan: Plan, counts: bool) -> list[str]:
    if task.is_regression:
        return node_features(task)
    names = series_features(task, plan.model, counts)
    if plan.model.recipe == "plain":
        return names
    return names + [
        covariate_feature(column)
        for column, covariate in task.panel.covariates.items()
        if covariate.levels is None and min(covariate.values.shape) > 1
    ]


def _training_origins(task: Task, horizon: int, reach: int) -> np.ndarray:
    origins = task.origins("train", horizon)[reach:]
    origins = task.with_readings(origins, horizon)
    if len(origins) < 2 and not task.folds:
        raise ModelError(
            f"The features look {reach} steps back and the horizon is {horizon}, which leaves "
            f"nothing to learn from in {len(task.split.train)} training rows. "
            "Use shorter lags or a longer series."
        )
    return origins


def _fit_axes(
    task: Task, features: FeatureSet, course: Course, listed: set[str]
) -> tuple[Axis, ...]:
    samples, nodes = [], len(task.panel.nodes)
    for horizon, origins in course.origins.items():
        rows = sample_origins(origins, nodes, _SAMPLE_CELLS // len(task.horizons))
        # In about the mixture that training will see.
        stale = [(inputs, rows[:: round(2 / OUTAGE_SHARE)]) for inputs in course.outages]
        for inputs, some in [(course.practice, rows), *stale]:
            seen = ~np.isnan(task.targets[some + horizon])
            samples.append(features.compute(inputs, some, horizon)[:, seen])
    axes = []
    for (name, feature), sample in zip(features.features.items(), np.hstack(samples), strict=True):
        by_value = name in listed and feature.levels is None
        if by_value and (count := len(np.unique(sample))) > _MAX_LEVELS:
            raise ModelError(
                f"{name} has {count} distinct values, too many for levels. Use smooth."
            )
        if feature.role == "age" and course.outages:
            sample = np.append(sample, course.real.preparation.carry)  # A sample may miss it.
        axes.append(Axis.fit(feature, sample, by_value))
    return tuple(axes)


def _fit_head(
    task: Task,
    plan: Plan,
    location: Sequence[Term],
    features: FeatureSet,
    axes: Sequence[Axis],
    course: Course,
) -> Head:
    scaler, family = course.real.preparation.scaler, plan.family
    levels = (t for t in location if t.is_main and features.features[t.features[0]].role == "level")
    term = next(levels, None)
    anchor = None if term is None else features.names.index(term.features[0])
    counts = family is not None and family.support == "count"
    # Only a free shape can undo the offset's slope of one, and noisy counts would have it to.
    follows_all = term is not None and term.kind == "smooth" and not counts
    low, high = (0, 0) if anchor is None else (axes[anchor].knots[0], axes[anchor].high)
    base, units = scaler.centre, [scaler.spread] * len(task.horizons)
    if counts:
        y = task.training.values
        exposure = np.exp(course.real.log_exposure(np.arange(len(y))))
        base = float(np.log((np.nansum(y) + 0.5) / (exposure * ~np.isnan(y)).sum()))
        units = [1.0] * len(units)
    elif follows_all:
        base, units = 0.0, [scaler.spread * _typical_change(task, course, h) for h in task.horizons]
    return Head(
        family.name if family else None,
        scaler.centre,
        scaler.spread,
        anchor,
        "all" if follows_all else "excess",
        low,
        high,
        base,
        tuple(units),
        shortfalls=(0.0,) * len(units),
        widenings=(1.0,) * len(units),
    )


def _typical_change(task: Task, course: Course, horizon: int) -> float:
    """The standard deviation that the changes would have if they were normal."""
    origins = sample_origins(course.origins[horizon], len(task.panel.nodes), _SAMPLE_CELLS)
    seen = ~np.isnan(task.training.values[origins + horizon])
    change = np.abs(course.real.level[origins + horizon] - course.real.level[origins])[seen]
    return float(
        1.25 * np.minimum(change, np.quantile(change, 0.995)).mean() or change.mean() or 1e-3
    )
