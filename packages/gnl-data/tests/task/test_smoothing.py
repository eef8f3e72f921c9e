import numpy as np
import pytest

from gnl_data.task.smoothing import memory, smooth_causally


def test_it_follows_the_textbook_recursion():
    x = np.random.default_rng(0).normal(size=50).cumsum()
    level, trend, expected = x[0], 0.0, [x[0]]
    for value in x[1:]:
        previous, level = level, 0.1 * value + 0.9 * (level + trend)
        trend = 0.05 * (level - previous) + 0.95 * trend
        expected.append(level)
    np.testing.assert_allclose(smooth_causally(x[:, None], 0.1, 0.05)[:, 0], expected)


def test_it_starts_at_the_first_reading_and_stands_still_through_a_gap():
    x = np.array([[np.nan, 0, 8, np.nan, np.nan, 8]]).T
    np.testing.assert_array_equal(smooth_causally(x, 0.5, 0.5)[:, 0], [np.nan, 0, 4, 4, 4, 7])


@pytest.mark.parametrize(("alpha", "beta"), [(0.1, 0.05), (0.3, 0), (1, 0.5), (1, 0)])
def test_rows_older_than_its_memory_do_not_count(alpha, beta):
    x = np.random.default_rng(1).normal(size=(900, 3)).cumsum(axis=0)
    recent = smooth_causally(x[-memory(alpha, beta) :], alpha, beta)
    np.testing.assert_allclose(recent[-1], smooth_causally(x, alpha, beta)[-1], atol=1e-6)
