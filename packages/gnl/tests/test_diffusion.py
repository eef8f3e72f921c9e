import shutil

import polars as pl
import pytest

import gnl
from gnl.settings import shipped_configs
from gnl_data.config.diffusion import DiffusionConfig
from gnl_data.config.load import read_yaml
from gnl_eval.errors import EvalError


def test_the_shipped_config_is_the_published_design():
    assert DiffusionConfig(**read_yaml(shipped_configs()["diffusion"])) == DiffusionConfig()


def test_a_small_study_answers_and_its_report_can_be_rebuilt(cli, tmp_path):
    config, folder = tmp_path / "small.yaml", tmp_path / "out"
    config.write_text("{kind: diffusion, steps: 2048, folds: 4, epochs: 12, batch_size: 16}")
    cli("study", "run", "--config", config, "--seeds", 2, "--output", folder)
    results = pl.read_csv(folder / "results.csv")
    assert results.columns[:4] == ["model", "seed", "fold", "replicate"]
    assert results.group_by("model").len()["len"].to_list() == [8] * 5
    report = (folder / "report/report.md").read_text()
    assert "**Yes: the linear model and the MLP beat the GCN.**" in report
    assert "passes its own check" in report
    figures = {path.stem for path in (folder / "report/assets").iterdir()}
    assert figures == {"errors", "curves", "colours", "step_sizes"}
    shutil.rmtree(folder / "report")
    cli("report", folder)
    assert (folder / "report/report.md").read_text() == report
    with pytest.raises(EvalError, match="--force"):
        gnl.run_study("diffusion", folder)


def test_a_study_too_small_to_answer_says_so(tmp_path):
    config = {"kind": "diffusion", "steps": 24, "folds": 3, "epochs": 1}
    config |= {"models": ["gcn", "mlp"], "tuning": True}
    report = gnl.run_study(config, tmp_path / "out", seeds=1).with_suffix(".md").read_text()
    for words in ("Undecided", "has no check", "With one replicate", "same 4 settings"):
        assert words in report


@pytest.mark.parametrize(
    ("settings", "words"),
    [("steps: 10", "at least folds x restart = 64"), ("folds: 2, tuning: true", "3 folds")],
)
def test_an_impossible_design_is_refused(cli, tmp_path, settings, words):
    (config := tmp_path / "bad.yaml").write_text(f"{{kind: diffusion, {settings}}}")
    printed = cli("study", "run", "--config", config, "--output", tmp_path / "out", status=2)
    assert words in printed.err and not (tmp_path / "out").exists()
