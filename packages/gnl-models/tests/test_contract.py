"""What every model must do."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

from gnl_eval.scoring import score
from gnl_models.errors import ModelError
from gnl_models.registry import MODELS
from gnl_models.saving import Saved, from_files, to_files

QUICK = {"horizon": "1,3", "steps": 40, "members": 2, "stream": {"long_range": 2}}
TEST_START = 921


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def traffic(traffic):
    """In whole numbers, so that the models for counts can take it too."""
    return replace(traffic, panel=replace(traffic.panel, values=traffic.panel.values.round()))


@pytest.fixture(scope="module")
def fitted(name, fit, traffic):
    return fit(traffic.panel, traffic.graph, name=name, **QUICK)


def test_every_test_cell_is_forecast_once(fitted, traffic):
    table, values = fitted.test.table, traffic.panel.values[TEST_START:]
    assert table.select("time", "node", "horizon").n_unique() == len(table) == 2 * values.size
    np.testing.assert_array_equal(table.filter(horizon=3)["y"].to_numpy(), values.ravel())
    assert score(fitted.test)["n"] == 2 * (~np.isnan(values)).sum()
    assert np.isfinite(table.select("mean", "median").to_numpy()).all()


def test_later_values_change_no_earlier_forecast(name, fitted, fit, traffic):
    cut, values = TEST_START + 50, traffic.panel.values.copy()
    values[cut + 1 :] = np.random.default_rng(0).integers(200, 900, values[cut + 1 :].shape)
    changed = fit(replace(traffic.panel, values=values), traffic.graph, name=name, **QUICK)
    last = traffic.panel.timeline.at([cut])[0]
    early = pl.col("time") - pl.duration(minutes=5 * pl.col("horizon")) <= last
    before, after = (each.test.table.drop("y") for each in (fitted, changed))
    assert_frame_equal(before.filter(early), after.filter(early), check_exact=True)
    assert_frame_equal(fitted.validation.table, changed.validation.table, check_exact=True)
    assert name.startswith("seasonal_") or not before.equals(after)


def test_a_saved_model_forecasts_the_same(name, fitted, traffic):
    files = to_files(Saved(name, fitted.model, traffic.panel.window(0, 2), {}))
    assert sorted(files) == ["model.json", "model.safetensors"]
    origins = {1: np.arange(900, 950), 3: np.array([1151])}
    ours, loaded = (
        m.forecast(traffic.panel, origins) for m in (fitted.model, from_files(files).model)
    )
    assert_frame_equal(ours.table, loaded.table, check_exact=True)


def test_a_forecast_does_not_depend_on_its_batch_or_on_older_rows(fitted, traffic):
    model, origin = fitted.model, 1000
    batch = model.forecast(traffic.panel, {3: np.arange(origin, origin + 100)}).table.head(6)
    recent = traffic.panel.window(origin + 1 - model.history_rows, origin + 1)
    alone = model.forecast(recent, {3: np.array([model.history_rows - 1])}).table
    assert_frame_equal(batch.drop("y"), alone.drop("y"), rel_tol=1e-5)


def test_a_seed_fixes_the_fit_and_leaves_global_state_alone(fit, traffic, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    settings = {**QUICK, "batch": 400}  # Large enough for the members to train side by side.
    first, again, other = (fit(traffic.panel, traffic.graph, seed=s, **settings) for s in (1, 1, 2))
    assert_frame_equal(first.test.table, again.test.table, check_exact=True)
    assert not first.test.table.equals(other.test.table)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == 2


def test_naive_forecasts_repeat_the_right_reading(fit, panel_of):
    values = np.arange(100.0)
    values[88] = np.nan
    last = fit(panel_of(values), name="last_value", horizon=2).test.table
    assert last.filter(pl.col("time").is_in([90, 91, 92]))["mean"].to_list() == [87, 87, 89]
    seasonal = fit(panel_of(np.arange(1000)), name="seasonal_naive", period=7, horizon="2,7,9").test
    errors = seasonal.table.group_by("horizon").agg((pl.col("y") - pl.col("mean")).unique())
    assert dict(errors.rows()) == {2: [7], 7: [7], 9: [14]}


@pytest.mark.parametrize("damage", ["model.json", "model.safetensors"])
def test_damaged_files_are_refused(fit, panel_of, damage):
    panel = panel_of(np.arange(100))
    files = to_files(Saved("last_value", fit(panel, name="last_value").model, panel, {}))
    files[damage] = files[damage][:-9]
    with pytest.raises(ModelError, match="damaged"):
        from_files(files)
