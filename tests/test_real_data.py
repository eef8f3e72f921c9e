"""Published check values and accuracy on real data."""

import numpy as np
import pytest

import gnl
from gnl.loading import load_task
from gnl.settings import resolve_run
from gnl_data.task.task import cell_keys
from gnl_eval import Forecast, score

pytestmark = pytest.mark.usefixtures("real_data")


def test_loader_split_and_mask_give_the_published_values():
    run = gnl.fit(config="tracer_bullet", model="last_value")
    assert run.metrics["n"] == 1_246_273
    assert (run.metrics["mae"], run.metrics["rmse"]) == pytest.approx((3.498, 6.416), abs=5e-4)

    task = load_task(resolve_run("tracer_bullet", {}))[1]
    origins = task.origins("test", 3)
    earlier = np.nan_to_num(task.panel.values[origins + 3 - 12])
    scores = score(Forecast.point(cell_keys(task.panel, origins, 3), earlier.ravel()))
    assert (scores["mae"], scores["rmse"]) == pytest.approx((6.79688, 14.21098), abs=5e-5)


def test_the_tracer_bullet_reaches_its_scores():
    metrics = gnl.fit(config="tracer_bullet").metrics
    assert metrics["nll"] <= 2.83
    assert metrics["crps"] <= 2.43


def test_the_defaults_beat_graph_wavenet_and_are_calibrated():
    run = gnl.fit(config="metr_la")
    assert run.record.fit["family"] == "johnson_su"
    assert run.metrics["mae"] <= 2.65
    assert run.metrics["rmse"] <= 5.10
    assert run.metrics["crps"] <= 1.96
    assert 0.89 <= run.metrics["coverage"]["0.9"] <= 0.91
    assert run.metrics["pit_ks"] <= 0.02
