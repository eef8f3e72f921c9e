import numpy as np
import pytest

from gnl_data import Covariate, DataError
from gnl_data.config.model import ModelConfig
from gnl_data.config.task import TaskConfig
from gnl_data.task.calendar import Calendar, Cycles
from gnl_data.task.defaults import default_terms, series_features
from gnl_data.task.features import FeatureSet, find_feature
from gnl_data.task.inputs import Inputs, random_outages
from gnl_data.task.preparation import prepare
from gnl_data.task.scaling import carry_forward
from gnl_data.task.task import Task
from gnl_data.task.usual import Slots, fit_profiles

NAN = np.nan


def test_the_scaler_sees_only_the_training_rows(panel_of):
    preparation, _ = prepare(panel_of([1, 3, 100]).window(0, 2), "identity", None, False)
    assert (preparation.scaler.centre, preparation.scaler.spread) == (2, 1)


def test_gaps_are_carried_forward_then_replaced_and_never_interpolated():
    values = np.array([[NAN, 5, NAN, NAN, NAN, 9]]).T
    filled, age = carry_forward(values, 3, -1)
    assert filled.ravel().tolist() == [-1, 5, 5, 5, -1, 9]
    assert age.ravel().tolist() == [3, 0, 1, 2, 3, 0]


def test_a_reading_is_carried_for_as_long_as_it_beats_the_mean(panel_of):
    noise = np.random.default_rng(0).normal(size=(4000, 5))
    forgetful, wandering = (
        prepare(panel_of(values), "identity", None, False)[0]
        for values in (noise, noise.cumsum(axis=0))
    )
    assert (forgetful.reverts, wandering.reverts) == (True, False)
    assert forgetful.carry < 48 < wandering.carry


def test_each_series_feature_is_what_its_name_says(panel_of, read):
    expected = {
        "current": 10,
        "lag_1": 10,
        "lag_3": 9,
        "mean_3": 7,
        "change_1": 8,
        "change_3": 6,
        "vs_mean_3": 5,
        "vs_max_2": 0,
        "vs_min_3": 8,
        "volatility_2": 7.5,
        "seasonal_gap_4": 9 - 10,
        "seasonal_change_4": 9 - 1,
        "input_age": 0,
    }
    found = read(panel_of([1, 4, 9, 2, 10, 77, 88]), list(expected), [4], horizon=2)
    assert {name: values.item() for name, values in found.items()} == pytest.approx(
        expected, abs=1e-4
    )


def test_counts_enter_as_log_rates(panel_of, read):
    panel = panel_of([0, 6, 30], exposure=Covariate(np.array([[1000.0]])))
    found = read(panel, ["current", "lag_3", "mean_2"], [2], transform="log_rate")
    expected = np.log(np.array([30.5, 0.5, 18.5]) / 1000)
    assert [values.item() for values in found.values()] == pytest.approx(expected, abs=1e-5)


def test_the_calendar_is_that_of_the_target_time(panel_of, read):
    panel = panel_of(np.arange(6), "2024-03-01 22:30", "30m")  # A Friday.
    found = read(panel, ["time_of_day", "day_of_week", "weekend", "season"], [0, 5], horizon=2)
    assert found["time_of_day"].ravel().tolist() == [23.5, 2]
    assert found["day_of_week"].ravel().tolist() == [4, 5]
    assert found["weekend"].ravel().tolist() == [0, 1]
    assert found["season"].ravel() == pytest.approx([60 + 23.5 / 24, 61 + 2 / 24])


