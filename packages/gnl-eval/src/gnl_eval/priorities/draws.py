"""Joint draws over steps and nodes: each cell's own quantiles, in the order of a template."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import polars as pl
from scipy.special import ndtri

DRAWS = 500

_TIMES = 1000


def residual_paths(validation: pl.DataFrame, nodes: pl.Series) -> np.ndarray:
    """Paths `[draw, horizon, node]` that have the rank correlations of the validation errors.

    Correlations between horizons are pooled over nodes, and those between nodes over horizons.
    A node's own few, overlapping paths would not show how long its errors last.
    """
    scores, horizons = _normal_scores(validation, nodes)
    # An eigenvalue can be negative, since each correlation rests on origins of its own.
    sizes, directions = np.linalg.eigh(_between_horizons(scores, horizons))
    mixing = (directions * np.sqrt(sizes.clip(min=0))).astype(np.float32)
    rows, rng = np.nan_to_num(scores).reshape(-1, len(nodes)), np.random.default_rng(0)
    shape = (DRAWS, len(horizons))
    signs = rng.choice(np.array([-1, 1], np.float32), (*shape, 1))
    return mixing @ (signs * rows[rng.integers(len(rows), size=shape)])


def _normal_scores(validation: pl.DataFrame, nodes: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Signed ranks of the latest errors as normal scores `[time, horizon, node]`, NaN if unknown.

    The sign keeps a bias that lasts the whole part, which plain ranks would centre away.
    """
    cells = validation.select(
        time=pl.col("time").rank("dense").cast(pl.Int64) - 1,
        step=pl.col("horizon").rank("dense") - 1,
        node=pl.col("node").cast(pl.String).cast(pl.Enum(nodes)).to_physical(),
        error=pl.col("y") - pl.col("median"),
    )
    cells = cells.with_columns(pl.col("time") - (pl.col("time").max() + 1 - _TIMES).clip(0))
    size = pl.col("error").abs()
    share = (size.rank() / (size.count() + 1)).over("step", "node").alias("share")
    cells = cells.filter(pl.col("time") >= 0).with_columns(share)
    time, step, node, error, shares = (column.to_numpy() for column in cells)
    scores = np.full((time.max() + 1, step.max() + 1, len(nodes)), np.nan, np.float32)
    scores[time, step, node] = np.sign(error) * ndtri((1 + shares) / 2)
    return scores, validation["horizon"].unique().sort().to_numpy()


def _between_horizons(scores: np.ndarray, horizons: np.ndarray) -> np.ndarray:
    """The correlations of errors that share an origin and a node.

    Horizons too far apart to meet in the validation part take that of the furthest that do.
    """
    seen, filled = ~np.isnan(scores), np.nan_to_num(scores)
    correlations = np.ones((len(horizons),) * 2)
    for near, far in combinations(range(len(horizons)), 2):
        apart = horizons[far] - horizons[near]
        early, late = np.s_[:-apart, near], np.s_[apart:, far]
        first, second = filled[early] * seen[late], filled[late] * seen[early]
        sizes = np.linalg.norm(first) * np.linalg.norm(second)
        found = np.vdot(first, second) / sizes if sizes else correlations[near, far - 1]
        correlations[near, far] = correlations[far, near] = found
    return correlations


def joint_draws(quantiles: Mapping[float, np.ndarray], template: np.ndarray) -> np.ndarray:
    """At least 500 paths `[draw, horizon, node]`, with these marginals and the template's ranks.

    `quantiles` are `[horizon, node]` by level, and `template` is `[path, horizon, node]`. A path
    that is third of a hundred in a cell takes a value between that cell's 2% and 3% quantiles.
    Between and beyond the levels, quantiles are linear in the normal score.
    """
    rng = np.random.default_rng(0)
    paths, steps, nodes = template.shape
    repeats = math.ceil(DRAWS / paths)
    # Chance settles ties and the place within a rank once for all of a node's steps:
    # drawn afresh at each, it would average out and narrow the intervals.
    ties = rng.random((paths, nodes))
    within = rng.uniform(1e-6, 1 - 1e-6, (repeats, paths, nodes))
    levels = sorted(quantiles)
    knots, values = ndtri(levels), np.array([quantiles[level] for level in levels])
    draws = np.empty((repeats * paths, steps, nodes), np.float32)
    for step in range(steps):
        ranks = np.lexsort((ties, template[:, step]), axis=0).argsort(axis=0)
        scores = ndtri((ranks + within) / paths).reshape(-1, nodes)
        upper = np.searchsorted(knots, scores).clip(1, len(knots) - 1)
        low, high = (np.take_along_axis(values[:, step], at, 0) for at in (upper - 1, upper))
        along = (scores - knots[upper - 1]) / (knots[upper] - knots[upper - 1])
        draws[:, step] = low + along * (high - low)
    return draws
