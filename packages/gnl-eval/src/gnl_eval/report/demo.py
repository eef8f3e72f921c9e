"""The guided report of the demo, whose data are synthetic and whose truth is known."""

from pathlib import Path

import numpy as np
import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain import tables
from gnl_eval.explain.agreement import weighted_correlation
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import Table, count, listing, number, percent
from gnl_eval.explain.units import parameter_units
from gnl_eval.report import plots
from gnl_eval.report.canvas import styled
from gnl_eval.report.figures.network import Network
from gnl_eval.report.page import Page
from gnl_eval.report.sections import explanations
from gnl_eval.runs.record import RunRecord

TRUE_SHAPES = "true_shapes.csv"
_STEM = "tracer_bullet_evaluation_report"
_CANDIDATE, _REFERENCE = "graph_namlss", "namlss"


@styled()
def write_demo_report(
    folder: Path | str, runs: dict[str, RunRecord], true_shapes: pl.DataFrame
) -> Path:
    """Write `folder`/report, and return its HTML page.

    `runs` are by model name. `true_shapes` has columns parameter, term, x and value, uncentred.
    """
    record = runs.get(_CANDIDATE)
    if record is None or record.explanation is None:
        raise EvalError(f"{folder} has no run of {_CANDIDATE}. Run `gnl demo` again.")
    explanation = record.explanation
    page = Page("GraphNAMLSS on a synthetic road network", _STEM)
    page.attachments[TRUE_SHAPES] = true_shapes.write_csv()
    page.text(
        f"Speeds at {count(len(record.nodes), 'sensor')} were simulated from known shapes, with",
        "congestion that spills over to neighbours in both the expected speed (mu) and its spread",
        "(sigma). This report checks whether the model finds what was planted.",
    )
    page.section("Decomposition")
    explanations.add_decomposition(page, explanation)
    page.text("A shape sees only the node's own data. The graph term is what its neighbours add.")
    page.section("Local shapes")
    _add_shapes(page, explanation, true_shapes)
    page.section("Graph contributions")
    explanations.add_contributions(
        page, explanation, Network.place(record.nodes, explanation.edges)
    )
    page.section("Gates")
    explanations.add_gates(page, explanation)
    page.section("Metrics")
    _add_metrics(page, runs)
    page.section("What synthetic data can't establish")
    page.bullets(
        [
            "That a graph helps on your data. The spillover was planted, so finding it checks the "
            "method and nothing else. The gate refuses synthetic data for that reason.",
            "That real data are additive and normal. Here they are by construction, which favours "
            "this model over its rivals.",
            "That one model beats another. This is one seed, with no interval; the merit probe "
            "runs five and pairs them.",
            "That a shape is a cause. On real data a shape is an association.",
        ]
    )
    Path(folder).mkdir(parents=True, exist_ok=True)
    return page.publish(Path(folder))


def _align_truth(shapes: pl.DataFrame, true_shapes: pl.DataFrame) -> pl.DataFrame:
    """The truth on each learned shape's grid, centred as that is, beside it as `learned`."""
    aligned = []
    for (parameter, term), true in (
        true_shapes.sort("x").partition_by("parameter", "term", as_dict=True).items()
    ):
        grid = shapes.filter(parameter=parameter, term=term).sort("x")
        if len(grid):
            values = np.interp(grid["x"], true["x"], true["value"])
            centred = values - np.average(values, weights=grid["share"])
            aligned.append(grid.with_columns(learned="value", value=centred))
    return pl.concat(aligned) if aligned else shapes.clear().with_columns(learned="value")


def _in_the_models_unit(truth: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The simulation's softplus has no unit in front of it, and the model's has."""
    weighted = truth["share"] * truth["value"]
    factor = abs((weighted.dot(truth["learned"]) or 0) / (weighted.dot(truth["value"]) or 1))
    return truth.with_columns(pl.col("value") * factor), (
        "The model's unit is not the simulation's, so the true shapes share one fitted factor, "
        f"{number(factor, 2)}. Their forms and relative sizes are checked, not their overall size."
    )


def _add_shapes(page: Page, explanation: Explanation, true_shapes: pl.DataFrame) -> None:
    truth = _align_truth(explanation.shapes.filter(horizon=explanation.horizons[0]), true_shapes)
    page.text(
        "Learned shapes are solid, over the true ones dashed; both are centred on the "
        "training data.",
        explanations.DENSITY_READING,
        "No effect was planted in a term with no dashed line. Where it is not flat, it has taken",
        "up part of a term that it overlaps, or the added doubt after a missing reading.",
    )
    lacking = true_shapes.join(truth, on=["parameter", "term"], how="anti")["term"].unique().sort()
    if len(lacking):
        page.text(
            f"The model has no term for the true effect of {listing(list(lacking))}, so "
            "other terms take it up."
        )
    rows = []
    for name, units in parameter_units(explanation.family).items():
        own, scaling = truth.filter(parameter=name), ""
        if units.link == "softplus" and len(own):
            own, scaling = _in_the_models_unit(own)
        planted = set(own["term"])
        terms = sorted(
            plots.ranked_shapes(explanation, name), key=lambda t: t["term"][0] not in planted
        )
        if not terms:
            continue
        figure = plots.shape_panels([(units, term) for term in terms], own)
        page.figure(f"local_shape_{name}", figure, f"The shapes of {name}", units.reading, scaling)
        for term in own.partition_by("term"):
            learned, true, share = (term[c].to_numpy() for c in ("learned", "value", "share"))
            error = np.average((learned - true) ** 2, weights=share) ** 0.5
            correlation = weighted_correlation(learned, true, share)
            rows.append((name, term["term"][0], number(correlation, 3), number(error, 2)))
    page.text("How close they are, weighted by where the data lie:")
    page.table(
        Table(("parameter", "term", "correlation with the truth", "root mean square error"), rows)
    )


def _add_metrics(page: Page, runs: dict[str, RunRecord]) -> None:
    ours = runs[_CANDIDATE].metrics
    page.text(
        f"On the test part, in {ours['units']}; lower is better. A point forecast has no "
        "distributional scores."
    )
    page.table(tables.score_table("model", [(name, run.metrics) for name, run in runs.items()]))
    sentences = []
    for name, run in sorted(runs.items(), key=lambda item: item[0] != _REFERENCE):
        if name == _CANDIDATE:
            continue
        theirs = run.metrics
        changes = (
            [f"NLL by {ours['nll'] - theirs['nll']:+.3f}"] if theirs["nll"] is not None else []
        )
        changes += [
            f"{key.upper()} by {percent(ours[key] / theirs[key] - 1, sign=True)}"
            for key in ("crps", "mae")
            if theirs[key]
        ]
        which = ", the same model without the graph" if name == _REFERENCE else ""
        sentences.append(f"Against {name}{which}, {_CANDIDATE} changes {listing(changes)}.")
    page.bullets(sentences)
