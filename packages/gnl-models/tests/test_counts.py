"""Count models against simulated truths, and the count baselines."""

from dataclasses import replace

import numpy as np
import pytest

from gnl_data import Covariate, Graph
from gnl_data.config.terms import categorical, linear
from gnl_models.errors import ModelError
from gnl_models.streams.neighbourhoods import ALL_HOPS, FAR_RING, wide_rings

NB = "negative_binomial"


def draw(rng, mean, size):
    return rng.negative_binomial(size, size / (size + mean))


def path(nodes, cut=()):
    ends = np.setdiff1d(np.arange(len(nodes) - 1), cut)
    return Graph(nodes, ends, ends + 1, np.ones(len(ends))).undirected()


@pytest.fixture(scope="module")
def growing(fit, panel_of):
    """Regions whose populations triple, with a campaign that multiplies the rate by 0.6."""
    rng = np.random.default_rng(0)
    people = rng.uniform(2e4, 2e5, 30) * np.linspace(1, 3, 300)[:, None]
    campaign = rng.integers(2, size=people.shape)
    cases = draw(rng, people * 1e-4 * 0.6**campaign, 4).astype(float)
    panel = panel_of(
        cases,
        covariates={"campaign": Covariate(campaign, ("no", "yes"), known_ahead=True)},
        exposure=Covariate(people, known_ahead=True),
    )
    return panel, fit(panel, path(panel.nodes), family=NB, steps=200)


def test_the_default_terms_recover_the_rate_ratio_and_the_dispersion(growing):
    panel, result = growing
    levels = dict(
        result.explanation.shapes.filter(parameter="mu", term="campaign")["label", "value"].rows()
    )
    assert np.exp(levels["yes"] - levels["no"]) == pytest.approx(0.6, rel=0.05)
    assert result.test.table["size"].median() == pytest.approx(4, rel=0.15)
    truth = (panel.exposure.values * 1e-4 * 0.6 ** panel.covariates["campaign"].values)[240:]
    assert np.median(result.test.table["mean"] / truth.ravel()) == pytest.approx(1, abs=0.04)


def test_doubling_one_exposure_at_the_same_rates_doubles_that_mean_alone(growing):
    panel, result = growing
    factor = np.where(np.arange(30) == 7, 2, 1)
    doubled = replace(
        panel,
        values=panel.values * factor,
        exposure=replace(panel.exposure, values=panel.exposure.values * factor),
    )
    once, twice = (result.model.forecast(p, {1: np.array([290])}).table for p in (panel, doubled))
    np.testing.assert_allclose(twice["mean"], once["mean"] * factor, rtol=1e-6)
    np.testing.assert_allclose(twice["size"], once["size"], rtol=1e-6)


def test_the_graph_moves_both_the_mean_and_the_dispersion(fit, panel_of):
    rng, cases = np.random.default_rng(0), np.zeros((400, 20))
    before = np.roll(np.arange(20), 1)
    for row in range(1, 400):
        high = cases[row - 1, before] > 6
        cases[row] = draw(rng, np.where(high, 10, 5), np.where(high, 2, 12))
    panel = panel_of(cases)
    graph = Graph(panel.nodes, before, np.arange(20), np.ones(20))
    table = fit(panel, graph, family=NB, steps=250).test.table
    high = (cases[319:-1, before] > 6).ravel()
    mean, size = (table[name].to_numpy() for name in ("mean", "size"))
    assert np.median(mean[high]) / np.median(mean[~high]) == pytest.approx(2, rel=0.15)
    assert np.median(size[high]) < 3 < 6 < np.median(size[~high])


def test_extra_zeros_are_told_from_a_low_rate(fit, panel_of):
    rng = np.random.default_rng(0)
    kind = np.arange(20)[None] % 2
    cases = draw(rng, np.where(kind, 16, 8) * np.ones((300, 1)), 5) * (rng.random((300, 20)) > 0.3)
    panel = panel_of(cases, covariates={"kind": Covariate(kind)})
    terms = {"mu": [linear("kind")], "size": [], "pi": [categorical("kind")]}
    result = fit(panel, name="namlss", family=f"zero_inflated_{NB}", terms=terms, steps=150)
    first = result.test.table.head(2)
    assert first["mu"].to_list() == pytest.approx([8, 16], rel=0.06)
    assert first["pi"].to_list() == pytest.approx([0.3, 0.3], abs=0.04)