def test_the_season_of_integer_time_follows_the_time_not_the_row(panel_of, read):
    found = read(panel_of(np.arange(5), start=50), ["season"], [0, 1, 2], period=52)
    assert found["season"].ravel().tolist() == [51, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_no_feature_reads_past_its_origin(panel_of, read, seed):
    rng = np.random.default_rng(seed)
    values, rain = rng.normal(size=(2, 200, 3))
    values[rng.random(values.shape) < 0.3] = NAN
    names = ["current", "lag_4", "mean_6", "vs_max_5", "volatility_3", "input_age", "rain"]
    names += ["seasonal_gap_24", "seasonal_change_24", "usual_gap", "usual_trend", "vs_usual_6"]
    origin, horizon = int(rng.integers(120, 190)), int(rng.integers(1, 40))

    def features():
        panel = panel_of(values, "2024-01-01 00:00", "1h", covariates={"rain": Covariate(rain)})
        return read(panel, names, [origin], horizon, train=100)

    before = features()
    values[origin + 1 :], rain[origin + 1 :] = 99, 99
    np.testing.assert_equal(features(), before)


def test_covariates_are_lagged_unless_known_ahead(panel_of, read):
    column = np.arange(10.0, 16.0)[:, None]
    covariates = {"past": Covariate(column[:4]), "ahead": Covariate(column, known_ahead=True)}
    panel = panel_of([1, 2, 3, 4], covariates=covariates)
    found = read(panel, ["past", "ahead"], [3], horizon=2)
    assert [found["past"].item(), found["ahead"].item()] == pytest.approx([13, 15])
    with pytest.raises(DataError, match=r"'ahead'.*no value for 7.*--future"):
        read(panel, ["ahead"], [3], horizon=3)


def test_a_column_named_like_a_feature_keeps_apart_from_it(panel_of, read):
    panel = panel_of([1, 2, 3], covariates={"current": Covariate(np.array([[7.0], [8.0], [9.0]]))})
    found = read(panel, ["current", "current_covariate"], [2])
    assert [values.item() for values in found.values()] == pytest.approx([3, 9])


def test_unknown_features_are_explained(panel_of):
    with pytest.raises(DataError, match="lag_1"):
        find_feature("lag1", panel_of([1, 2]), None)
    with pytest.raises(DataError, match="--period"):
        find_feature("season", panel_of([1, 2]), None)


@pytest.mark.parametrize(("step", "cycle"), [("1m", 1440), ("5m", 288), ("1h", 24), ("1d", 7)])
def test_a_training_row_s_profile_holds_nothing_of_its_own_cycle(panel_of, step, cycle):
    rows = 28 * cycle
    wave = 10 * np.sin(2 * np.pi * np.arange(rows) / cycle)[:, None].astype(np.float32)
    timeline = panel_of(wave, "2024-01-01 00:00", step).timeline
    slots = Slots.of(Calendar(timeline, None, rows), Cycles.of(timeline, None))
    table, before = fit_profiles(wave, slots)
    np.testing.assert_allclose(table[0, slots.of_row], wave, atol=1.5)
    own = slice(9 * cycle, 10 * cycle)
    wave[own] += 100 * np.resize([1, -1], (cycle, 1)) + 100 * wave[own]
    change = np.abs(fit_profiles(wave, slots)[1] - before)[0, slots.in_fold]
    assert change[own].max() < 0.1
    assert change.max() > 10


@pytest.mark.parametrize(
    ("start", "step", "rows"),
    [
        ("2024-01-01 00:00", "2m", 6000),
        ("2024-01-01 00:00", "1h", 2000),
        ("2020-01-01", "1d", 1500),
        ("2000-01-01", "1mo", 600),
    ],
)
def test_default_features_are_distinct_and_say_nothing_of_white_noise(panel_of, start, step, rows):
    panel = panel_of(np.random.default_rng(0).normal(size=(rows, 1)), start, step)
    task = Task.build(panel, None, TaskConfig())
    names = series_features(task, ModelConfig(), counts=False)[:-1]  # All but the input's age.
    preparation, left_out = prepare(task.training, "identity", None, True)
    inputs, origins = (
        Inputs(preparation, task.training, 1, None, left_out),
        task.origins("train", 1)[170:],
    )
    features = FeatureSet(names, panel, preparation).compute(inputs, origins, 1)[..., 0]
    assert np.linalg.eigvalsh(np.corrcoef(features)).min() > 1e-4
    design = np.c_[features.T, np.eye(7)[origins % 7]]
    y = panel.values[origins + 1, 0]
    assert np.var(y - design @ np.linalg.lstsq(design, y)[0]) > 0.8 * np.var(y)


def test_simulated_outages_strike_nodes_or_the_network_and_reach_past_the_carry():
    scattered, blackouts = random_outages((5000, 40), 48, np.random.default_rng(0))
    assert not scattered.all(axis=1).any()
    assert (blackouts.all(axis=1) == blackouts.any(axis=1)).all()
    for hidden in (scattered, blackouts):
        ages = carry_forward(np.where(hidden, NAN, 1.0), 24, 0)[1]
        assert set(np.unique(ages)) == set(range(25))


@pytest.mark.parametrize(
    ("start", "step", "rows", "present", "absent"),
    [
        (
            "2024-01-01 00:00",
            "1h",
            2000,
            {"time_of_day", "day_of_week", "seasonal_gap_168"},
            {"season"},
        ),
        ("2020-01-01", "1d", 1500, {"day_of_week", "season", "seasonal_gap_7"}, {"time_of_day"}),
        ("2015-01-05", "1w", 500, {"season", "seasonal_gap_52"}, {"day_of_week"}),
        ("2000-01-01", "1mo", 200, {"season", "seasonal_gap_12"}, {"day_of_week"}),
        (1, 1, 30, {"current", "change_1"}, {"season", "change_12"}),
    ],
)
def test_default_terms_follow_the_frequency(panel_of, start, step, rows, present, absent):
    task = Task.build(panel_of(np.arange(rows), start, step), None, TaskConfig())
    names = {term.name for term in default_terms(task, ModelConfig(), counts=False)}
    assert present <= names
    assert not absent & names


def test_the_plain_recipe_on_five_minute_data(panel_of):
    task = Task.build(panel_of(np.arange(9000), "2012-03-01 00:00", "5m"), None, TaskConfig())
    names = [term.name for term in default_terms(task, ModelConfig(recipe="plain"), counts=False)]
    lags = [f"change_{minutes // 5}" for minutes in (5, 10, 15, 30, 60)]
    assert names == ["current", *lags, "time_of_day", "day_of_week"]
