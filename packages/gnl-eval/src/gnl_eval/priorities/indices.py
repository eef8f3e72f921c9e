"""The formulas. Arrays may have leading axes, such as one for draws."""

from typing import NamedTuple

import numpy as np

CAVEAT = "These indices suggest priorities and show neither efficacy nor cause."
STRATEGIC, TARGETED = "strategic priority", "targeted priority"
PLATFORM, WATCH = "platform opportunity", "watch"
DECISIONS = (STRATEGIC, TARGETED, PLATFORM, WATCH)

_ROUNDING = 1e-9


class Indices(NamedTuple):
    """One forecast's indices, by need, by response and by linked pair."""

    burden: np.ndarray
    """`B`, by need."""
    direct: np.ndarray
    """`A'B`, by response."""
    spillover: np.ndarray
    """`V = A'SB`, by response."""
    v: np.ndarray
    """The min-max of `V`, by response."""
    b: np.ndarray
    """The min-max of BRGI, by pair."""
    adjusted: np.ndarray
    """`BRGI (1 + gamma v)`, by pair."""
    priority: np.ndarray
    """`b (1 + gamma v)`, by pair."""


def brgi(gaps: np.ndarray) -> np.ndarray:
    """The mean of `max(gap, 0)` over the steps of `gaps [..., step, pair]`."""
    return np.maximum(gaps, 0).mean(axis=-2)


def min_max(values: np.ndarray) -> np.ndarray:
    """The last axis on 0 to 1. Values that are all equal set nothing apart, so they are all 0."""
    low = values.min(axis=-1, keepdims=True, initial=np.inf)
    spread = (values - low).max(axis=-1, keepdims=True, initial=0)
    varies = spread > _ROUNDING * np.abs(low)
    return np.divide(values - low, spread, out=np.zeros(values.shape), where=varies)


def similarity(histories: np.ndarray) -> np.ndarray:
    """Correlations of `[time, need]` on the rows that both have; 0 if negative or undefined."""
    seen = (~np.isnan(histories)).astype(float)
    centred = np.nan_to_num(histories - np.nansum(histories, axis=0) / seen.sum(axis=0).clip(1))
    counts, sums = seen.T @ seen, centred.T @ seen
    means = sums / counts.clip(1)
    variances = np.square(centred).T @ seen - sums * means
    # Any two points lie on a line, and a constant's variance is only rounding.
    varies = (variances > _ROUNDING**1.5 * np.nansum(np.square(histories), axis=0)[:, None]) & (
        counts > 2
    )
    variances = np.where(varies, variances, np.inf)
    correlations = (centred.T @ centred - sums * means.T) / np.sqrt(variances * variances.T)
    np.fill_diagonal(correlations, 1)
    return correlations.clip(0, 1)


def row_normalised(similar: np.ndarray) -> np.ndarray:
    """`S`: each need's similarities as shares of their sum."""
    return similar / similar.sum(axis=1, keepdims=True)


def association(rank: np.ndarray, keep: int) -> np.ndarray:
    """A link's entry in `A`: `(9 - rank) / 8` where a need keeps 8 responses."""
    return (keep + 1 - rank) / keep


def cisn(
    pair_brgi: np.ndarray,
    mean_forecast: np.ndarray,
    shares: np.ndarray,
    associations: np.ndarray,
    response_of_pair: np.ndarray,
    gamma: float,
) -> Indices:
    """Weigh each pair's BRGI by the burden that its response reaches through similar needs.

    `mean_forecast` is by need, in the data's units; `shares` is `S`; and `associations` is
    `A [need, response]`.
    """
    burden = min_max(np.sign(mean_forecast) * np.log1p(np.abs(mean_forecast)))
    spillover = burden @ shares.T @ associations
    v, b = min_max(spillover), min_max(pair_brgi)
    boost = 1 + gamma * v[..., response_of_pair]
    return Indices(burden, burden @ associations, spillover, v, b, pair_brgi * boost, b * boost)


def cut_off(values: np.ndarray, quantile: float) -> float | None:
    """The least value that is high, or None if none is.

    High is at or above the quantile, so ties stay together. The lowest value is never high,
    however many share it.
    """
    if not values.size:
        return None
    raised = values[values > values.min() + _ROUNDING]
    high = raised[raised >= np.quantile(values, quantile) - _ROUNDING]
    return float(high.min()) if high.size else None


def decisions(b: np.ndarray, v: np.ndarray, quantile: float) -> list[str]:
    """Each pair's place on the decision map."""
    gap, reach = (values >= (cut_off(values, quantile) or np.inf) for values in (b, v))
    return [DECISIONS[at] for at in 2 * ~gap + ~reach]


def top_probability(scores: np.ndarray, k: int) -> np.ndarray:
    """The share of `[draw, pair]` in which each pair is among the top `k`. Ties share a place."""
    if scores.shape[1] <= k:
        return np.ones(scores.shape[1])
    last = np.partition(scores, -k, axis=1)[:, [-k]]
    above, tied = scores > last, scores == last
    left = (k - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return (above + tied * left).mean(axis=0)