@pytest.fixture(scope="module")
def uneven(fit, panel_of):
    """One busy node, and many that never have a case."""
    cases = np.zeros((200, 9))
    cases[:, 0] = np.random.default_rng(0).poisson(20, 200)
    panel = panel_of(cases)
    return panel, fit(panel, path(panel.nodes), family=NB, steps=200)


def test_a_region_without_cases_gets_a_small_positive_mean(uneven):
    _, result = uneven
    quiet = result.test.table.filter(node="n5")["mean"]
    assert 0 < quiet.min() <= quiet.max() < 0.05
    assert result.test.quantile(0.01).min() == 0


def test_a_record_is_chance_at_a_busy_node_and_an_outbreak_lasts_anywhere(uneven):
    panel, result = uneven

    def mean_after(node, cases):
        values = panel.values.copy()
        values[-len(cases) :, node] = cases
        forecast = result.model.forecast(replace(panel, values=values), {1: np.array([199])})
        return forecast.table["mean"][node]

    assert mean_after(0, [45]) < 45
    assert 500 < mean_after(5, [1000] * 10) < 2000


def test_the_wide_rings_hold_the_right_nodes():
    graph = path(tuple("abcdefghij"), cut=[7])
    rings = wide_rings(graph)
    heard = {name: set(g.source[g.target == 1].tolist()) for name, g in rings.items()}
    assert heard == {FAR_RING: {4, 5}, ALL_HOPS: {0, 2, 3, 4, 5, 6, 7}}
    long = wide_rings(path(tuple(map(str, range(2000)))))
    assert len(long[ALL_HOPS].source) <= 32 * 2000


def test_last_count_recovers_its_floor_and_size(fit, panel_of):
    rng, people = np.random.default_rng(0), np.linspace(1e4, 5e4, 400)[None]
    cases = np.zeros((30, 400))
    for row in range(1, 30):
        cases[row] = draw(rng, cases[row - 1] + 2e-5 * people[0], 3)
    table = fit(panel_of(cases, exposure=Covariate(people)), name="last_count").test.table
    floor = (table["mu"].to_numpy().reshape(-1, 400) - cases[23:-1]) / people
    np.testing.assert_allclose(floor, 2e-5, rtol=0.1)
    assert table["size"][0] == pytest.approx(3, rel=0.1)


def test_seasonal_count_follows_the_season_and_never_the_future(fit, panel_of):
    rng = np.random.default_rng(0)
    truth = np.tile([2.0, 50, 10, 200], 100)[:, None] * np.ones(10)
    panel = panel_of(draw(rng, truth, 20))
    result = fit(panel, name="seasonal_count", period=4, horizon="1,5")
    assert "the last 4 cycles" in result.facts["notes"][0]
    for horizon in (1, 5):
        mean = result.test.table.filter(horizon=horizon)["mean"].to_numpy()
        assert np.median(mean / truth[320:].ravel()) == pytest.approx(1, abs=0.06)
    whole, cut = (
        result.model.forecast(each, {5: np.array([349])}).table["mu"]
        for each in (panel, panel.window(0, 350))
    )
    np.testing.assert_array_equal(whole, cut)


@pytest.mark.parametrize("name", ["last_count", "seasonal_count"])
def test_the_baselines_take_only_counts_and_cope_with_none(fit, panel_of, name):
    values = np.zeros((50, 3))
    assert fit(panel_of(values), name=name, period=4).test.table["mean"].max() < 0.01
    values[7, 2] = 0.5
    with pytest.raises(ModelError, match=r"'n2' has 0\.5 at 8.*change --model"):
        fit(panel_of(values), name=name, period=4)
