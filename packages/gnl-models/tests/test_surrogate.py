"""The additive surrogate reproduces what is additive in a black box, and no more."""

import numpy as np
import pytest
import torch

from gnl_data import Graph
from gnl_data.config.task import TaskConfig
from gnl_data.task.task import Task


@pytest.fixture(scope="module")
def ring(panel_of):
    panel = panel_of(np.random.default_rng(0).normal(size=(1500, 8)))
    return panel, Graph(panel.nodes, np.arange(8), np.roll(np.arange(8), -1), np.ones(8))


def test_known_shares_of_a_known_function_are_found(fit, ring, monkeypatch):
    model = fit(*ring, name="distributional_gnn", recipe="plain", steps=0).model

    def raw(batch):
        """Sums of uncorrelated parts of equal variance: own, upstream, and their product."""
        own = batch.scaled[..., 0]
        upstream = own.roll(1, dims=0)
        return torch.stack([own + upstream + own * upstream, torch.sin(2 * own) + 5], dim=-1)

    monkeypatch.setattr(model, "raw", raw)
    table = model.findings(Task.build(*ring, TaskConfig()))["surrogate"]
    assert table["parameter"].to_list() == ["mu", "sigma"]
    assert table.row(0)[2:] == pytest.approx((1 / 3, 2 / 3), abs=0.05)
    assert table.row(1)[2:] == pytest.approx((1, 1), abs=0.01)


def test_node_levels_count_as_additive_where_the_network_can_learn_them(fit, ring, monkeypatch):
    found, levels = {}, torch.arange(8.0)[:, None, None]
    for recipe in ("plain", "full"):
        model = fit(*ring, name="distributional_gnn", recipe=recipe, steps=0).model
        monkeypatch.setattr(model, "raw", lambda batch: levels.expand(8, batch.knot.shape[1], 2))
        found[recipe] = model.findings(Task.build(*ring, TaskConfig()))["surrogate"]["own"][0]
    assert found == pytest.approx({"plain": 0, "full": 1}, abs=0.05)
