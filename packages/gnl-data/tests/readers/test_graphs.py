import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gnl_data import DataConfig, DataError, load_dataset

BA = "t,b,a\n1,1,10\n2,0,10\n"
ABC = "date,a,b,c\n2024-01-01,1,1,1\n2024-01-02,1,1,1\n2024-01-03,1,1,1\n"
FLOWS = "date,source,target,flow\n2024-01-01,a,b,1\n2024-01-02,a,b,2\n"
FLOWS += "2024-01-03,a,b,4\n2024-01-03,b,c,8\n"


def edges(dataset):
    return sorted(dataset.graph.to_frame().rows())


def dcrnn(ids, matrix, protocol=2):
    return pickle.dumps([ids, {node: at for at, node in enumerate(ids)}, matrix], protocol)


@pytest.mark.parametrize(
    "graph",
    [
        "source,target\na,b\n",
        "To , From\nb,a\n",
        "a,b\n",
        "left,right\na,b\n",
        "# From NetworkX\na b\nb b\n",
        "source,target\na,b\n\nSource: the road office, 2024\n",
        ",source,target,weight\n0,a,b,1\n1,a,a,5\n2,b,a,0\n3,a,b,1\n",
        "Source:,the road office\nsource,target\na,b\n",
        "source,target,remark\na,b,checked\n",
        ",a,b\na,0,1\nb,0,0\n",
        "id;B;A\na;1;1\nb;;0\n",
    ],
)
def test_b_receives_what_a_sends_however_the_graph_is_written(load, graph):
    dataset = load(BA, graph=graph)
    assert dataset.graph.nodes == dataset.panel.nodes == ("b", "a")
    assert (dataset.graph.matrix() @ dataset.panel.values[1]).tolist() == [10, 0]


def test_ids_match_as_text_across_types():
    series = pd.DataFrame({"t": [1, 2], 2: [1, 1], 1: [1, 1]})
    graphs = (
        pl.DataFrame({"source": [1], "target": [2.0]}),
        pd.DataFrame({"source": pd.Categorical(["1"]), "target": [2]}),
        pd.DataFrame([[0, 1], [0, 0]], index=[1, 2], columns=[1, 2]),
    )
    for graph in graphs:
        assert edges(load_dataset(DataConfig(), {"series": series, "graph": graph})) == [
            ("1", "2", 1)
        ]


@pytest.mark.parametrize("nodes", [None, "node\n03401\n7\n"])
def test_a_lost_leading_zero_is_named(load, nodes):
    with pytest.raises(DataError, match=r"compared as text, so '0?3401' is not '0?3401'"):
        load("t,03401,7\n1,1,1\n2,1,1\n", graph="source,target\n3401,7\n", nodes=nodes)


def test_islands_need_the_node_table_and_spare_graph_nodes_a_note(load):
    graph = "source,target\na,b\nb,z\n"
    with pytest.raises(DataError, match="the series 'c' is not in"):
        load(ABC, graph=graph)
    dataset = load(ABC, graph=graph, nodes="node\nc\n", undirected=True)
    assert edges(dataset) == [("a", "b", 1), ("b", "a", 1)]
    assert "no series: 'z'" in dataset.notes[0]
    empty = load(ABC, graph="source,target\n", nodes="node\na\nb\nc\n")
    assert (edges(empty), empty.notes) == ([], ("The graph has no edge between two series.",))


def test_distances_become_a_gaussian_kernel(load):
    listed = "a,a,0\na,b,1\nb,c,2\nc,a,9\n"
    near, far = np.exp(-((np.array([1, 2]) / np.std([0, 1, 2, 9])) ** 2))
    expected = [("a", "b", pytest.approx(near)), ("b", "c", pytest.approx(far))]
    assert edges(load(ABC, graph="from,to,distance\n" + listed)) == expected
    assert edges(load(ABC, graph=listed, graph_kind="distances")) == expected
    wider = load(ABC, graph="from,to,distance\nz,a,500\n" + listed, nodes="node\na\nb\nc\n")
    assert edges(wider) == expected


