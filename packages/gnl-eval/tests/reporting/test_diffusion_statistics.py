import numpy as np
import pytest

from gnl_eval.report.diffusion.statistics import fold_difference, variance_parts


def test_the_interval_is_the_corrected_t_interval_of_fold_means():
    candidate = np.array([[0.0, 2], [2, 2], [3, 3], [7, 5]])  # Means 1, 2, 3, 6: variance 14 / 3.
    found = fold_difference(candidate, np.ones((4, 2)))
    half = 3.182446 * np.sqrt((1 / 4 + 1 / 3) * 14 / 3)
    assert found.interval == pytest.approx((2 - half, 2 + half))
    assert (found.wins, found.sign) == (1, 0)
    assert found.p == pytest.approx(0.3122, abs=1e-3)


def test_copies_of_a_replicate_add_no_evidence():
    errors = np.random.default_rng(0).normal(size=(8, 1))
    once, often = (fold_difference(e, 0 * e) for e in (errors, np.tile(errors, 50)))
    assert often.interval == pytest.approx(once.interval)


def test_few_folds_and_equal_models_decide_nothing():
    assert fold_difference(np.zeros((3, 2)), np.ones((3, 2))).interval is None
    assert fold_difference(np.ones((8, 2)), np.ones((8, 2))).sign == 0


def test_variance_parts_are_recovered():
    random = np.random.default_rng(0)
    errors = random.normal(0, 1, (20_000, 1)) + random.normal(0, 2, (20_000, 4))
    assert variance_parts(errors) == pytest.approx((1, 4), rel=0.05)
