"""The guided demo: four models on a simulated road network whose truth is known."""

from pathlib import Path

import polars as pl

from gnl.api import fit_run
from gnl.loading import DEMO_SERIES
from gnl.settings import resolve_run
from gnl_data.dataset import Dataset
from gnl_data.synthetic import road_network
from gnl_data.task.task import Task
from gnl_eval.files import write_table
from gnl_eval.report.demo import write_demo_report
from gnl_eval.runs.manifest import describe
from gnl_eval.runs.publish import publishing
from gnl_models.base import Progress, silent

_MODELS = ("graph_namlss", "namlss", "distributional_gnn", "point_gnn")
_RECIPE = {"recipe": "plain", "family": "normal", "refit": "none"}


def run_demo(
    output: str | Path = "runs/demo",
    *,
    seed: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> Path:
    """Write the data, a run for each model and the report. Returns the report's page."""
    output, records = Path(output), {}
    configs = {
        model: resolve_run(None, {"model": model, "seed": seed, **_RECIPE}) for model in _MODELS
    }
    simulation = road_network(seed=seed)
    dataset = simulation.dataset
    with publishing(output, "demo", force) as staging:
        _write_data(dataset, staging / DEMO_SERIES.parent)
        folders = {model: f"runs/tracer-bullet-{model.replace('_', '-')}" for model in _MODELS}
        for done, (model, config) in enumerate(configs.items()):
            progress("Models", done, len(configs))
            run = fit_run(config, dataset, Task.build(dataset.panel, dataset.graph, config.task))
            run.save(staging / folders[model], report=False)
            records[model] = run.record
        progress("Models", len(configs), len(configs))
        page = write_demo_report(staging, records, simulation.true_shapes)
        describe(staging, "demo", parts=["report", *folders.values()])
    return output / page.relative_to(staging)


def _write_data(dataset: Dataset, folder: Path) -> None:
    panel, graph = dataset.panel, dataset.graph
    assert graph is not None and panel.coordinates is not None
    x, y = panel.coordinates.T
    write_table(
        folder / DEMO_SERIES.name, panel.to_frame().with_columns(pl.col(pl.Float64).round(3))
    )
    write_table(folder / "graph.csv", graph.to_frame())
    write_table(folder / "nodes.csv", pl.DataFrame({"node": panel.nodes, "x": x, "y": y}))
