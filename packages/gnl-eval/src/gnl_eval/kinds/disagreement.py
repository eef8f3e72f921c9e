"""How far a mixture's draws disagree: the integral over x of the variance of their CDFs.

Adaptive Gauss-Lobatto quadrature, on all cells at once. For counts the nodes are whole numbers
and the weights those of a sum, so the cost grows with the logarithm of the counts only.
"""

from functools import cache

import numpy as np
from numpy.polynomial import legendre

from gnl_eval.families.base import Family, Params
from gnl_eval.parallel import CHUNK

_POINTS = 9
_LOBATTO = np.concatenate([[-1], legendre.Legendre.basis(_POINTS - 1).deriv().roots(), [1]])
# The variance is at most the square of the tail probability, so little lies beyond this one.
_TAIL = 1e-11
_TOLERANCE = 1e-8
_CDF_NOISE = 1e-10
_SUMMED_WIDTH = 8


def disagreement(family: Family, params: Params, scale: np.ndarray) -> np.ndarray:
    """The integral for each cell of [cell, draw] parameters, to about 1e-8 of `scale`."""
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
    part = {name: values[cell] for name, values in params.items()}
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
