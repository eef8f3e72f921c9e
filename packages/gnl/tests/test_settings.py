import json
import subprocess
import sys

import pytest

from gnl.cli.options import DATA_FLAGS, MODEL_FLAGS
from gnl.settings import OPTIONS, is_study, resolve_run, resolve_study, shipped_configs
from gnl_data import DataError


@pytest.mark.parametrize("name", shipped_configs())
def test_every_shipped_config_passes_a_dry_run_without_data(cli, name, tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path / "nothing"))
    printed = json.loads(cli("dry-run", "--config", name, "--output", tmp_path / "dry").out)
    assert printed == json.loads((tmp_path / "dry" / "resolved_config.json").read_text())
    assert ("arms" in printed or printed.get("kind") == "diffusion") == is_study(name)


def test_every_flag_has_a_place_in_the_config():
    assert {name for name, *_ in DATA_FLAGS + MODEL_FLAGS} <= set(OPTIONS)


def test_flags_override_the_config(cli):
    flags = [
        "--horizon",
        "1-3",
        "--seed",
        4,
        "--model",
        "namlss",
        "--global",
        "a,b",
        "--global",
        "c",
    ]
    config = json.loads(cli("dry-run", "--config", "tracer_bullet", *flags).out)
    assert config["task"]["horizon"] == [1, 2, 3]
    assert (config["training"]["seed"], config["model"]["name"]) == (4, "namlss")
    assert config["data"]["global_columns"] == ["a", "b", "c"]
    assert (config["model"]["recipe"], config["data"]["name"]) == ("plain", "metr-la")


def test_resolved_settings_are_a_config(cli, tmp_path):
    first = cli("dry-run", "--config", "metr_la_accurate", "--output", tmp_path).out
    assert cli("dry-run", "--config", tmp_path / "resolved_config.json").out == first


def test_own_files_drop_the_named_set_and_loosen_its_dates():
    config = resolve_run("tracer_bullet", {"series": "mine.csv"})
    assert (config.data.name, config.task.strict_split, config.task.horizon) == (None, False, (3,))
    config = resolve_run("tracer_bullet", {"series": "mine.csv", "test_start": "2024-01-01"})
    assert (config.task.val_start, config.task.test_end, config.task.strict_split) == (
        None,
        None,
        True,
    )
    assert resolve_run("tracer_bullet", {"graph": "mine.csv"}).data.name == "metr-la"


def test_a_config_s_files_are_relative_to_it(tmp_path):
    (tmp_path / "c.yaml").write_text("data: {series: a.csv, exposure: population}")
    data = resolve_run(tmp_path / "c.yaml", {}).data
    assert (data.series, data.exposure) == (str(tmp_path / "a.csv"), "population")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--config", "tracer_bulet"], "tracer_bullet"),
        (["--config", "nowhere.yaml"], "does not exist"),
        (["--family", "gaussian"], "normal"),
        (["--model", "namls"], "namlss"),
        (["--horizon", "soon"], "--horizon"),
        (["--refit", "maybe"], "--refit"),
        (["--config", "metr_la_merit_probe", "--model", "namlss"], "sets the arm"),
    ],
)
def test_bad_settings_exit_2_with_the_mend(cli, arguments, words):
    printed = cli("dry-run", *arguments, status=2)
    assert words in printed.err
    assert not printed.out


def test_unknown_keys_and_keywords_are_errors(tmp_path):
    (tmp_path / "c.yaml").write_text("task: {horizn: 3}")
    with pytest.raises(DataError, match=r"c\.yaml.*horizn.*horizon"):
        resolve_run(tmp_path / "c.yaml", {})
    with pytest.raises(DataError, match=r"famly.*family"):
        resolve_run(None, {"famly": "normal"})


def test_the_probe_s_arms_differ_only_in_the_model():
    contract, arms = resolve_study("metr_la_merit_probe", {"seed": 10}, seeds=4)
    assert contract["seeds"] == [10, 11, 12, 13]
    for arm, config in arms.items():
        assert config == resolve_run("tracer_bullet", {"model": arm, "seed": 10})


def test_help_imports_nothing_heavy():
    code = "import sys, gnl.cli; gnl.cli.build_app(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "polars", "torch", "pydantic", "matplotlib"} & set(loaded.stdout.split())
