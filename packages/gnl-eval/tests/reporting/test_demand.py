import pytest

from gnl_eval.gate.evidence import Contrast, Difference
from gnl_eval.report.studies.demand import _lead, _Roles

INPUTS = {"a": (False, None), "b": (True, None), "c": (True, "gat")}


@pytest.mark.parametrize(
    ("gains", "lead"),
    [
        ("", "No: messages and GAT embeddings bring no clear gain."),
        ("ba ca", "Partly: messages help, but GAT embeddings do not."),
        ("ba cb ca", "Yes: messages and GAT embeddings help."),
        ("cb", "No: GAT embeddings improve on messages, but nothing clearly beats"),
        ("ca", "Only together"),
    ],
)
def test_the_answer_follows_the_settings_and_the_intervals(gains, lead):
    arms = {
        arm: {"model": {"name": "lightgbm", "trees": {"messages": messages, "embedding": encoder}}}
        for arm, (messages, encoder) in INPUTS.items()
    }
    contrasts = {
        tuple(pair): Contrast(
            [0], {"mae": Difference((1,), (2,), (-2, -0.5 if pair in gains else 0.5))}, {}
        )
        for pair in ("ba", "cb", "ca")
    }
    assert _lead(_Roles.of(arms), contrasts, "a").startswith(lead)


def test_a_test_part_without_an_interval_is_no_answer():
    contrast = Contrast([0], {"mae": Difference((1,), (2,))}, {})
    roles = _Roles(["a", "b"], {("b", "a"): "Messages"}, None, None)
    assert _lead(roles, {("b", "a"): contrast}, "a").startswith("There is no answer")
