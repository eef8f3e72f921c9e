"""Score a fitted model on damaged graphs, without training it again."""

from typing import Any

import polars as pl

from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.task.perturb import perturb
from gnl_data.task.task import Task
from gnl_eval.explain.damage import GATE, INTACT, ROBUSTNESS
from gnl_eval.runs.record import fair_coverage
from gnl_eval.scoring import score
from gnl_models.additive.decompose import decompose
from gnl_models.additive.model import GraphNamlss
from gnl_models.batching import sample_origins
from gnl_models.fitting import Fit
from gnl_models.neural.model import NeuralModel

# Every graph is scored on the same sample of the test part, so that many levels are affordable.
_SCORED_CELLS, _GATE_CELLS = 150_000, 30_000


def tables(config: RunConfig, dataset: Dataset, task: Task, fit: Fit) -> dict[str, pl.DataFrame]:
    """A row for the graph of the fit, and one for each kind and level of damage."""
    model = fit.tested
    if not (config.robustness and isinstance(model, NeuralModel)):
        return {}
    from gnl_models.posterior.rewiring import graph_of, rewired  # Most fits do without it.

    if (graph := graph_of(model, task.panel.nodes)) is None:
        return {}
    rows = [{"kind": INTACT, "level": 0.0, "edges": len(graph.source), **_measure(model, task)}]
    for how in dict.fromkeys(config.robustness):
        damaged = perturb(graph, how, config.training.seed)
        scores = _measure(rewired(model, damaged, task.panel), task)
        rows.append({**how.model_dump(), "edges": len(damaged.source), **scores})
    return {ROBUSTNESS: pl.DataFrame(rows).with_columns(pl.col(pl.Null).cast(pl.Float64))}


def _measure(model: NeuralModel, task: Task) -> dict[str, Any]:
    """The scores, and at the first horizon the spread of each graph term."""
    nodes, cells = len(task.panel.nodes), _SCORED_CELLS // len(task.horizons)
    every = {h: task.with_readings(task.origins("test", h), h) for h in task.horizons}
    origins = {h: sample_origins(rows, nodes, cells) for h, rows in every.items() if len(rows)}
    scores = score(model.forecast(task.panel, origins))
    row = {name: scores[name] for name in ("n", "nll", "crps", "mae")}
    row["coverage"] = fair_coverage(scores)
    if isinstance(model, GraphNamlss):
        horizon = min(origins)
        sample = sample_origins(every[horizon], nodes, _GATE_CELLS)
        terms = decompose(model, model.inputs(task.panel), sample, horizon)
        for name in terms.terms:
            if (values := terms.graph(name)) is not None:
                row[GATE + name] = float(values[terms.observed].std())
    return row
