"""Accuracy on public surveillance data, one step ahead."""

import pytest

import gnl

pytestmark = pytest.mark.usefixtures("real_data")
# On the smaller sets the pilot chooses this family too; naming it spares the pilot.
FAMILY = {"family": "negative_binomial"}


def test_influenza_beats_the_endemic_epidemic_model():
    metrics = gnl.fit(config="flu").metrics
    assert metrics["n"] == 104 * 140
    assert metrics["nll"] <= 0.540
    assert metrics["crps"] <= 0.405
    assert metrics["pit_ks"] <= 0.03


def test_chickenpox_does_too_and_a_useless_graph_costs_next_to_nothing():
    graph, local = (
        gnl.fit(data="chickenpox", test_start="2012-12-31", model=model, **FAMILY).metrics
        for model in ("graph_namlss", "namlss")
    )
    assert graph["n"] == 105 * 20
    assert graph["nll"] <= 4.10
    assert graph["crps"] <= 11.85
    assert graph["nll"] <= local["nll"] + 0.01


@pytest.mark.parametrize("name", ["measles", "england-covid"])
def test_short_series_beat_both_count_baselines(real_data, name):
    folder = real_data / name
    flags = {"graph": folder / "mobility.parquet"}
    if name == "measles":
        flags = {"graph": folder / "edges.csv", "undirected": True, "nodes": folder / "nodes.csv"}
        flags |= {"exposure": "population", "ignore": "year,week", "period": 52}
    ours, *baselines = (
        gnl.fit(folder / "counts.csv", model=model, **flags, **FAMILY).metrics["crps"]
        for model in ("graph_namlss", "last_count", "seasonal_count")
    )
    assert ours < min(baselines)
