"""An R fit as a table for each effect, so that millions of cells are predicted without R.

R's own `predict` gives the tables: one effect moves over a fine grid while the others stand still.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gnl_adapters.r.installation import Package
from gnl_adapters.r.regression import Effect, Kind, Outcome, Regression, fit_and_predict
from gnl_data.config.r import RConfig
from gnl_eval.families import FAMILIES

_GRID_STEPS = 400
_FEWEST_FOR_A_SPLINE = 5
# Where a few rows have a term to themselves, the location fits them exactly and the spread
# collapses. So each piece of a spline has this many rows at least.
_ROWS_PER_PIECE = 30
# For the same reason the spread's range ends this many rows early, and rarer levels are shrunk.
_FEWEST_ROWS = 10
_SETTLED = 2e-3


@dataclass(frozen=True)
class Curve:
    """An effect's `values [point, draw]` on a grid. Each draw averages zero on the training rows.

    `rows` are the effect's values there. Beyond the grid a curve is flat.
    """

    parameter: int
    grid: np.ndarray
    values: np.ndarray
    rows: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        """The effect at these values, with a last axis of draws."""
        below, fraction = _locate(x, self.grid)
        rises = np.diff(self.values, axis=0, append=self.values[-1:])
        return self.values.take(below, axis=0) + fraction[..., None] * rises.take(below, axis=0)

    def split_rhat(self) -> float:
        """Gelman and Rubin's ratio for the two halves of the chain, pooled over the rows."""
        if len(np.unique(self.rows.clip(self.grid[0], self.grid[-1]))) == 1:
            return 1.0  # R was not given it.
        half, share = self.values.shape[1] // 2, shares(self.rows, self.grid)
        halves = np.stack([self.values[:, :half], self.values[:, -half:]])
        within = share @ halves.var(axis=2, ddof=1).mean(axis=0)
        between = share @ halves.mean(axis=2).var(axis=0, ddof=1)
        if within < 1e-24:
            return math.inf  # The chain never moved.
        return math.sqrt((half - 1) / half + between / within)


