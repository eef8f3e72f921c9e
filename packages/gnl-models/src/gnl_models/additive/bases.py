"""Each kind of term as a basis over its knots and a Gaussian prior on its coefficients.

The penalty `c' P c` is divided by the number of readings, so it fades as the data grow.
"""

import numpy as np

from gnl_data.config.terms import Term
from gnl_data.task.features import Feature
from gnl_models.neural.axes import Axis

# Coefficients along one axis: in a main effect, and in a pair or a node's own curve.
_MAIN, _SMALL = 16, 9
_CYCLIC_MAIN, _CYCLIC_SMALL = 24, 16
# Prior precisions of coefficients' second differences, and of their size.
_ROUGHNESS = 300.0
_SIZE = {"linear": 0.01, "categorical": 2.0, "pair": 5.0, "node_profile": 20.0}
_SMOOTH_SIZE = 1.0
LINE = 1.5
# Adam moves all weights about equally fast; this factor sets how fast a shape's move eta.
TABLE_RATE = 0.3
NODE_INTERCEPT_PRIOR, NODE_SLOPE_PRIOR = 10.0, 200.0


def term_basis(
    term: Term, features: list[Feature], axes: list[Axis]
) -> tuple[np.ndarray, np.ndarray]:
    """The basis `[knot, coefficient]` and the penalty `[coefficient, coefficient]`."""
    parts = [_along(term, feature, axis) for feature, axis in zip(features, axes, strict=True)]
    basis, roughness = parts[0]
    if term.kind == "pair":
        (first, rough_first), (second, rough_second) = parts
        basis = np.kron(first, second)
        roughness = np.kron(rough_first, np.eye(second.shape[1]))
        roughness += np.kron(np.eye(first.shape[1]), rough_second)
    if term.kind == "monotone":
        # The coefficients are steps, held positive, between those of an ordinary spline.
        steps = np.tril(np.ones((basis.shape[1],) * 2))[:, 1:]
        steps -= steps.mean(axis=0)
        sign = 1 if term.direction == "increasing" else -1
        basis, roughness = sign * basis @ steps, steps.T @ roughness @ steps
    if term.kind == "smooth" and features[0].role != "age":
        # A line of its own is free of the warp, and is learned at once rather than knot by knot.
        basis, roughness = np.c_[basis, LINE * axes[0].scaled_knots], np.pad(roughness, (0, 1))
    size = _SIZE.get(term.kind, _SMOOTH_SIZE) * np.eye(basis.shape[1])
    return basis, _ROUGHNESS * roughness + size


def _along(term: Term, feature: Feature, axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """The basis and roughness along one feature."""
    count = len(axis.knots)
    if term.kind == "linear":
        return axis.scaled_knots[:, None], np.zeros((1, 1))
    if feature.levels is not None or term.kind == "categorical":
        return np.eye(count), np.zeros((count, count))
    if feature.period is not None and (term.kind == "cyclic" or not term.is_main):
        size = _CYCLIC_MAIN if term.is_main else _CYCLIC_SMALL
        distance = np.linspace(0, size, count)[:, None] - np.arange(size)
        identity = np.eye(size)
        bends = np.roll(identity, 1, 0) - 2 * identity + np.roll(identity, -1, 0)
        return _cubic((distance + size / 2) % size - size / 2), bends.T @ bends
    size = _MAIN if term.is_main else _SMALL
    bends = np.diff(np.eye(size), 2, axis=0)
    return _cubic(np.linspace(1, size - 2, count)[:, None] - np.arange(size)), bends.T @ bends


def _cubic(distance: np.ndarray) -> np.ndarray:
    """The cubic B-spline on unit knots."""
    d = np.abs(distance)
    return np.where(d < 1, 2 / 3 - d**2 + d**3 / 2, np.maximum(2 - d, 0) ** 3 / 6)
