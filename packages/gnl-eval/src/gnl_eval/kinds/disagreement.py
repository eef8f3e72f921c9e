"""How far a mixture's draws disagree: the integral over x of the variance of their CDFs.

Draws that overlap, as a posterior's do, need a few Gauss-Hermite nodes, and small counts a short
sum. The other cells get adaptive Gauss-Lobatto quadrature. For counts its nodes are whole numbers
and its weights those of a sum, so the cost grows with the logarithm of the counts only.
"""

from functools import cache

import numpy as np
from numpy.polynomial import hermite, legendre
from scipy import special

from gnl_eval.families.base import Family, Params
from gnl_eval.families.special import HALF_LOG_2PI
from gnl_eval.parallel import CHUNK

_POINTS = 9
_LOBATTO = np.concatenate([[-1], legendre.Legendre.basis(_POINTS - 1).deriv().roots(), [1]])
# The variance is at most the square of the tail probability, so little lies beyond this one.
_TAIL = 1e-11
_TOLERANCE = 1e-8
_CDF_NOISE = 1e-10
_SUMMED_WIDTH = 8
_HERMITE_POINTS = (3, 5, 8, 12, 17, 24, 32)
# Two successive rules must agree this well. The finer one, which is kept, is closer still.
# Lest they agree by chance, the rule before them must have come near.
_AGREEMENT, _NEAR = 3e-7, 1e-4
# A draw whose CDF climbs more than this between two nodes is too narrow for them.
_STEEPEST = 0.45
_LONGEST_SUM = 1_000


def take(params: Params, rows: np.ndarray) -> Params:
    """The parameters of some cells."""
    return {name: values[rows] for name, values in params.items()}


def disagreement(family: Family, params: Params, scale: np.ndarray) -> np.ndarray:
    """The integral for each cell of [cell, draw] parameters, to about 1e-7 of `scale`."""
    total = (_summed if family.support == "count" else _hermite)(family, params, scale)
    if len(hard := np.flatnonzero(np.isnan(total))):
        total[hard] = _adaptive(family, take(params, hard), scale[hard])
    return total


def _hermite(family: Family, params: Params, scale: np.ndarray) -> np.ndarray:
    """Rules with more and more nodes, until two agree; NaN where none do."""
    total, rows = np.full(len(scale), np.nan), np.arange(len(scale))
    before, was_near = total.copy(), np.zeros(len(scale), bool)
    for points in _HERMITE_POINTS:
        found, steepest = _hermite_rule(family, take(params, rows), points)
        change = np.abs(found - before) / scale[rows]
        settled = (change <= _AGREEMENT) & was_near & (steepest < _STEEPEST)
        total[rows[settled]] = found[settled]
        rows, before, was_near = rows[~settled], found[~settled], change[~settled] <= _NEAR
        if not len(rows):
            break
    return total


def _hermite_rule(family: Family, params: Params, points: int) -> tuple[np.ndarray, np.ndarray]:
    """The integral, and the most that a draw's CDF climbs from one node to the next.

    In the normal score z of the average draw, the variance is exp(-z^2) times a smooth function.
    """
    average = {name: values.mean(axis=1) for name, values in params.items()}
    shape = params[family.names[0]].shape
    total, below, steepest = np.zeros(shape[0]), np.zeros(shape), np.zeros(shape)
    for z, weight in zip(*_hermite_nodes(points), strict=True):
        x = family.quantile(special.ndtr(z), average)
        each = family.cdf(x[:, None], params)
        stretch = np.exp(z * z / 2 - HALF_LOG_2PI - family.log_density(x, average))
        total += weight * stretch * each.var(axis=1)
        steepest, below = np.maximum(steepest, each - below), each
    return total, np.maximum(steepest, 1 - below).max(axis=1)


_hermite_nodes = cache(hermite.hermgauss)


def _summed(family: Family, params: Params, scale: np.ndarray) -> np.ndarray:
    """The sum from zero, until what remains cannot matter; NaN where that would take long."""
    total, beyond = np.full(len(scale), np.nan), family.mean(params)
    reach = (beyond + 4 * np.sqrt(family.variance(params))).max(axis=1)
    rows = np.flatnonzero(reach < _LONGEST_SUM / 2)
    params, beyond, sums = take(params, rows), beyond[rows], np.zeros(len(rows))
    above = np.ones_like(beyond)
    for count in range(_LONGEST_SUM):
        if not len(rows):
            break
        above -= np.exp(family.log_density(np.float64(count), params))
        beyond -= above
        sums += above.var(axis=1)
        # `beyond` is the sum of all later values of `above`, none of which is larger than this.
        settled = np.abs(above * beyond).mean(axis=1) <= _TOLERANCE * scale[rows]
        if settled.any():
            total[rows[settled]], rest = sums[settled], ~settled
            rows, sums, above, beyond = (array[rest] for array in (rows, sums, above, beyond))
            params = take(params, rest)
    return total


