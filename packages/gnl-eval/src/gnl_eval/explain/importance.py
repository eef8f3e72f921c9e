"""How large each term is, and how far the other terms could stand in for it."""

from typing import Any

import numpy as np
import polars as pl

from gnl_eval.explain.decomposition import FIXED_KINDS, Decomposition

# From this concurvity on, a term is said to overlap too much to be read by itself.
HIGH_CONCURVITY = 0.8

_KEYS: dict[str, Any] = {"parameter": pl.String, "horizon": pl.Int64, "term": pl.String}
_IMPORTANCE = _KEYS | {"kind": pl.String, "sd": pl.Float64, "share": pl.Float64}
_IMPORTANCE |= {"eta_share": pl.Float64}
_CONCURVITY = _KEYS | {"concurvity": pl.Float64, "closest": pl.String, "correlation": pl.Float64}


def measure_terms(training: list[Decomposition]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The importance and concurvity tables of the learned terms, on observed training cells.

    Importance is a term's standard deviation `sd` in link units, and its `share` of the sum of
    the terms' variances. Its `eta_share` is its covariance with the terms' sum, over that sum's
    variance: negative for a term that mostly cancels others. Concurvity is the R squared of the
    term regressed on the parameter's other terms; `closest` is the one that correlates most.
    """
    importance, concurvity = [], []
    for sample in training:
        for parameter in sample.terms:
            terms = sample.effects(parameter)
            if not terms or not sample.observed.any():
                continue
            covariance = _covariance(sample, parameter, terms)
            variance = np.diag(covariance)
            shares = variance / (variance.sum() or 1.0)
            parts = covariance.sum(axis=1) / (covariance.sum() or 1.0)
            key = (parameter, sample.horizon)
            importance += [
                (*key, terms[j], sample.kinds[terms[j]], variance[j] ** 0.5, shares[j], parts[j])
                for j in np.argsort(-variance, kind="stable")
            ]
            concurvity += [(*key, *row) for row in _overlaps(covariance, terms)]
    return (
        pl.DataFrame(importance, schema=_IMPORTANCE, orient="row"),
        pl.DataFrame(concurvity, schema=_CONCURVITY, orient="row"),
    )


def fixed_terms(training: list[Decomposition]) -> pl.DataFrame:
    """The mean of each offset and intercept on observed training cells."""
    rows = [
        (
            parameter,
            sample.horizon,
            term,
            float(sample.term(parameter, term)[sample.observed].mean()),
        )
        for sample in training
        for parameter, terms in sample.terms.items()
        for term in terms
        if sample.kinds[term] in FIXED_KINDS and sample.observed.any()
    ]
    return pl.DataFrame(rows, schema={**_KEYS, "mean": pl.Float64}, orient="row")


def _covariance(sample: Decomposition, parameter: str, terms: list[str]) -> np.ndarray:
    values = np.stack([sample.term(parameter, t)[sample.observed] for t in terms], dtype=float)
    values -= values[:, :1].copy()  # a constant term becomes exactly zero, with no rounding
    values -= values.mean(axis=1, keepdims=True)
    return values @ values.T / values.shape[1]


def _overlaps(covariance: np.ndarray, terms: list[str]) -> list[tuple[str, float, str, float]]:
    varying = np.flatnonzero(np.diag(covariance) > 0)
    if len(varying) < 2:
        return []
    sd = np.sqrt(np.diag(covariance)[varying])
    correlation = covariance[np.ix_(varying, varying)] / np.outer(sd, sd)
    rows = []
    for j, position in enumerate(varying):
        others = np.delete(np.arange(len(varying)), j)
        shared = correlation[others, j]
        # Least squares, not an inverse: two terms may be exactly collinear.
        slopes = np.linalg.lstsq(correlation[np.ix_(others, others)], shared, rcond=1e-10)[0]
        closest = np.argmax(np.abs(shared))
        explained = float(np.clip(slopes @ shared, 0, 1))
        rows.append((terms[position], explained, terms[varying[others[closest]]], shared[closest]))
    return sorted(rows, key=lambda row: -row[1])
