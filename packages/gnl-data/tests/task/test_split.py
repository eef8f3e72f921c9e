import numpy as np
import pytest

from gnl_data import DataError, Timeline
from gnl_data.config.task import TaskConfig
from gnl_data.task.split import split_timeline
from gnl_data.task.task import Task, cell_keys

DAYS = Timeline.regular("2024-01-01", "1d", 100)


def test_the_default_is_70_10_20():
    split = split_timeline(DAYS, TaskConfig())
    assert (split.train, split.validation, split.test) == (range(70), range(70, 80), range(80, 100))


def test_boundaries_are_inclusive_target_times():
    config = TaskConfig(val_start="2024-02-01", test_start="2024-03-01", test_end="2024-03-10")
    split = split_timeline(DAYS, config)
    assert (split.validation, split.test) == (range(31, 60), range(60, 70))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"test_start": "2030-01-01"}, "outside the series"),
        ({"val_start": "2024-03-01", "test_start": "2024-02-01"}, "validation part is empty"),
        ({"test_start": "2024-03-01", "test_end": "2024-02-25"}, "test part is empty"),
        ({"val_start": "2024-01-03"}, "training part has 2 rows"),
        ({"val_start": 17}, "--val-start"),
    ],
)
def test_impossible_boundaries_are_named(fields, words):
    with pytest.raises(DataError, match=words):
        split_timeline(DAYS, TaskConfig(**fields))


def test_boundaries_written_for_another_series_give_way():
    config = TaskConfig(val_start="2012-05-23", test_start="2012-06-04", strict_split=False)
    assert split_timeline(DAYS, config) == split_timeline(DAYS, TaskConfig())


def test_they_give_way_too_where_they_fit_by_chance_and_leave_a_sliver():
    last = DAYS.length - 1
    sliver, fair = (
        TaskConfig(test_start=DAYS.label(row), strict_split=False) for row in (last, last // 2)
    )
    assert split_timeline(DAYS, sliver) == split_timeline(DAYS, TaskConfig())
    assert split_timeline(DAYS, fair).test.start == last // 2


def test_a_cell_belongs_to_the_part_of_its_target(panel_of):
    task = Task.build(panel_of(np.arange(1000)), None, TaskConfig(horizon="1,3"))
    for horizon in (1, 3):
        for part, first, last in (("validation", 700, 799), ("test", 800, 999)):
            targets = task.origins(part, horizon) + horizon
            assert (targets[0], targets[-1], len(targets)) == (first, last, last - first + 1)
        assert task.origins("train", horizon)[-1] + horizon == 699


def test_a_long_horizon_is_scored_only_from_the_end_of_the_fitted_data(panel_of):
    task = Task.build(panel_of(np.arange(100)), None, TaskConfig(horizon="1-6"))
    assert [task.origins("test", h)[0] for h in (1, 6)] == [79, 79]
    assert task.origins("test", 6)[-1] + 6 == 99


def test_a_part_without_readings_is_refused(panel_of):
    values = np.r_[np.arange(80.0), np.full(20, np.nan)]
    with pytest.raises(DataError, match=r"test part.*no reading"):
        Task.build(panel_of(values), None, TaskConfig())


def test_missing_rates_are_reported_by_part(panel_of):
    values = np.arange(100.0)
    values[[0, 70, 71]] = np.nan
    parts = Task.build(panel_of(values), None, TaskConfig()).describe()
    assert [parts[p]["missing_rate"] for p in parts] == pytest.approx([1 / 70, 0.2, 0])


def test_keys_carry_the_target_and_the_age_of_the_input(panel_of):
    panel = panel_of([[1, np.nan], [np.nan, np.nan], [np.nan, 7]])
    assert cell_keys(panel, np.array([1, 2]), 1).rows() == [
        (3, "n0", 1, None, 1),
        (3, "n1", 1, 7.0, None),
        (4, "n0", 1, None, 2),
        (4, "n1", 1, None, 0),
    ]


@pytest.mark.parametrize(
    ("given", "steps"), [(3, (3,)), ("12, 3,6", (3, 6, 12)), ("1-3,5", (1, 2, 3, 5)), ([2], (2,))]
)
def test_horizons_are_spelled_in_several_ways(given, steps):
    assert TaskConfig(horizon=given).horizon == steps


@pytest.mark.parametrize("given", ["soon", "3-1", -1, "1-99999999", [], 1.5])
def test_other_horizons_are_refused(given):
    with pytest.raises(ValueError, match="horizon"):
        TaskConfig(horizon=given)