@dataclass(frozen=True)
class Curves:
    """A curve for each effect of a regression, and `intercepts [parameter, draw]`."""

    curves: Sequence[Curve]
    intercepts: np.ndarray
    outcome: Outcome

    def predictors(self, values: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        """`[parameter, *shape, draw]`, without offset, from each effect's values in that shape."""
        eta = np.stack([np.tile(intercept, (*shape, 1)) for intercept in self.intercepts])
        for curve, x in zip(self.curves, values, strict=True):
            eta[curve.parameter] += curve.at(x)
        return eta

    def thinned(self, draws: int) -> "Curves":
        """At most so many draws, evenly spread over the chain."""
        count = self.intercepts.shape[1]
        kept = np.linspace(0, count - 1, min(draws, count)).round().astype(int)
        curves = [replace(curve, values=curve.values[:, kept]) for curve in self.curves]
        return Curves(curves, self.intercepts[:, kept], self.outcome)

    def mean(self) -> "Curves":
        """The mean of the draws, as the only one."""
        curves = [replace(c, values=c.values.mean(axis=1, keepdims=True)) for c in self.curves]
        return Curves(curves, self.intercepts.mean(axis=1, keepdims=True), self.outcome)


def _locate(x: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The grid point at or below each value, and how far the value is towards the next."""
    position = np.interp(x, grid, np.arange(len(grid)))
    below = position.astype(np.intp)
    return below, position - below


def shares(x: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The part of the values at each grid point, with each split between its two neighbours."""
    below, fraction = _locate(x, grid)
    points = len(grid) + 1
    counts = np.bincount(below, 1 - fraction, points) + np.bincount(below + 1, fraction, points)
    return counts[:-1] / len(x)


def fit_curves(package: Package, regression: Regression, config: RConfig, seed: int = 0) -> Curves:
    """Fit in R. An effect that does not vary is left out, and gets a curve of zero."""
    posed = [_pose(effect, config.basis) for effect in regression.effects]
    varying = [each for each in posed if len(each.grid) > 1]
    # Row 0 has every effect at its first point. Two such rows, since R drops axes of length one.
    ends = np.cumsum([2, *(len(each.grid) for each in varying)])
    new = np.empty((len(varying), ends[-1]))
    for row, each, start in zip(new, varying, ends, strict=False):
        row[:] = each.probes[0]
        row[start : start + len(each.grid)] = each.probes
    sent = replace(regression, effects=[each.sent for each in varying])
    eta, outcome = fit_and_predict(package, sent, new, config, seed)

    intercepts, starts, curves = eta[:, 0].copy(), iter(ends), []
    for effect, each in zip(regression.effects, posed, strict=True):
        own, grid = eta[effect.parameter], each.grid
        values = own[next(starts) :][: len(grid)] - own[0] if len(grid) > 1 else own[:1] * 0
        share = shares(effect.values, grid)
        intercepts[effect.parameter] += share @ values
        curve = Curve(effect.parameter, grid, values - share @ values, effect.values)
        curves.append(_with_all_levels(curve) if _is_coded(effect) else curve)
    fit = Curves(curves, intercepts, outcome)
    if config.method == "optimiser" and _likelihood_gap(fit, regression) > _SETTLED:
        return replace(fit, outcome=replace(outcome, converged=False))
    return fit


def _likelihood_gap(fit: Curves, regression: Regression) -> float:
    """How far, per row, the curves' likelihood is from the one that R ended on.

    gamlss stops when two cycles score alike, which they can in mid-swing. Its predictions then
    differ from its last state.
    """
    family, y = FAMILIES[regression.family], regression.y
    eta = fit.predictors([effect.values for effect in regression.effects], y.shape)[..., 0]
    eta[0] += regression.offset
    ours = family.log_density(y, family.from_eta(dict(zip(family.names, eta, strict=True))))
    return float(abs(ours.sum() - fit.outcome.log_likelihood) / len(y))


@dataclass(frozen=True)
class _Posed:
    """An effect as R gets it, its grid, and what R is sent for each point of the grid."""

    sent: Effect
    grid: np.ndarray
    probes: np.ndarray


def _is_coded(effect: Effect) -> bool:
    return effect.kind in ("categorical", "random")


def _pose(effect: Effect, basis: int) -> _Posed:
    x, kind = effect.values.astype(np.float64), effect.kind
    if effect.parameter and kind in ("smooth", "linear"):
        skip = min(_FEWEST_ROWS - 1, len(x) // 10)
        low, high = np.sort(x)[[skip, -1 - skip]]
        if kind == "smooth" or low == high:
            x = x.clip(low, high)
    distinct, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    is_few = len(distinct) < (2 if kind == "linear" else _FEWEST_FOR_A_SPLINE)
    if _is_coded(effect) or is_few:
        levels: Kind = (
            "random" if kind == "random" or counts.min() < _FEWEST_ROWS else "categorical"
        )
        return _Posed(Effect(effect.parameter, levels, codes), distinct, np.arange(len(distinct)))
    basis = min(basis, len(distinct))  # bamlss's sampler fails on more splines than values.
    edges: np.ndarray
    if kind == "cyclic":
        edges = np.arange(2)
        basis = min(basis, max(len(x) // _ROWS_PER_PIECE, _FEWEST_FOR_A_SPLINE))
    else:
        edges = _edges(x, basis - 3) if kind == "smooth" else distinct[[0, -1]]
        kind, basis = "smooth" if len(edges) > 2 else "linear", len(edges) + 2
    pieces = len(edges) - 1
    points = 2 if kind == "linear" else math.ceil(_GRID_STEPS / pieces) * pieces + 1
    even, probes = np.linspace(0, 1, len(edges)), np.linspace(0, 1, points)
    # gamlss predicts by a spline through its training points, which near-ties would upset.
    sent = Effect(effect.parameter, kind, np.interp(x, edges, even).round(7), basis)
    return _Posed(sent, np.interp(probes, even, edges), probes)


def _edges(x: np.ndarray, pieces: int) -> np.ndarray:
    """The ends of a spline's pieces: evenly spaced, but merged until each has enough rows."""
    counts, even = np.histogram(x, pieces)
    edges, held, left = [even[0]], 0, len(x)
    for count, edge in zip(counts, even[1:], strict=True):
        held, left = held + count, left - count
        if min(held, left) >= _ROWS_PER_PIECE:
            edges.append(edge)
            held = 0
    return np.array([*edges, even[-1]])


def _with_all_levels(curve: Curve) -> Curve:
    """A level that no training row has gets the average effect, which is zero."""
    seen = curve.grid.astype(np.intp)
    values = np.zeros((seen[-1] + 2, curve.values.shape[1]))
    values[seen] = curve.values
    return replace(curve, grid=np.arange(len(values)), values=values)
