import numpy as np
import polars as pl
import pytest
import torch
from torch_geometric.nn import GCNConv

from gnl_data.config.diffusion import DiffusionConfig
from gnl_models.diffusion import study
from gnl_models.diffusion.process import EDGES, features, initial_weights, simulate
from gnl_models.diffusion.training import Pairs, Runs

NEIGHBOURS = {0: (1, 2), 1: (0, 2, 3), 2: (0, 1, 4), 3: (1,), 4: (2,)}
EDGE_INDEX = torch.tensor([*EDGES, *(edge[::-1] for edge in EDGES)]).T
SMALL = {"steps": 512, "folds": 4, "replicates": 2, "epochs": 3, "device": "cpu"}


def exchange(x):
    """(A - D) X, node by node."""
    rows = [sum(x[..., j, :] - x[..., i, :] for j in NEIGHBOURS[i]) for i in range(5)]
    return torch.stack(rows, dim=-2)


def reference(layer, weights):
    """The layer as torch and PyG would write it: its one parameter, and its forward pass."""
    if layer == "gcn":
        module = GCNConv(4, 4, bias=False).double()
        module.lin.weight.data = weights.clone()
        return module.lin.weight, lambda x: module(x, EDGE_INDEX).relu()
    module = torch.nn.Linear(weights.shape[1], 4, bias=False)
    module.weight.data = weights.clone()
    forward = {
        "linear": module,
        "mlp": lambda x: module(x).relu(),
        "exact": lambda x: module(torch.cat([x, exchange(x)], dim=-1)),
    }
    return module.weight, forward[layer]


@pytest.mark.parametrize("conserving", [False, True])
def test_the_process(conserving):
    x, y = map(torch.as_tensor, simulate(DiffusionConfig(conserving=conserving)))
    assert x.shape == (8, (16_384 - 2_048) // 8, 5, 4)
    expected = (1 if conserving else 0.8) * x + 0.2 * exchange(x)
    torch.testing.assert_close(y[..., :3], expected[..., :3])
    assert (x[..., 3] == 1).all() and (y[..., 3] == 1).all()
    assert torch.allclose(y.sum(-2), x.sum(-2)) == conserving
    follows = (x[0, 1:] == y[0, :-1]).all(dim=2).all(dim=1)
    assert follows[:14].tolist() == ([True] * 6 + [False]) * 2


def test_the_gcn_is_pygs():
    states = np.random.default_rng(0).random((7, 5, 4))
    weights = torch.as_tensor(initial_weights("gcn", np.random.default_rng(1)))
    pairs = Pairs(torch.as_tensor(features("gcn", states)), torch.as_tensor(states), True)
    ours = pairs.predict(weights[None, None], torch.arange(7)[None])[0][0, 0].T.reshape(7, 5, 4)
    theirs = reference("gcn", weights)[1](torch.as_tensor(states))
    assert 0 < (theirs > 0).double().mean() < 1
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("layer", ["linear", "mlp", "gcn", "exact"])
def test_one_batch_of_runs_equals_separate_adam_runs(layer):
    random = np.random.default_rng(0)
    x, y = (torch.as_tensor(a[0]) for a in simulate(DiffusionConfig(steps=256, folds=2)))
    settings = torch.tensor([[[0.02, 5e-4], [0.05, 0]], [[0.01, 0.1], [0.02, 0]]]).double()
    start = torch.as_tensor(np.stack([initial_weights(layer, random) for _ in range(4)]))
    start = start.unflatten(0, (2, 2))
    orders = torch.as_tensor(random.integers(len(x), size=(3, 2, 70)))  # The last batch is short.
    pairs = Pairs(torch.as_tensor(features(layer, x.numpy())), y, layer in ("mlp", "gcn"))
    runs = Runs(pairs, start, *settings.unbind(-1))
    losses = [runs.epoch(order, 16) for order in orders]
    for run, setting in np.ndindex(2, 2):
        weights, forward = reference(layer, start[run, setting])
        rate, decay = settings[run, setting].tolist()
        adam = torch.optim.Adam([weights], rate, weight_decay=decay)
        for order, ours in zip(orders, losses, strict=True):
            total = 0
            for batch in order[run].split(16):
                adam.zero_grad()
                loss = torch.nn.functional.mse_loss(forward(x[batch]), y[batch])
                loss.backward()
                adam.step()
                total += loss.item() * len(batch) / 70
            assert ours[run, setting].item() == pytest.approx(total, rel=1e-9)
        torch.testing.assert_close(runs.weights[run, setting], weights.data, rtol=0, atol=1e-9)


@pytest.mark.parametrize("conserving", [False, True])
def test_the_exact_layer_learns_the_process(conserving):
    size = {"steps": 2048, "epochs": 16, "batch_size": 16, "replicates": 1}
    config = DiffusionConfig(**SMALL | size, models=["exact"], conserving=conserving)
    results = study.run_models(config)["results"].filter(model="exact_no_decay")
    assert results["weight_decay"].to_list() == [0] * 4
    assert (results["test_mse"] < results["no_change_mse"] / 1000).all()
    assert results["least_squares_mse"].max() < 1e-20


def test_a_run_does_not_depend_on_the_others():
    alone = study.run_models(DiffusionConfig(**SMALL | {"replicates": 1}, models=["gcn"]))
    among = study.run_models(DiffusionConfig(**SMALL))["results"].filter(model="gcn", replicate=0)
    np.testing.assert_allclose(alone["results"]["test_mse"], among["test_mse"], rtol=1e-4)


def test_neither_tuning_nor_training_sees_the_test_fold(monkeypatch):
    config = DiffusionConfig(**SMALL, models=["linear", "gcn"], tuning=True)
    before = study.run_models(config)
    states, successors = simulate(config)
    successors[0] += 5
    monkeypatch.setattr(study, "simulate", lambda config: (states, successors))
    after = study.run_models(config)
    assert after["tuning"].filter(fold=0).equals(before["tuning"].filter(fold=0))
    old, new = (tables["results"].filter(fold=0) for tables in (before, after))
    assert new["train_mse"].equals(old["train_mse"]) and (new["test_mse"] > 10).all()

    run = ["model", "fold", "replicate"]
    assert before["tuning"].group_by(run).len()["len"].to_list() == [4] * 16
    best = before["tuning"].filter(pl.col("validation_mse").rank("ordinal").over(run) == 1)
    chosen = [*run, "learning_rate", "weight_decay"]
    assert best.select(chosen).sort(run).equals(before["results"].select(chosen).sort(run))