def _adaptive(family: Family, params: Params, scale: np.ndarray) -> np.ndarray:
    counts = family.support == "count"
    start = family.quantile(_TAIL, params).min(axis=1)
    width = family.quantile(1 - _TAIL, params).max(axis=1) - start
    if counts:
        width = 2 ** np.ceil(np.log2(np.maximum(width + 1, _SUMMED_WIDTH)))
    total = np.zeros(len(start))
    cell = np.arange(len(start))
    batch = max(1, CHUNK // params[family.names[0]].shape[1])
    # Depth first, a batch at a time, so that memory stays bounded.
    first = (cell, start, width, *_panel(family, params, cell, start, width))
    pending: list[tuple[np.ndarray, ...]] = [first]
    while pending:
        panels = pending.pop()
        if len(panels[0]) > batch:
            pending.append(tuple(array[batch:] for array in panels))
        cell, start, width, whole, whole_cdfs = (array[:batch] for array in panels)
        if counts:
            summed = width <= _SUMMED_WIDTH
            np.add.at(total, cell[summed], whole[summed])
            cell, start, width, whole, whole_cdfs = (
                array[~summed] for array in (cell, start, width, whole, whole_cdfs)
            )
        half = width / 2
        halves = np.tile(cell, 2), np.concatenate([start, start + half]), np.tile(half, 2)
        parts, part_cdfs = _panel(family, params, *halves)
        n = len(cell)
        refined = parts[:n] + parts[n:]
        # The variance can rise and fall unseen between two nodes; a draw's own CDF can't.
        unseen = np.abs(part_cdfs[:n] + part_cdfs[n:] - whole_cdfs).mean(axis=1)
        error = np.maximum(np.abs(refined - whole), unseen / 100 - _CDF_NOISE * width)
        split = (error > _TOLERANCE * scale[cell]) & (start + half > start)
        np.add.at(total, cell[~split], refined[~split])
        if split.any():
            pending.append(tuple(array[np.tile(split, 2)] for array in (*halves, parts, part_cdfs)))
    return total


def _panel(
    family: Family, params: Params, cell: np.ndarray, start: np.ndarray, width: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Over each panel, the integral of the variance and those of the draws' CDFs."""
    if family.support == "count":
        widths, which = np.unique(width, return_inverse=True)
        rules = np.array([_sum_rule(float(w)) for w in widths]).reshape(-1, 2, _POINTS)[which]
        offsets, weights = rules[:, 0].T, rules[:, 1].T
    else:
        offsets = np.outer((_LOBATTO + 1) / 2, width)
        weights = np.outer(_lobatto_weights(), width)
    part = take(params, cell)
    variance, cdfs = np.zeros(len(cell)), np.zeros(part[family.names[0]].shape)
    for offset, weight in zip(offsets, weights, strict=True):
        each = family.cdf((start + offset)[:, None], part)
        variance += weight * each.var(axis=1)
        cdfs += weight[:, None] * each
    return variance, cdfs


@cache
def _lobatto_weights() -> np.ndarray:
    return 1 / (_POINTS * (_POINTS - 1) * legendre.Legendre.basis(_POINTS - 1)(_LOBATTO) ** 2)


@cache
def _sum_rule(width: float) -> tuple[np.ndarray, np.ndarray]:
    """Whole offsets, and weights that sum a polynomial over 0 .. width - 1 exactly."""
    if width <= _SUMMED_WIDTH:
        offsets = np.arange(float(_POINTS))
        return offsets, (offsets < width).astype(float)
    offsets = np.round((_LOBATTO + 1) / 2 * (width - 1))
    if width > 2**16:  # Here the sum and the integral agree to 1e-8.
        moments = np.eye(_POINTS)[0] * width
    else:
        moments = legendre.legvander(_midpoints(np.arange(width), width), _POINTS - 1).sum(axis=0)
    basis = legendre.legvander(_midpoints(offsets, width), _POINTS - 1)
    return offsets, np.linalg.solve(basis.T, moments)


def _midpoints(offsets: np.ndarray, width: float) -> np.ndarray:
    return (2 * offsets + 1) / width - 1
