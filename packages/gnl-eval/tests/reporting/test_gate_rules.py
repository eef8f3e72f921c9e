import pytest

from gnl_eval.gate.evidence import Contrast, Difference
from gnl_eval.gate.rules import Thresholds, assess, decide

LIMITS = Thresholds("graph", "local")


def moved(by, interval=None, seeds=5):
    """A score of 2 that moves by `by`: one amount for all seeds, or one for each."""
    changes = by if isinstance(by, list) else [by] * seeds
    mean = sum(changes) / len(changes)
    return Difference(
        tuple(2 + c for c in changes), (2.0,) * len(changes), interval or (mean, mean)
    )


def outcome(seeds=5, **scores):
    names = ("nll", "crps", "mae", "rmse", "coverage_error", "pit_ks")
    scores = dict.fromkeys(names, moved(0, seeds=seeds)) | scores
    return decide(assess(Contrast(list(range(seeds)), scores, {}), LIMITS), seeds, LIMITS)


@pytest.mark.parametrize(
    ("scores", "verdict", "reason"),
    [
        ({}, "fail", "no meaningful gain"),
        ({"nll": moved(-0.0099), "crps": moved(-0.0199)}, "fail", "short of -1%"),
        ({"nll": moved(0.5), "mae": moved(0.5)}, "fail", "clearly worse"),
        ({"nll": moved(-0.01)}, "inconclusive", "short of -0.02"),
        ({"crps": moved(-0.02)}, "inconclusive", "short of -2%"),
        ({"nll": moved(-0.0199), "crps": moved(-0.0399)}, "inconclusive", "not clear"),
        ({"nll": moved(-0.02)}, "pass", "NLL changes by -0.0200: a clear gain"),
        ({"crps": moved(-0.04)}, "pass", "CRPS changes by -2.00%: a clear gain"),
        ({"nll": moved([-0.1, -0.1, -0.1, -0.1, 0.1])}, "pass", "4 of 5 seeds"),
        ({"nll": moved([-0.2, -0.2, -0.2, 0.0, 0.1])}, "inconclusive", "only 3 of 5 seeds"),
        ({"nll": moved(-0.1, (-0.2, 0.0))}, "inconclusive", "does not exclude zero"),
        ({"nll": moved(-0.1), "crps": moved(0.04)}, "inconclusive", "clearly worse"),
        ({"crps": moved(-0.1), "nll": moved(0.02)}, "inconclusive", "clearly worse"),
        ({"nll": moved(-0.1), "crps": moved(0.039)}, "pass", "no meaningful gain"),
        ({"nll": moved(-0.1), "crps": moved(0.1, (-0.1, 0.3))}, "pass", "no meaningful gain"),
        ({"nll": moved(-0.1), "mae": moved(0.04)}, "inconclusive", "degradation: MAE +2.00%"),
        ({"nll": moved(-0.1), "rmse": moved(0.04)}, "inconclusive", "degradation: RMSE"),
        ({"nll": moved(-0.1), "pit_ks": moved(0.02)}, "inconclusive", "degradation: PIT KS"),
        ({"nll": moved(-0.1), "coverage_error": moved(0.02)}, "inconclusive", "90% coverage"),
        ({"nll": moved(-0.1), "mae": moved(0.039), "pit_ks": moved(0.019)}, "pass", "Neither"),
    ],
)
def test_each_rule_at_its_threshold(scores, verdict, reason):
    found, reasons = outcome(**scores)
    assert found == verdict
    assert reason in " ".join(reasons)


def test_too_few_seeds_comes_before_every_other_rule():
    assert outcome(seeds=3)[0] == "inconclusive"
    assert outcome(seeds=3, nll=moved(-1, seeds=3))[0] == "inconclusive"
    assert outcome(seeds=4, nll=moved(-1, seeds=4))[0] == "pass"
