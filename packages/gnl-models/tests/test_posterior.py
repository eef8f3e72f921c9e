"""The Bayesian stream, the stochastic edges, and fitted models on other graphs."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from torch import nn
from torch.distributions import Bernoulli, Normal, kl_divergence

from gnl_data.config.perturbation import Perturbation
from gnl_data.graph import Graph
from gnl_data.synthetic import road_network
from gnl_data.task.perturb import perturb
from gnl_eval.scoring import score
from gnl_models.additive.decompose import decompose
from gnl_models.errors import ModelError
from gnl_models.neural.optimiser import Optimiser
from gnl_models.posterior.bayesian import MeanField
from gnl_models.posterior.rewiring import graph_of, rewired

BAYESIAN, STOCHASTIC = "bayesian_graph_namlss", "stochastic_graph_namlss"
FEW = {"recipe": "plain", "posterior": {"draws": 4}}


class Line(nn.Module):
    """A linear stream whose slopes have a prior of precision 8, and whose level has none."""

    def __init__(self):
        super().__init__()
        self.slopes, self.level = nn.Parameter(torch.zeros(3)), nn.Parameter(torch.zeros(1))

    def forward(self, x):
        return x @ self.slopes + self.level

    def penalty(self):
        return 4 * self.slopes.square().sum()


def mean_field():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return MeanField(Line(), 4)


@pytest.fixture(scope="module")
def roads():
    return road_network(nodes=12, days=8).dataset


@pytest.fixture(scope="module")
def bayesian(fit, roads):
    return fit(roads.panel, roads.graph, name=BAYESIAN, recipe="plain", steps=200)


@pytest.fixture(scope="module")
def stochastic(fit, roads):
    graph = perturb(roads.graph, Perturbation(kind="add", level=1), seed=0)
    return fit(roads.panel, graph, name=STOCHASTIC, steps=250, **FEW)


def test_the_penalty_is_the_kl_divergence_from_the_streams_own_prior():
    posterior = mean_field()
    with torch.no_grad():
        posterior.stream.slopes.copy_(torch.tensor([0.5, -2, 0]))
        posterior.spread.copy_(torch.tensor([-0.3, 0, 0.4, 0.9]))
        prior = Normal(0, torch.tensor([8, 8, 8, 1]) ** -0.5)
        expected = kl_divergence(Normal(*posterior.moments()), prior).sum()
        assert float(posterior.penalty()) == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.parametrize("rows", [100, 1_000_000])
def test_training_finds_the_exact_posterior_of_a_linear_model(rows):
    random = np.random.default_rng(0)
    x = torch.tensor(random.normal(size=(rows, 3)) * [2, 0.5, 0], dtype=torch.float32)
    y = x @ torch.tensor([0.4, -0.3, 0]) + torch.tensor(random.normal(size=rows)).float()
    posterior, steps = mean_field(), 500
    optimiser = Optimiser(posterior, 0.02, steps)
    for step in range(steps):
        batch = random.integers(rows, size=500)
        loss = (posterior(x[batch]) - y[batch]).square().mean() / 2
        (loss + posterior.penalty() / rows).backward()
        optimiser.step(step)
    optimiser.swap(optimiser.snapshot())
    design = torch.cat([x, torch.ones(rows, 1)], dim=1).double()
    precision = design.T @ design + torch.tensor([8, 8, 8, 1]).diag()
    mean, sd = (each.detach().numpy() for each in posterior.moments())
    assert sd == pytest.approx(precision.diag().rsqrt().numpy(), rel=0.2)
    assert mean == pytest.approx(torch.linalg.solve(precision, design.T @ y.double()), abs=0.03)


def test_the_epistemic_part_shrinks_as_the_data_grow(fit, roads, bayesian):
    less = fit(roads.panel.window(0, 600), roads.graph, name=BAYESIAN, recipe="plain", steps=200)
    few, many = (each.test.table["epistemic_variance"].mean() for each in (less, bayesian))
    assert 0 < many < few / 1.5


def test_the_variance_columns_split_that_of_simulated_outcomes(bayesian):
    row, random = bayesian.test.table.sort("epistemic_variance")[-1], np.random.default_rng(0)
    outcomes = random.normal(row["mu"][0], row["sigma"][0], (100_000, 16))
    assert row["epistemic_variance"][0] == pytest.approx(outcomes.mean(axis=0).var(), rel=0.05)
    total = row["epistemic_variance"] + row["aleatoric_variance"]
    assert total[0] == pytest.approx(outcomes.var(), rel=0.005)


def test_the_posterior_finds_the_graph_effect_and_is_calibrated(fit, roads, bayesian):
    local = score(fit(roads.panel, name="namlss", recipe="plain", steps=200).test)
    scores = score(bayesian.test)
    assert scores["kind"] == "mixture"
    assert scores["nll"] < local["nll"] - 0.05
    assert scores["coverage"]["0.9"] == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("name", [BAYESIAN, STOCHASTIC])
def test_terms_sum_to_the_mean_of_the_draws_of_all_members(fit, traffic, name):
    model = fit(traffic.panel, traffic.graph, name=name, members=2, steps=20, **FEW).model
    origins = np.arange(900, 920)
    terms = decompose(model, model.inputs(traffic.panel), origins, 1)
    draws = model.forecast(traffic.panel, {1: origins}).table["mu"].to_numpy()
    assert draws.shape == (120, 4)
    np.testing.assert_allclose(draws.mean(axis=1), terms.eta("mu").ravel(), rtol=1e-6)


def test_gates_and_maps_are_those_of_each_draws_own_term(roads, bayesian):
    model, origins = bayesian.model, np.arange(12, 1611)
    drawn = [replace(model, streams=[each]) for each in model.posteriors[0].draw(100)]
    inputs = model.inputs(roads.panel)
    gates = bayesian.tables["gate_draws"].filter(parameter="mu")
    spreads = [decompose(each, inputs, origins, 1).graph("mu").std() for each in drawn[:5]]
    assert gates["gate"][:5].to_numpy() == pytest.approx(spreads, rel=0.015)
    assert gates["gate_of_mean"][0] == bayesian.explanation.gates["mu"][1]

    shown = bayesian.explanation.contributions["parameters"]["mu"]["1"]["snapshots"][0]
    strongest = bayesian.tables["map_intervals"].filter(parameter="mu", map="strongest")
    assert strongest["value"].to_list() == pytest.approx(shown["values"], abs=1e-4)
    origin = np.array([roads.panel.timeline.row(shown["time"]) - 1])
    values = np.array([decompose(each, inputs, origin, 1).graph("mu")[0] for each in drawn])
    width = np.ptp(np.quantile(values, [0.05, 0.95], axis=0), axis=0)
    assert (strongest["upper"] - strongest["lower"]).to_numpy() == pytest.approx(width, rel=1e-3)


def test_a_high_level_keeps_its_digits(fit, traffic):
    high = replace(traffic.panel, values=traffic.panel.values + 1e9)
    low, high = (
        fit(panel, traffic.graph, name=BAYESIAN, steps=0, **FEW).test.table["mu"].to_numpy()
        for panel in (traffic.panel, high)
    )
    np.testing.assert_allclose(high - 1e9, low, atol=0.01)


def test_planted_false_edges_get_lower_probabilities(roads, stochastic):
    edges, ends = stochastic.tables["edge_probabilities"], ["source", "target"]
    true, false = (
        edges.join(roads.graph.to_frame(), on=ends, how=how)["probability"]
        for how in ("semi", "anti")
    )
    assert len(true) == len(false) == 16
    assert true.min() > false.max()
    assert true.mean() > 0.9 > 0.3 > false.mean()


@torch.no_grad()
def test_edges_are_drawn_with_their_probabilities_for_every_neighbourhood(stochastic):
    beliefs, edges = stochastic.model.posteriors[0], stochastic.model.edges
    beliefs.evidence.copy_(torch.linspace(-0.5, 0.1, len(beliefs.evidence)))
    chances = beliefs.log_odds().sigmoid()
    expected = kl_divergence(Bernoulli(chances), Bernoulli(torch.tensor(0.8))).sum()
    assert float(beliefs.penalty() - beliefs.stream.penalty()) == pytest.approx(
        float(expected), rel=1e-3
    )

    kept = np.zeros((300, 4, 12, 12))
    kept[:, edges.relation, edges.target, edges.source] = [s.pool.kept for s in beliefs.draw(300)]
    share = kept[:, 0, beliefs.edges["target"], beliefs.edges["source"]].mean(axis=0)
    assert share == pytest.approx(chances[beliefs.edges["coin"].to_list()].numpy(), abs=0.1)
    assert (kept[:, 1] == kept[:, 0].transpose(0, 2, 1)).all()
    for relation in (0, 1):
        own = edges.relation == relation + 2
        reached = (kept[:, relation] @ kept[:, relation])[:, edges.target[own], edges.source[own]]
        assert (
            (reached > 0) == (kept[:, relation + 2, edges.target[own], edges.source[own]] > 0)
        ).all()


def test_a_symmetric_pair_of_edges_has_one_probability(fit, traffic):
    result = fit(traffic.panel, traffic.graph.undirected(), name=STOCHASTIC, steps=20, **FEW)
    edges = result.tables["edge_probabilities"]
    turned = edges.with_columns(source="target", target="source")
    assert_frame_equal(edges, turned, check_row_order=False)
    assert edges["probability"].n_unique() == len(edges) / 2


@pytest.mark.parametrize("name", [BAYESIAN, STOCHASTIC])
def test_without_edges_the_forecast_is_no_mixture(fit, traffic, name):
    empty = Graph(traffic.panel.nodes, *np.zeros((3, 0)))
    result = fit(traffic.panel, empty, name=name, steps=5, **FEW)
    assert (result.test.kind, result.tables) == ("parametric", {})
    assert any("no mixture" in note for note in result.facts["notes"])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        (BAYESIAN, {"loss": "blend"}, "training.loss"),
        (BAYESIAN, {"stream": {"injection": "shapes"}}, "stream.injection"),
        (STOCHASTIC, {"stream": {"access": "own"}}, "stream.access"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(fit, traffic, name, settings, message):
    with pytest.raises(ModelError, match=message):
        fit(traffic.panel, traffic.graph, name=name, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"name": "graph_namlss"},
        {"name": "graph_namlss", "stream": {"injection": "shapes"}},
        {"name": STOCHASTIC, "stream": {"long_range": 2, "sharing": "separate"}},
        {"name": "namlss", "summaries": True},
        {"name": BAYESIAN, "family": "poisson"},
    ],
)
def test_a_rewired_model_listens_along_the_new_edges(fit, traffic, settings):
    panel = replace(traffic.panel, values=traffic.panel.values.round())
    origins = {1: np.arange(900, 910)}
    model = fit(panel, traffic.graph, steps=15, **FEW, **settings).model
    same = rewired(model, graph_of(model, panel.nodes), panel)
    before = model.forecast(panel, origins).table
    assert_frame_equal(same.forecast(panel, origins).table, before)

    one_edge = rewired(model, Graph(panel.nodes, [0], [3], [1.0]), panel)
    values = panel.values + 9 * (np.arange(6) == 0)
    plain, raised = (
        one_edge.forecast(p, origins).table for p in (panel, replace(panel, values=values))
    )
    moved = set(plain.filter(pl.col("mean") != raised["mean"])["node"])
    far = (
        model.edges.target[(model.edges.relation == 2) & (model.edges.source == 0)]
        if settings["name"] == STOCHASTIC
        else []
    )
    assert moved == {panel.nodes[j] for j in (0, 3, *far)}