def test_the_weight_column_can_be_chosen_or_left_out(load):
    graph = "source,target,cars,vans\na,b,3,4\n"
    assert edges(load(BA, graph=graph, weight_column="vans")) == [("a", "b", 4)]
    assert edges(load(BA, graph=graph, graph_kind="unweighted")) == [("a", "b", 1)]


def test_dated_edges_are_summed_over_training_only(load):
    assert edges(load(ABC, graph=FLOWS)) == [("a", "b", 7), ("b", "c", 8)]
    assert edges(load(ABC, graph=FLOWS, until=lambda timeline: timeline.length - 1)) == [
        ("a", "b", 3)
    ]


def test_a_day_of_flows_is_not_known_at_its_noon(load):
    hours = "time,a,b,c\n2024-01-02 10:00,1,1,1\n2024-01-02 11:00,1,1,1\n2024-01-02 12:00,1,1,1\n"
    assert edges(load(hours, graph=FLOWS, until=lambda _: 2)) == [("a", "b", 1)]


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("from,to,cost\na,b,3\n", {}, "column 'cost': what do these values mean"),
        ("from,to,cost\na,b,3\n", {"weight_column": "cost"}, "--graph-kind"),
        ("a,b,3\nb,c,4\n", {}, "--graph-kind"),
        (",a,b,c\na,0,5,9\nb,5,0,4\nc,9,4,0\n", {}, "may hold distances"),
        ("source,target,cars,vans\na,b,3,4\n", {}, "--weight-column"),
        ("source,target,weight\na,b,1\na,b,2\n", {}, "line 3: the edge 'a' -> 'b' .* line 2"),
        ("source,target,weight\na,b,-1\n", {}, "line 2, column 'weight': the value is -1"),
        ("source,target,weight\na,b,\n", {}, "the value is missing"),
        ("source,target\na,\n", {}, "the id is empty"),
        ("target,weight\na,1\n", {}, "expected the columns source and target"),
        ("0,1,0,0\n1,0,0,0\n0,0,0,1\n0,0,1,0\n", {}, "square matrix"),
        ("from,to,distance\na,b,100\nb,c,101\n", {}, "too alike"),
        ("source,target\nx,y\n", {"nodes": "node\na\nb\nc\n"}, "'x', 'y' are not in the series"),
        (FLOWS, {"until": lambda _: 0}, "no edge is dated before 2024-01-01"),
    ],
)
def test_a_graph_is_never_guessed_at(load, graph, options, message):
    with pytest.raises(DataError, match=message):
        load(ABC, graph=graph, **options)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("ids", [["a", "b"], np.array(["a", "b"])])
def test_pickles_of_every_protocol(load, write, ids, protocol):
    matrix = np.asfortranarray([[1, 0.5], [0, 1]], dtype=">f4")
    assert edges(load(BA, graph=write("g.pkl", dcrnn(ids, matrix, protocol)))) == [("a", "b", 0.5)]


def test_a_pickle_runs_no_code(load, write, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(DataError, match="only NumPy arrays are admitted"):
        load(BA, graph=write("g.pkl", dcrnn(["a", "b"], Touch())))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dcrnn(["a", "b"], np.eye(2, dtype=object)), "array of objects"),
        (dcrnn(["a", "b"], np.eye(3)), "2 ids but a matrix of shape"),
        (dcrnn(["a", "b"], np.eye(2))[:-20], "damaged"),
        (dcrnn(["a", "b"], np.eye(2), 0).replace(b"\n", b"\r\n"), "CRLF"),
        (pickle.dumps([["a", "b"], {"a": 1, "b": 0}, np.eye(2)]), "disagree"),
        (b"\x80\x02Nr\xff\xff\xff\x7f.", "damaged"),  # A memo of two thousand million places.
        (b"\x80\x05\x96" + (2**36).to_bytes(8, "little") + b".", "damaged"),
        (b"\x80\x02})" + b"\x85" * 200_000 + b"Ns.", "nested tuples"),
        (b"\x80\x02})" + b"2\x86" * 80 + b"Ns.", "nested tuples"),
        (dcrnn(["a" * 2000, "b"], np.eye(2)), "short text"),
    ],
    ids=range(10),
)
def test_other_pickles_are_refused(load, write, content, message):
    with pytest.raises(DataError, match=message):
        load(BA, graph=write("g.pkl", content))
