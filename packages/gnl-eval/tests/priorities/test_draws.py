import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri

from gnl_eval.priorities.draws import joint_draws, residual_paths

MEAN, SPREAD = np.arange(8.0).reshape(4, 2), np.array([[1.0], [2], [3], [4]])
NORMAL = {level: MEAN + SPREAD * ndtri(level) for level in (0.025, 0.25, 0.5, 0.75, 0.975)}


def test_narrow_paths_take_the_forecasts_spread_and_keep_their_dependence():
    rng = np.random.default_rng(0)
    shock = rng.normal(size=(100, 1, 1)) * [1, -1]
    draws = joint_draws(NORMAL, 5 + 1e-3 * (shock + 0.5 * rng.normal(size=(100, 4, 2))))
    scores = (draws - MEAN) / SPREAD
    assert np.abs(scores.mean(axis=0)).max() < 0.03
    assert np.abs(scores.std(axis=0) - 1).max() < 0.05
    correlations = np.corrcoef(scores.reshape(500, -1).T)  # 1 / (1 + 0.25), by construction
    assert correlations[0, [2, 7]] == pytest.approx([0.8, -0.8], abs=0.1)


def test_a_template_that_says_nothing_does_not_average_out():
    scores = (joint_draws(NORMAL, np.zeros((30, 4, 2))) - MEAN) / SPREAD
    assert scores.mean(axis=1).std(axis=0) == pytest.approx([1, 1], abs=0.1)


def validation(y, level, times, horizons, nodes):
    """The forecasts that repeat `level`, for `times` targets from row `horizons` on."""
    targets = np.arange(horizons, horizons + times)
    keys = {"time": targets.repeat(len(nodes)), "node": np.tile(nodes, times)}
    return pl.concat(
        pl.DataFrame(
            keys | {"horizon": h, "y": y[targets].ravel(), "median": level[targets - h].ravel()},
            nan_to_null=True,
        )
        for h in range(1, horizons + 1)
    )


@pytest.mark.parametrize(("drift", "noise", "times"), [(1, 0, 9), (1, 2, 18), (0, 1, 18)])
def test_a_short_validation_part_gives_the_mean_of_a_path_its_spread(drift, noise, times):
    rng, nodes, steps = np.random.default_rng(0), pl.Series(map(str, range(150))), np.arange(1, 13)
    level = drift * rng.normal(size=(12 + times, 150)).cumsum(axis=0)
    table = validation(level + noise * rng.normal(size=level.shape), level, times, 12, nodes)
    covariance = drift**2 * np.minimum.outer(steps, steps) + noise**2 * np.eye(12)
    spread = np.sqrt(covariance.diagonal())[:, None] * np.ones(150)
    quantiles = {level: spread * ndtri(level) for level in (0.025, 0.975)}
    means = joint_draws(quantiles, residual_paths(table, nodes)).mean(axis=1)
    assert means.std(axis=0) == pytest.approx(np.sqrt(covariance.mean()), rel=0.2)


def test_nodes_that_err_together_are_drawn_together():
    error = np.random.default_rng(0).normal(size=(200, 2))
    y = np.c_[error[:, 0], error[:, 1], -(error[:, 0] ** 3), np.full(200, np.nan)]
    nodes = pl.Series(["d", "c", "b", "a"])
    paths = residual_paths(validation(y, np.zeros_like(y), 197, 3, nodes).reverse(), nodes)
    assert np.corrcoef(paths[:, 1, :3].T)[0] == pytest.approx([1, 0, -1], abs=0.2)
    assert not paths[:, :, 3].any()
