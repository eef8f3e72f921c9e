"""How alike two fits' shapes are."""

from itertools import product

import numpy as np
import polars as pl

from gnl_eval.explain.decomposition import ONE_FEATURE_KINDS
from gnl_eval.explain.explanation import Explanation


def weighted_correlation(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float | None:
    """Pearson's correlation under weights; None if either is constant."""
    a, b = (values - np.average(values, weights=weights) for values in (a, b))
    spread = np.sqrt((weights @ a**2) * (weights @ b**2))
    return float(weights @ (a * b) / spread) if spread > 0 else None


def shape_agreement(
    first: list[Explanation], second: list[Explanation], parameter: str
) -> float | None:
    """The mean correlation of a parameter's one-feature shapes, over pairs of different fits.

    Grid points are weighted by the data, and terms by their size, so noise in a negligible term
    counts for little.
    """
    ours, theirs = ([(fit, _curves(fit, parameter)) for fit in fits] for fits in (first, second))
    correlations = []
    for (fit, a), (other, b) in product(ours, theirs):
        shared = [(a[term], b[term]) for term in a if term in b]
        if fit is other or not shared:
            continue
        correlation = weighted_correlation(
            np.concatenate([one["value"] for one, _ in shared]),
            np.concatenate([np.interp(one["x"], two["x"], two["value"]) for one, two in shared]),
            np.concatenate([one["share"] for one, _ in shared]),
        )
        if correlation is not None:
            correlations.append(correlation)
    return float(np.mean(correlations)) if correlations else None


def _curves(explanation: Explanation, parameter: str) -> dict[str, pl.DataFrame]:
    rows = explanation.shapes.filter(
        pl.col("kind").is_in(ONE_FEATURE_KINDS),
        parameter=parameter,
        horizon=explanation.horizons[0],
    )
    return {
        part["term"][0]: part
        for part in rows.drop_nulls(["x", "share"]).sort("x").partition_by("term")
    }
