"""The formulas, against three needs and three responses worked out by hand."""

import math

import numpy as np
import polars as pl
import pytest

from gnl_eval.errors import EvalError
from gnl_eval.priorities import indices
from gnl_eval.priorities.ranking import Choices, Network, rank

STEPS = pl.DataFrame({"horizon": [1, 2], "time": [11, 12]})
# Scaled levels in two months. Need a has mentions and patients, whose mean is 0.9, then 0.7.
#                   a_NoM a_NoP b    c    x    y    z
LEVELS = np.array([[1.0, 0.8, 0.5, 0.0, 0.1, 0.8, 0.3], [1.0, 0.4, 0.5, 0.0, 0.3, 0.8, 0.3]])
# Centred, a and b have the product 1 and the squared length 2, so r = 1/2; c opposes both.
HISTORY = np.zeros((3, 7))
HISTORY[:, [0, 2, 3]] = [[0.1, 0.1, 0.3], [0.2, 0.3, 0.2], [0.3, 0.2, 0.1]]
LINKS = [(0, 0, 1), (0, 1, 2), (1, 0, 2), (1, 2, 1), (2, 1, 1)]


def ranking(links=LINKS, draws=None, **choices):
    schema = dict.fromkeys(("need", "response", "link_rank"), pl.Int64)
    network = Network(
        {"a": (0, 1), "b": (2,), "c": (3,)},
        {"x": (4,), "y": (5,), "z": (6,)},
        pl.DataFrame(links, schema, orient="row"),
        8,
        np.log1p,
    )
    return rank(network, STEPS, np.expm1(LEVELS), np.expm1(HISTORY), draws, Choices(**choices))


def test_three_by_three():
    # B = (1, 1/2, 0). S has the rows (2/3, 1/3, 0), (1/3, 2/3, 0), (0, 0, 1): SB = (5/6, 2/3, 0).
    # A has the columns x (1, 7/8, 0), y (7/8, 0, 1) and z (0, 1, 0).
    direct = {"x": 1 + 7 / 16, "y": 7 / 8, "z": 1 / 2}
    spillover = {"x": 5 / 6 + 7 / 12, "y": 35 / 48, "z": 2 / 3}
    v = {"x": 1, "y": (35 / 48 - 2 / 3) / (3 / 4), "z": 0}
    brgi = {"ax": (0.8 + 0.4) / 2, "bx": (0.4 + 0.2) / 2, "bz": 0.2, "ay": (0.1 + 0) / 2, "cy": 0}
    found = ranking()
    assert [row["need"] + row["response"] for row in found.pairs.to_dicts()] == list(brgi)
    for row, (pair, gap) in zip(found.pairs.to_dicts(), brgi.items(), strict=True):
        p = pair[1]
        expected = {
            "brgi": gap,
            "b": gap / 0.6,
            "direct_value": direct[p],
            "spillover_value": spillover[p],
            "v": v[p],
            "adjusted_brgi": gap * (1 + v[p] / 2),
            "priority": gap / 0.6 * (1 + v[p] / 2),
        }
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-12)
        assert row["brgi_lower"] is None and row["top_probability"] is None
    assert found.pairs["decision"].to_list() == ["strategic priority"] * 2 + ["watch"] * 3
    assert found.needs["reachable_burden"].to_list() == pytest.approx([5 / 6, 2 / 3, 0])
    assert found.responses["response", "links"].rows() == [("x", 2), ("y", 2), ("z", 1)]
    assert found.peers["need", "peer"].rows() == [("a", "b"), ("b", "a")]
    assert found.peers["weight"].to_list() == pytest.approx([1 / 3, 1 / 3])
    months = found.gaps.filter(need="a", response="y")
    assert months["time"].to_list() == [11, 12]
    assert months["gap"].to_list() == pytest.approx([0.1, -0.1])


def test_gamma_and_quantile():
    pairs = ranking(gamma=2, quantile=0.9).pairs
    assert pairs["priority"][:2].to_list() == pytest.approx([3, 1.5])
    assert pairs["decision"][:2].to_list() == ["strategic priority", "platform opportunity"]


def test_draws_give_intervals_and_probabilities():
    # In 30 of 100 draws x meets every need, and the lead passes to the pair of b and z.
    levels = np.tile(LEVELS, (100, 1, 1))
    levels[:30, :, 4] = 1
    pairs = ranking(draws=np.expm1(levels), top_k=1).pairs
    assert pairs["top_probability"].to_list() == pytest.approx([0.7, 0, 0.3, 0, 0])
    assert pairs["brgi_lower", "brgi_upper"].row(0) == pytest.approx((0, 0.6))


def test_no_links_leave_the_needs_and_responses():
    found = ranking([], draws=np.ones((4, 2, 7)))
    assert (len(found.pairs), len(found.gaps), len(found.needs)) == (0, 0, 3)


def test_equal_values_set_nothing_apart():
    assert indices.min_max(np.array([0.3, 0.1 + 0.2, 0.3])).tolist() == [0, 0, 0]
    assert indices.decisions(np.zeros(3), np.zeros(3), 0.75) == ["watch"] * 3


def test_ties_stay_together_and_the_lowest_is_never_high():
    b, v = np.array([0, 0, 0, 0, 0, 1.0]), np.array([0, 0.2, 1, 1, 1, 0.5])
    assert indices.decisions(b, v, 0.75) == (
        ["watch"] * 2 + ["platform opportunity"] * 3 + ["targeted priority"]
    )
    assert indices.top_probability(np.array([[3.0, 1, 1, 0]]), 2).tolist() == [1, 0.5, 0.5, 0]


def test_similarity_uses_the_rows_that_both_have():
    values = np.random.default_rng(0).normal(size=(40, 4)) + np.arange(40)[:, None] / 10
    values[:15, 0], values[:, 2], values[:, 3] = math.nan, 0.7, math.nan
    expected = np.eye(4)
    expected[0, 1] = expected[1, 0] = np.corrcoef(values[15:, :2].T)[0, 1]
    assert indices.similarity(values) == pytest.approx(expected)


@pytest.mark.parametrize(
    "bad", [{"gamma": -1}, {"gamma": math.nan}, {"top_k": 0}, {"quantile": 75}]
)
def test_bad_choices(bad):
    with pytest.raises(EvalError, match="Give"):
        Choices(**bad)
