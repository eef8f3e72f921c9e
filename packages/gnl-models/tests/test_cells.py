"""Every design of the graph term keeps the rules, and differs from the others."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal

from gnl_data import Graph
from gnl_data.config.stream import StreamConfig
from gnl_data.config.terms import node_intercept, smooth
from gnl_eval.scoring import score
from gnl_models.additive.decompose import decompose, neighbour_effects, term_inputs
from gnl_models.neural.layers import state_of
from gnl_models.saving import Saved, from_files, to_files

FACTORS = {
    "sharing": ("shared", "separate"),
    "injection": ("additive", "shapes"),
    "access": ("neighbours", "self"),
}
CELLS = {"-".join(c): dict(zip(FACTORS, c, strict=True)) for c in product(*FACTORS.values())}
# Only mu has node intercepts, and only it has a local shape for a surface to give a part to.
TERMS = {"mu": [smooth("current"), smooth("change_1"), node_intercept()], "sigma": []}
TRAINING_ROWS, ORIGIN = 806, np.array([1000])


@pytest.fixture(scope="module")
def cells(fit, traffic):
    # Both ways, so that i -> j -> i exists, and with self-loops in the input.
    matrix = traffic.graph.undirected().matrix().toarray() + np.eye(6)
    graph = Graph.from_matrix(traffic.panel.nodes, matrix)
    common = {"parameters": ["location", "scale"], "learn_weights": True, "width": 16}
    settings = {"recipe": "plain", "terms": TERMS, "horizon": "1,2", "members": 2, "steps": 12}
    return {
        name: fit(traffic.panel, graph, stream=common | cell, **settings)
        for name, cell in CELLS.items()
    }


@pytest.fixture(params=CELLS)
def cell(request):
    return request.param


def graph_terms(model, panel):
    parts = decompose(model, model.inputs(panel), ORIGIN, 1)
    return np.array([parts.graph(parameter)[0] for parameter in parts.terms])


def shaken(panel, node):
    values = panel.values.copy()
    values[:, node] += np.random.default_rng(0).normal(-8, 5, len(values))
    return replace(panel, values=values)


def test_no_two_cells_forecast_alike(cells):
    for first, second in combinations(cells.values(), 2):
        assert np.abs(first.test.table["mu"] - second.test.table["mu"]).max() > 1e-3


def test_only_a_self_inclusive_term_hears_the_node_itself(cells, cell, traffic):
    model = cells[cell].model
    before, after = (graph_terms(model, p) for p in (traffic.panel, shaken(traffic.panel, 2)))
    assert (after[:, 3] != before[:, 3]).all()
    assert ((after[:, 2] != before[:, 2]) == cell.endswith("self")).all()


def test_only_separate_parameters_have_no_weight_in_common(cells, cell, traffic):
    model = cells[cell].model
    batch = model.encoder(model.design.read(model.inputs(traffic.panel), ORIGIN, 1)[0], 0)
    stream = model.streams[0]
    layers = [weight for name, weight in stream.named_parameters() if "encode" in name]
    moved = [
        {
            j
            for j, g in enumerate(torch.autograd.grad(stream(batch)[..., k].sum(), layers))
            if g.any()
        }
        for k in (0, 1)
    ]
    assert moved == ([{0}, {1}] if cell.startswith("separate") else [{0}, {0}])


@pytest.mark.parametrize("horizon", [1, 2])
def test_the_decomposition_is_exact_and_centred(cells, cell, traffic, horizon):
    result, model = cells[cell], cells[cell].model
    origins = np.arange(model.min_rows - 1, TRAINING_ROWS - horizon)
    parts = decompose(model, model.inputs(traffic.panel), origins, horizon)
    table = model.forecast(traffic.panel, {horizon: origins}).table
    rebuilt = model.design.head.family.from_eta(
        {p: parts.eta(p) for p in parts.terms}, np, result.facts["scale_units"][horizon - 1]
    )
    for name, values in rebuilt.items():
        np.testing.assert_allclose(values.ravel(), table[name], rtol=1e-5)
        for term in parts.effects(name):
            assert parts.term(name, term)[parts.observed].mean() == pytest.approx(0, abs=1e-5)
        spread = parts.graph(name)[parts.observed].std()
        assert result.explanation.gates[name][horizon] == pytest.approx(spread, rel=1e-3)
    for term in (t for t, kind in parts.kinds.items() if kind.startswith("graph")):
        if term in parts.terms["mu"]:
            by_node = (parts.term("mu", term) * parts.observed).mean(axis=0)
            np.testing.assert_allclose(by_node, 0, atol=1e-5)


def test_a_saved_cell_forecasts_and_explains_the_same(cells, cell, traffic):
    model, panel = cells[cell].model, traffic.panel
    loaded = from_files(to_files(Saved("graph_namlss", model, panel.window(0, 2), {}))).model
    tables = (m.forecast(panel, {1: ORIGIN, 2: ORIGIN}).table for m in (model, loaded))
    assert_frame_equal(*tables, check_exact=True)
    np.testing.assert_array_equal(graph_terms(model, panel), graph_terms(loaded, panel))
    effects = neighbour_effects(loaded, loaded.inputs(panel), 1000, 1, 2)
    assert "S3" not in effects["node"]
    assert (effects["effect"] != 0).all()


def test_identifying_the_shapes_changes_no_forecast(fit, traffic, monkeypatch):
    stream = {"injection": "shapes", "access": "self"}
    settings = {"recipe": "plain", "terms": {"mu": TERMS["mu"]}, "steps": 30, "stream": stream}
    settled = fit(traffic.panel, traffic.graph, **settings)
    assert settled.model.streams[0].moved.abs().max() > 0.01
    monkeypatch.setattr("gnl_models.additive.freeze.ShapeStream", type(None))
    monkeypatch.setattr("gnl_models.fitting.explain_fit", lambda *_: None)
    raw = fit(traffic.panel, traffic.graph, **settings)
    assert not raw.model.streams[0].moved.any()
    assert_frame_equal(settled.test.table, raw.test.table, rel_tol=1e-5)


def test_a_summary_lies_between_the_neighbours_values(cells, traffic):
    model = cells["shared-shapes-neighbours"].model
    batch = model.encoder(model.design.read(model.inputs(traffic.panel), ORIGIN, 1)[0], 0)
    with torch.no_grad():
        summaries = model.streams[0].summarise(state_of(batch, model.design.shared), batch)
    heard = batch.scaled[model.edges.source[model.edges.target == 2], 0, : model.design.shared]
    assert (heard.min(dim=0).values <= summaries[0, :, 2]).all()
    assert (summaries[0, :, 2] <= heard.max(dim=0).values).all()


def on_a_ring(fit, panel_of, effect, access, **settings):
    """Fit y' = -0.6 tanh(y) + effect(y, the value upstream) + noise. Downstream is a decoy.

    A shock common to all nodes makes a node's value and its neighbour's hard to tell apart.
    """
    rng = np.random.default_rng(0)
    values = 0.4 * rng.normal(size=(1200, 12)) + 0.3 * rng.normal(size=(1200, 1))
    for row in range(1, len(values)):
        own = values[row - 1]
        values[row] += -0.6 * np.tanh(own) + effect(own, np.roll(own, 1))
    panel = panel_of(values)
    graph = Graph(panel.nodes, np.arange(12), np.roll(np.arange(12), -1), np.ones(12))
    terms = {"mu": [smooth("current")], "sigma": []}
    stream = {"injection": "shapes", "access": access, "width": 8}
    return panel, fit(
        panel, graph, recipe="plain", terms=terms, steps=300, stream=stream, **settings
    )


def correlation(shape, values, truth):
    (a, b), (_, c) = np.cov(values, truth, aweights=shape["share"])
    return b / np.sqrt(a * c)


@pytest.mark.parametrize("access", FACTORS["access"])
def test_a_planted_shape_is_recovered_beside_the_local_one(fit, panel_of, access):
    panel, result = on_a_ring(fit, panel_of, lambda own, up: 0.6 * np.sin(2 * up), access)
    assert score(result.test)["crps"] < 1.08 * 0.5 / np.sqrt(np.pi)  # The true distribution's.
    shapes = result.explanation.shapes.filter(parameter="mu")
    local, found = (shapes.filter(term=name) for name in ("current", "current of neighbours"))
    summary = found["x2" if access == "self" else "x"]
    assert correlation(found, found["value"], np.sin(2 * summary)) >= 0.95
    with_offset = local["value"] + local["x"]
    assert correlation(local, with_offset, -np.tanh(local["x"])) >= 0.95
    inputs = term_inputs(result.model, result.model.inputs(panel), 1000, 1, 5)
    shown = [float(text) for text in inputs["mu:current of neighbours"].split(", ")]
    truth = panel.values[1000, [5, 4] if access == "self" else [4]]
    assert shown == pytest.approx(truth, abs=0.25)


def test_a_surface_finds_an_interaction_and_keeps_none_of_the_local_shape(fit, panel_of):
    def effect(own, upstream):
        return np.tanh(2 * own) * np.sin(2 * upstream)

    # On so few readings the prior flattens a surface. This is its weight on twenty times as many.
    _, result = on_a_ring(fit, panel_of, effect, "self", shrinkage=0.05)
    shapes = result.explanation.shapes.filter(parameter="mu")
    local, found = (shapes.filter(term=name) for name in ("current", "current of neighbours"))
    own, summary, surface, share = (found[c].to_numpy() for c in ("x", "x2", "value", "share"))
    both = surface + np.interp(own, local["x"], local["value"]) + own
    truth = effect(own, summary) - 0.6 * np.tanh(own)
    assert correlation(found, both, truth) >= 0.95
    # The best sum of two curves through the surface has a flat one for the node's own value.
    columns = [np.equal.outer(values, np.unique(values)) for values in (own, summary)]
    weighted = np.hstack(columns) * np.sqrt(share)[:, None]
    effects = np.linalg.lstsq(weighted, surface * np.sqrt(share), rcond=None)[0]
    of_own = columns[0] @ effects[: columns[0].shape[1]]
    assert np.cov(of_own, aweights=share) < 0.002 * np.cov(surface, aweights=share)


def test_a_node_without_neighbours_gets_a_constant(fit, traffic):
    graph = Graph(traffic.panel.nodes, [0], [1], [1.0])
    model = fit(traffic.panel, graph, steps=12, stream={"injection": "shapes"}).model
    terms = decompose(model, model.inputs(traffic.panel), np.arange(900, 950), 1).graph("mu")
    assert np.ptp(terms[:, 4]) == 0 < np.ptp(terms[:, 1])


def test_the_capacity_control_hears_the_node_and_no_other(fit, traffic):
    control = fit(traffic.panel, traffic.graph, steps=12, recipe="plain", stream={"access": "own"})
    model, panel = control.model, traffic.panel
    changed = graph_terms(model, panel) != graph_terms(model, shaken(panel, 2))
    assert changed.tolist() == [[False, False, True, False, False, False]] * 2
    assert neighbour_effects(model, model.inputs(panel), 1000, 1, 2).is_empty()
    assert "only each node's own past" in " ".join(control.facts["notes"])
    with pytest.raises(ValueError, match="access: own hides"):
        StreamConfig(access="own", injection="shapes")


@pytest.mark.parametrize(
    "settings",
    [
        {"recipe": "plain"},
        {"family": "johnson_su", "horizon": "1,2,4,8", "omit": ["outages", "usual"]},
    ],
    ids=["plain", "full"],
)
def test_matched_cells_have_the_same_number_of_weights(fit, traffic, monkeypatch, settings):
    panel = traffic.panel.window(0, 200)
    monkeypatch.setattr("gnl_models.fitting.explain_fit", lambda *_: None)

    def weights(**stream):
        stream |= {"learn_weights": "recipe" not in settings}
        return fit(panel, traffic.graph, steps=0, stream=stream, **settings).facts["parameters"]

    matched = {name: weights(matched=True, **cell) for name, cell in CELLS.items()}
    assert max(matched.values()) < 1.05 * min(matched.values())
    assert matched["separate-additive-self"] == weights(**CELLS["separate-additive-self"])
    assert weights() < 0.7 * min(matched.values())


@pytest.mark.parametrize(
    ("family", "role", "gated"),
    [
        ("negative_binomial", "scale", ["size"]),
        ("normal", "scale", ["sigma"]),
        ("gamma", "location", ["mu"]),
        ("poisson", "scale", []),
    ],
)
def test_a_role_finds_the_parameter_whatever_its_name(fit, traffic, family, role, gated):
    panel = replace(traffic.panel, values=traffic.panel.values.round()).window(0, 200)
    stream = {"parameters": [role]}
    result = fit(panel, traffic.graph, family=family, recipe="plain", steps=2, stream=stream)
    assert list(result.explanation.gates) == gated
    assert ("no scale" in " ".join(result.facts["notes"])) == (not gated)
