"""What the structure study says of its placebo."""

from types import SimpleNamespace

import polars as pl
import pytest

from gnl_eval.gate.evidence import Contrast, Difference
from gnl_eval.report.studies.structure import _cautions, _verdict


def run_with(moved):
    """A run on twenty edges, of which so many have another source."""
    sources = [f"{'other' if edge < moved else 'real'} {edge}" for edge in range(20)]
    edges = pl.DataFrame({"source": sources, "target": "a", "kind": "given"})
    return SimpleNamespace(table=lambda name: edges)


@pytest.mark.parametrize(
    ("level", "moved", "dense"), [(1, 19, False), (1, 5, True), (0.25, 5, False)]
)
def test_a_graph_is_called_dense_only_if_the_chosen_edges_could_not_move(level, moved, dense):
    (caution,) = _cautions(run_with(0), run_with(moved), level)
    assert f"{1 - moved / 20:.0%} of the real edges" in caution
    assert ("too dense" in caution) == dense


def test_a_test_part_without_an_interval_does_not_deny_a_graph_effect():
    gain = Contrast([0], {"mae": Difference((1,), (2,))}, {})
    assert _verdict(gain, gain, gain)[0].startswith("There is no answer")
