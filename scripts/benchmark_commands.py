"""The seconds that each command takes, and its Python equivalent, on simulated road networks.

    python scripts/benchmark_commands.py [NODESxDAYS ...]

A command is timed whole. Python is timed in this process, once its imports are done.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import polars as pl
import yaml

import gnl
import gnl_eval
from gnl.settings import resolve_run
from gnl_data import load_dataset
from gnl_data.describe import describe
from gnl_data.synthetic import road_network

FILES = "--series series.csv --graph graph.csv"
DATA = {"series": "series.csv", "graph": "graph.csv"}
PROBE = {
    "name": "benchmark",
    "kind": "probe",
    "base": {"model": {"recipe": "plain", "family": "normal"}, "training": {"refit": "none"}},
    "seeds": 2,
    "arms": {"graph_namlss": {}, "namlss": {"model": {"name": "namlss"}}},
    "gate": {"candidate": "graph_namlss", "reference": "namlss", "min_seeds": 2},
}


def forecast(run, part="forecast"):
    return gnl_eval.Forecast.from_table(pl.read_parquet(f"{run}/{part}.parquet"))


def calibrate():
    conformal = gnl_eval.Conformal.fit(forecast("run", "validation_forecast"))
    test = forecast("run")
    calibrated = conformal.apply(test)
    calibrated.write("calibrated2.parquet")
    return gnl_eval.score(test), gnl_eval.score(calibrated)


def steps(node, last, needs):
    """Each command's name, its arguments, and the same work in Python."""
    naive = "probe/runs/namlss-seed0"
    return [
        ("dry-run", f"dry-run {FILES}", lambda: resolve_run(None, DATA)),
        (
            "data inspect",
            f"data inspect {FILES}",
            lambda: describe(load_dataset(resolve_run(None, DATA).data)),
        ),
        (
            "data screen",
            f"data screen {FILES} --output screened",
            lambda: gnl.screen(**DATA, output="screened2"),
        ),
        ("fit", f"fit {FILES} --output run", lambda: gnl.fit(**DATA).save("run2")),
        ("report", "report run", lambda: gnl_eval.write_report("run")),
        ("summary", "summary run", lambda: gnl_eval.summarise(gnl_eval.read_run("run"))),
        (
            "explain",
            f"explain run --node {node} --time {last}",
            lambda: gnl.load("run").explain(node, last),
        ),
        (
            "predict",
            "predict run --series latest.csv --output next.csv",
            lambda: gnl.load("run").predict("latest.csv").write("next2.csv"),
        ),
        ("score", "score run", lambda: gnl_eval.score(forecast("run"))),
        ("calibrate", "calibrate run --output calibrated.parquet", calibrate),
        (
            "probe run, 4 fits",
            f"probe run --config probe.yaml {FILES} --output probe",
            lambda: gnl.run_study(PROBE, "probe2", **DATA),
        ),
        ("gate check", "gate check probe", lambda: gnl_eval.check_gate("probe")),
        (
            "compare",
            f"compare run {naive}",
            lambda: gnl_eval.compare(forecast("run"), forecast(naive)),
        ),
        (
            "priorities",
            f"priorities outlook --needs {needs} --output ranks",
            lambda: gnl.rank_priorities("outlook", "ranks2", needs=needs),
        ),
    ]


def command(arguments):
    line = [sys.executable, "-m", "gnl", *arguments.split()]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    if result.returncode not in (0, 1, 3) or "Traceback" in result.stderr:  # 1 and 3 are verdicts.
        sys.exit(result.stderr)


def seconds(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def measure(nodes, days):
    data = road_network(nodes, days, seed=7).dataset
    series, ids = data.panel.to_frame(), data.panel.nodes
    series.write_csv("series.csv", float_precision=2)
    series.tail(600).write_csv("latest.csv", float_precision=2)
    data.graph.to_frame().write_csv("graph.csv")
    Path("probe.yaml").write_text(yaml.safe_dump(PROBE))
    gnl.fit(**DATA, model="last_value", horizon="1-4").save("outlook")  # This also warms up.
    last, needs = series["time"][-1].isoformat(), ",".join(ids[: nodes // 2])
    return {
        name: (seconds(command, arguments), seconds(call))
        for name, arguments, call in steps(ids[0], last, needs)
    }


def main(sizes):
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            columns.append(measure(*map(int, size.split("x"))))
    print("| | " + " | ".join(f"{size}: command | Python" for size in sizes) + " |")
    print("|---" * (1 + 2 * len(sizes)) + "|")
    for name in columns[0]:
        times = (f"{each:.2f}" for column in columns for each in column[name])
        print(f"| `{name}` | {' | '.join(times)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["12x7", "300x14"])
