"""A run saved in any released format opens whole. The folders here are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import gnl
from gnl_eval import score, write_report

FOLDERS = sorted((Path(__file__).parent / "saved_runs").glob("format-*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_opens_forecasts_as_it_did_and_gets_its_report(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    run = gnl.load(copy)
    assert score(run.forecast)["crps"] == pytest.approx(run.metrics["crps"])
    for row in run.forecast.table.gather_every(37).iter_rows(named=True):
        cell = run.explain(row["node"], row["time"], horizon=row["horizon"])
        for name, parameter in cell["parameters"].items():
            np.testing.assert_allclose(parameter["value"], row[name], rtol=1e-4, atol=1e-4)
    assert run.record.fit["family"] in run.summary()
    assert write_report(copy).is_file()
