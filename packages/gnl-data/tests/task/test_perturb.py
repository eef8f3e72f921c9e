"""Each kind of damage does what its level says, and no more."""

import numpy as np
import pytest
from pydantic import ValidationError

from gnl_data.config.perturbation import Perturbation
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.task.perturb import perturb

KINDS = ("drop", "add", "rewire", "noise", "shuffle")


def graph_of(matrix):
    return Graph.from_matrix([f"n{j}" for j in range(len(matrix))], matrix)


def damaged(matrix, kind, level, seed=0):
    how = Perturbation(kind=kind, level=level)
    return perturb(graph_of(matrix), how, seed).matrix().toarray()


@pytest.fixture(params=["directed", "symmetric"])
def matrix(request):
    random = np.random.default_rng(0)
    weights = (random.random((80, 80)) < 0.06) * random.uniform(0.1, 1, (80, 80))
    if request.param == "symmetric":
        weights = np.triu(weights) + np.triu(weights).T
    np.fill_diagonal(weights, 0)
    return weights


def kept(before, after):
    return ((before > 0) & (after > 0)).sum() / (before > 0).sum()


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_fixes_the_damage_and_symmetry_stays(matrix, kind):
    first, again, other = (damaged(matrix, kind, 0.5, seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert (first == first.T).all() == (matrix == matrix.T).all()


def test_a_higher_level_drops_the_same_edges_and_more(matrix):
    light, heavy = damaged(matrix, "drop", 0.25), damaged(matrix, "drop", 0.75)
    assert [kept(matrix, light), kept(matrix, heavy)] == pytest.approx([0.75, 0.25], abs=0.01)
    assert (heavy[heavy > 0] == light[heavy > 0]).all()
    assert (light[light > 0] == matrix[light > 0]).all()
    assert not damaged(matrix, "drop", 1).any()


def test_adding_leaves_the_old_edges_alone(matrix):
    after = damaged(matrix, "add", 2)
    assert (after[matrix > 0] == matrix[matrix > 0]).all()
    assert (after > 0).sum() == 3 * (matrix > 0).sum()
    assert set(after.ravel()) == set(matrix.ravel())


def test_rewiring_moves_that_share_of_the_edges(matrix):
    after = damaged(matrix, "rewire", 0.4)
    assert kept(matrix, after) == pytest.approx(0.6, abs=0.01)
    assert sorted(after.ravel()) == sorted(matrix.ravel())


def test_noise_has_that_spread_in_logs(matrix):
    after = damaged(matrix, "noise", 1.5)
    assert ((after > 0) == (matrix > 0)).all()
    assert np.log(after[matrix > 0] / matrix[matrix > 0]).std() == pytest.approx(1.5, rel=0.12)


@pytest.mark.parametrize("level", [0.5, 1])
def test_a_shuffle_keeps_every_degree(matrix, level):
    after = damaged(matrix, "shuffle", level)
    for axis in (0, 1):
        assert ((after > 0).sum(axis) == (matrix > 0).sum(axis)).all()
    assert sorted(after.ravel()) == sorted(matrix.ravel())
    assert kept(matrix, after) == pytest.approx(1.05 - level, abs=0.06)


def test_a_complete_graph_has_only_its_weights_shuffled():
    full = np.arange(1.0, 37).reshape(6, 6) * (1 - np.eye(6))
    assert (damaged(full, "add", 1) == full).all()
    assert (damaged(full, "rewire", 1) == full).all()
    assert (damaged(full, "shuffle", 1) != full).sum() > 20


@pytest.mark.parametrize("kind", KINDS)
def test_a_graph_without_edges_stays_so(kind):
    assert not damaged(np.zeros((3, 3)), kind, 1).any()


def test_impossible_damage_is_refused():
    with pytest.raises(DataError, match="--graph"):
        perturb(None, Perturbation(kind="shuffle"), 0)
    with pytest.raises(ValidationError, match="at most 1"):
        Perturbation(kind="drop", level=50)
