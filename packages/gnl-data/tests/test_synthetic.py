import json

import numpy as np
import polars as pl
import pytest

from gnl_data.describe import describe, format_description
from gnl_data.synthetic import road_network, traffic_fixture


def hats(x, count=20):
    knots = np.quantile(x, np.linspace(0, 1, count))
    return np.stack([np.interp(x, knots, unit) for unit in np.eye(count)], axis=1)


def features(simulation):
    """Own speed, its last change, the hour, the neighbours' speed; then the next step's values."""
    panel, weights = simulation.dataset.panel, simulation.dataset.graph.matrix()
    speed = panel.values
    around = (weights @ speed.T).T / weights.sum(axis=1)
    wall = panel.timeline.wall(np.arange(len(speed)))
    hour = (wall - wall.astype("datetime64[D]")).astype(float)[:, None] / 3600 + 0 * speed
    inputs = [speed[1:-1], speed[1:-1] - speed[:-2], hour[2:], around[1:-1]]
    targets = [speed[2:] - speed[1:-1], simulation.mu[2:] - speed[1:-1], simulation.sigma[2:]]
    table = np.stack(inputs + targets).reshape(7, -1)
    return table[:, ~np.isnan(table).any(axis=0)]


def regress(columns, target):
    blocks = [hats(column) for column in columns]
    design = np.hstack(blocks)
    solution = np.linalg.lstsq(design.T @ design, design.T @ target, rcond=1e-10)[0]
    return [
        block @ part for block, part in zip(blocks, np.split(solution, len(blocks)), strict=True)
    ]


def true_terms(simulation, parameter, table):
    for term, x in zip(("current", "change_1", "time_of_day"), table, strict=False):
        shape = simulation.true_shapes.filter(pl.col("parameter") == parameter, term=term)
        yield np.interp(x, shape["x"], shape["value"])


def test_readings_follow_the_stated_distribution():
    simulation = road_network(days=5)
    z = (simulation.dataset.panel.values - simulation.mu) / simulation.sigma
    assert np.nanmean(z) == pytest.approx(0, abs=0.02)
    assert np.nanstd(z) == pytest.approx(1, abs=0.02)


def test_without_spillover_the_true_shapes_are_the_whole_truth():
    simulation = road_network(nodes=6, days=2, spill_mu=0, spill_sigma=0)
    table = features(simulation)
    assert sum(true_terms(simulation, "mu", table)) == pytest.approx(table[5], abs=0.02)
    scale = np.logaddexp(0, sum(true_terms(simulation, "sigma", table)))
    assert scale == pytest.approx(table[6], abs=0.02)


def test_plain_regression_recovers_the_location_shapes():
    simulation = road_network(days=5)
    table = features(simulation)
    for fitted, true in zip(
        regress(table[:4], table[4]), true_terms(simulation, "mu", table), strict=False
    ):
        assert np.corrcoef(fitted, true)[0, 1] > 0.97


@pytest.mark.parametrize(
    ("spill", "low", "high"), [((1, 0), 0.05, 1), ((0, 1), 0.05, 1), ((0, 0), -1, 0.005)]
)
def test_neighbours_help_only_where_spillover_is_planted(spill, low, high):
    table = features(road_network(days=4, spill_mu=spill[0], spill_sigma=spill[1]))

    def loss(columns):
        error = table[4] - sum(regress(columns, table[4]))
        scale = sum(regress(columns, np.abs(error))) * np.sqrt(np.pi / 2)
        return np.mean(np.log(scale) + (error / scale) ** 2 / 2)

    assert low < loss(table[:3]) - loss(table[:4]) < high


def test_the_fixture_is_repeatable_and_described():
    dataset = traffic_fixture()
    assert dataset.synthetic
    assert (
        dataset.digests == traffic_fixture().digests != road_network(6, 4, seed=1).dataset.digests
    )
    description = json.loads(json.dumps(describe(dataset), allow_nan=False))
    assert 0 < description["missing"]["rate"] < 0.02
    assert description["graph"]["components"] == 1
    assert "1,152 times x 6 nodes, every 5 minutes" in format_description(description)
