import json
import re
import shlex

import pytest

from gnl.loading import load_task
from gnl.settings import resolve_run


@pytest.fixture(scope="module")
def demo(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "my demo"
    return folder, command("demo", "--output", folder).stdout


def test_the_bundle_is_complete_and_reads_in_order(demo):
    folder = demo[0]
    for stem in ("local_shape", "graph_contribution"):
        assert all((folder / f"report/assets/{stem}_{p}.svg").is_file() for p in ("mu", "sigma"))
    assert (folder / "runs/tracer-bullet-graph-namlss/graph_contributions.json").is_file()
    report = (folder / "report/tracer_bullet_evaluation_report.md").read_text()
    headings = [heading.split()[0] for heading in re.findall(r"^## (.*)", report, re.MULTILINE)]
    assert headings == ["Decomposition", "Local", "Graph", "Gates", "Metrics", "What"]


def test_the_planted_spillover_is_found(demo):
    runs = {path.name.removeprefix("tracer-bullet-"): path for path in (demo[0] / "runs").iterdir()}
    metrics = {name: json.loads((path / "metrics.json").read_text()) for name, path in runs.items()}
    assert metrics["graph-namlss"]["nll"] < metrics["namlss"]["nll"] - 0.1
    assert metrics["distributional-gnn"]["nll"] < metrics["namlss"]["nll"] - 0.1
    assert metrics["point-gnn"]["mae"] < metrics["namlss"]["mae"]
    assert metrics["point-gnn"]["nll"] is None
    gates = json.loads((runs["graph-namlss"] / "graph_gates.json").read_text())
    assert min(gates["mu"]["1"], gates["sigma"]["1"]) > 0.3


def test_the_printed_fit_line_runs_and_knows_its_data_are_synthetic(demo, command):
    line = shlex.split(demo[1].splitlines()[-1])
    assert line[:2] == ["gnl", "fit"]
    command(*line[1:], "--steps", 5, "--family", "normal", "--no-report")
    assert load_task(resolve_run(None, {"series": line[3]}))[0].synthetic
