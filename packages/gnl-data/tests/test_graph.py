import numpy as np
import pytest

from gnl_data import DataError, Graph

GRAPH = Graph(("a", "b", "c"), [1, 0, 2, 0, 1], [0, 1, 2, 2, 2], [1.0, 3.0, 9.0, 0.0, 2.0])


def test_self_loops_and_zero_weights_are_no_edges():
    assert GRAPH.to_frame().rows() == [("a", "b", 3.0), ("b", "a", 1.0), ("b", "c", 2.0)]


def test_the_matrix_gives_what_each_node_receives():
    assert (GRAPH.matrix() @ np.array([10, 1, 100])).tolist() == [1, 30, 2]
    assert (GRAPH.reversed().matrix() != GRAPH.matrix().T).nnz == 0
    for matrix in (GRAPH.matrix(), GRAPH.matrix().toarray()):
        assert Graph.from_matrix(GRAPH.nodes, matrix).to_frame().equals(GRAPH.to_frame())


def test_select_goes_by_id():
    assert GRAPH.select(["new", "c", "b"]).to_frame().rows() == [("b", "c", 2.0)]


def test_undirected_takes_the_larger_weight():
    assert GRAPH.undirected().matrix().toarray().tolist() == [[0, 3, 0], [3, 0, 2], [0, 2, 0]]
    assert GRAPH.reciprocity() == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (([0, 0], [1, 1], [1, 2]), "listed twice"),
        (([0], [1], [-1]), "'a' -> 'b' has weight -1"),
        (([0], [2], [1]), "outside"),
    ],
)
def test_bad_edges_are_refused(edges, message):
    with pytest.raises(DataError, match=message):
        Graph(("a", "b"), *edges)
