"""The commands, as a user runs them."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import typer

import gnl_eval as ge
from gnl_eval import Forecast, cli
from gnl_eval.runs.folder import write_run
from gnl_eval.runs.record import RunRecord


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["gnl-eval", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def forecasts(cells, tmp_path):
    keys = cells(np.random.default_rng(0).normal(size=300))
    made = {
        name: Forecast.parametric(rows, "normal", {"mu": 0, "sigma": sigma})
        for name, rows, sigma in (("a.csv", keys, 1), ("b.parquet", keys[1:], 4))
    }
    for name, forecast in made.items():
        forecast.write(tmp_path / name)
    return made


def test_score_prints_text_or_clean_json(command, forecasts):
    code, out, err = command("score a.csv --json")
    assert (code, err) == (0, "")
    assert json.loads(out) == ge.score(forecasts["a.csv"])
    _, out, _ = command("score a.csv --by node,horizon")
    assert "300 forecasts" in out and "03401" in out and "[b]x[/b]" in out
    assert len(json.loads(command("score a.csv --by time --json")[1])["by"]) == 100


def test_score_names_the_estimator(command, tmp_path):
    (tmp_path / "s.csv").write_text("y,sample_1,sample_2\n2,1,3\nNA,1,3\n")
    _, out, _ = command("score s.csv --estimator fair")
    assert "CRPS (fair estimator) 0 " in " ".join(out.split())
    assert "Left out 1" in out


def test_a_hub_table_is_scored_against_its_target_data(command, forecasts, tmp_path):
    forecast = forecasts["a.csv"]
    ge.to_hubverse(forecast).write_csv(tmp_path / "hub.csv")
    forecast.table.select("time", location="node", observation="y").write_csv(tmp_path / "y.csv")
    scores = json.loads(command("score hub.csv --observations y.csv --json")[1])
    assert scores["coverage"]["0.9"] == ge.score(forecast)["coverage"]["0.9"]


def test_compare_names_the_winner_and_the_unmatched(command, forecasts):
    code, out, _ = command("compare a.csv b.parquet")
    assert code == 0 and "A is better" in out and "no difference" in out
    assert "time 2024-03-01 00:00:00, node 03401, horizon 1" in out
    result = json.loads(command("compare a.csv b.parquet --json")[1])
    assert result == ge.compare(*forecasts.values())


def test_calibrate_shows_both_scores_and_never_overwrites(command, forecasts, tmp_path):
    line = "calibrate b.parquet --on b.parquet --quantiles 0.05,0.95 --output q.csv"
    result = json.loads(command(f"{line} --json")[1])
    assert result["uncalibrated"]["coverage"]["0.9"] == 1
    assert result["calibrated"]["coverage"]["0.9"] == pytest.approx(0.9, abs=0.01)
    assert pl.read_csv(tmp_path / "q.csv", infer_schema=False).columns[-2:] == ["q0.05", "q0.95"]
    assert command(line)[0] == 2
    assert "Uncalibrated" in command(f"{line} --force")[1]


def test_a_run_gives_the_part_asked_for(command, forecasts, tmp_path):
    test, validation = forecasts.values()
    record = RunRecord(
        config={},
        environment={},
        fit={"model": "m", "family": "normal", "seed": 0, "trained": True, "synthetic": True},
        nodes=pl.DataFrame({"node": test.table["node"].unique(), "x": 0.0, "y": 0.0}),
        forecast=test,
        validation_forecast=validation,
        calibrated=None,
        metrics={},
        explanation=None,
    )
    write_run(tmp_path / "run", record, {}, report=False)
    assert json.loads(command("score run --json")[1])["n"] == 300
    assert json.loads(command("compare run run --part validation --json")[1])["n"] == 299
    assert command("calibrate run --output q.parquet")[0] == 0
    assert pl.read_parquet(tmp_path / "q.parquet").height == 300


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.csv", None, "no such file"),
        ("f.csv", b"", "can't be read"),
        ("f.csv", b"y;mean\n1,5;2,5\n", "comma"),
        ("f.csv", b"y,mean\n\xe9,1\n", "UTF-8"),
        ("f.csv", b"y,family,mu,sigma\n1,normal,0,1\n1,normal,,1\n", "row 2: mu is missing"),
        ("f.csv", b"node,y,mean\n\x1b[2J,1,x\n", r"node \x1b[2J"),
        ("f.csv", b"y\tq0,5\tmean\n1\t2\t3\n", "semicolons, tabs or bars"),
        ("f.csv", b"Scores\ny,mean\n1,2\n", "first line, which must be the header"),
        ("f.csv", b"y,mean\r1,2\r", "carriage return"),
        ("f.csv", "y,mean\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("f.csv", b"time,node,y,mean\n1,a,1,2\n1,a,1,3\n", "time 1, node a: two rows disagree"),
        (
            "f.csv",
            b"time,node,y,mean\n1,a,1,2\nTotal,,1,2\n",
            "Total, node None: the node is empty",
        ),
        ("f.parquet", b"PAR1", "can't be read"),
        ("f.xlsx", b"PK", ".parquet or .csv"),
    ],
)
def test_bad_input_exits_2_and_names_the_file(command, tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    code, out, err = command(f"score {name}")
    assert (code, out) == (2, "")
    assert name in err and message in err and len(err.splitlines()) == 1


WIDE = "time,node,q0.25,q0.75,mean\n2024-01-06,Köln,1,3,2\n2024-01-06,NA,2,6,4\n"
HUB = """target_end_date,location,output_type,output_type_id,value
2024-01-06,Köln,quantile,0.25,1
2024-01-06,Köln,quantile,0.75,3
2024-01-06,NA,quantile,0.25,2
2024-01-06,NA,quantile,0.75,6
"""
SEEN = "date,location,value\n2024-01-06,Köln,2\n2024-01-06,NA,8\n"
SAVINGS = {
    "clean": str,
    "capitals": lambda text: text.upper().replace("KÖLN", "Köln"),
    "words": lambda text: text.replace("_", " "),
    "padding": lambda text: text.replace(",", " , "),
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n  \n"),
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "decomposed accent": lambda text: text.replace("ö", "o\u0308"),
    "index": lambda text: "".join(
        f"{n or ''},{row}" for n, row in enumerate(text.splitlines(True))
    ),
    "a row twice": lambda text: text + text.splitlines()[-1],
}


@pytest.mark.parametrize("how", SAVINGS)
@pytest.mark.parametrize("saved", ["wide", "hub", "seen"])
def test_each_saving_gives_the_clean_scores(command, tmp_path, how, saved):
    for name, text in (("wide", WIDE), ("hub", HUB), ("seen", SEEN)):
        (tmp_path / f"{name}.csv").write_bytes(
            (SAVINGS[how] if name == saved else str)(text).encode()
        )
    name = "hub" if saved == "hub" else "wide"
    scores = json.loads(
        command(f"score {name}.csv --observations seen.csv --by Location --json")[1]
    )
    # The pinball losses are 0.25 and 0.25 for Köln, and 1.5 and 1.5 for NA.
    assert {row["node"]: row["wis"] for row in scores["by"]} == {"Köln": 0.5, "NA": 3}


def test_times_in_another_spelling_are_named(command, tmp_path):
    (tmp_path / "f.csv").write_bytes(WIDE.replace("2024-01-06", "6.1.2024").encode())
    (tmp_path / "y.csv").write_bytes(SEEN.encode())
    assert "written as '6.1.2024'" in command("score f.csv --observations y.csv")[2]


@pytest.mark.parametrize(("error", "code"), [(KeyboardInterrupt(), 130), (OSError(28, "Full"), 2)])
def test_interruptions_and_system_errors_have_their_exit_codes(error, code, monkeypatch):
    app = typer.Typer()

    @app.command()
    def fail():
        raise error

    monkeypatch.setattr(sys, "argv", ["app"])
    with pytest.raises(SystemExit) as stop:
        cli.run(app, ())
    assert stop.value.code == code


def test_the_command_line_imports_nothing_heavy():
    heavy = "{'numpy', 'polars', 'scipy', 'matplotlib'}"
    code = f"import sys, gnl_eval.cli; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
