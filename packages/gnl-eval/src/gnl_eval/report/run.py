"""The report of one run."""

from typing import Any

import polars as pl

from gnl_eval.explain import tables
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.groups import age_band
from gnl_eval.explain.text import Table, count, lead_time, listing, number, percent
from gnl_eval.forecast import Forecast
from gnl_eval.report.canvas import styled
from gnl_eval.report.figures import diagnostics
from gnl_eval.report.figures.network import Network
from gnl_eval.report.page import Page
from gnl_eval.report.sections import counts, explanations, folds, outlook, robustness, uncertainty
from gnl_eval.runs.record import RunRecord, fair_coverage
from gnl_eval.scoring import score_by

_BY_LEVEL = ("coverage", "pit_coverage", "width")
# How the labels of features that summarise neighbours go.
_OF_NEIGHBOURS = r"^neighbours' |of the (incoming|outgoing) neighbours"


@styled()
def run_page(record: RunRecord) -> Page:
    """Scores first, then calibration, the explanation if there is one, and how it was fitted."""
    fit = record.fit
    page = Page(f"{fit['model']} on {count(len(record.nodes), 'node')}")
    page.answer(*_headline(record))
    page.bullets([*(fit.get("notes") or ()), *record.metrics.get("notes", ())])
    _add_scores(page, record)
    if record.metrics["pit_ks"] is not None:
        _add_calibration(page, record)
    counts.add(page, record)
    _add_ages(page, record)
    if "folds" in fit:
        folds.add_forecasts(page, record)
    else:
        _add_fans(page, record)
    if record.explanation is None:
        page.section("Terms")
        page.text(f"{fit['model']} is not an additive model, so it has no shapes, maps or gates.")
    else:
        _add_explanation(page, record.explanation, record)
    for section in (outlook, uncertainty, robustness):
        section.add(page, record)
    _add_fit(page, record)
    return page


def _headline(record: RunRecord) -> list[str]:
    metrics, fit = record.metrics, record.fit
    scores = [
        f"{name} {number(metrics[key])}"
        for key, name in tables.SCORE_NAMES.items()
        if metrics[key] is not None
    ]
    if metrics["crps"] is None and metrics.get("wis") is not None:
        scores.insert(0, f"WIS {number(metrics['wis'])}")
    horizons = sorted(map(int, metrics["by_horizon"]))
    cells = folds.tested(fit) if "folds" in fit else "test cells"
    sentences = [f"{listing(scores)} on {metrics['n']:,} {cells}, {lead_time(horizons)}."]
    if (coverage := fair_coverage(metrics)) is None:
        sentences.append("These are point forecasts, with no intervals to check.")
    else:
        # Two points either way, or two standard errors where the cells are few.
        slack = max(0.02, 2 * (0.9 * 0.1 / metrics["n"]) ** 0.5)
        miss = "too narrow" if coverage < 0.9 else "too wide"
        reading = miss if abs(coverage - 0.9) > slack else "about right"
        basis = ", judged by the PIT" if metrics.get("pit_coverage") else ""
        sentences.append(
            f"The 90% intervals cover {percent(coverage)} of them{basis}, so they are {reading}."
        )
    if fit["synthetic"]:
        sentences.append("The data are synthetic, so this says nothing about any real network.")
    if not fit["trained"]:
        sentences.append("The model was not trained.")
    return sentences


def _add_scores(page: Page, record: RunRecord) -> None:
    metrics = record.metrics
    page.section("Scores")
    page.text(
        f"Scores are in {metrics['units']}, pooled over the cells that have a reading; lower is",
        "better. MAE scores the median, and RMSE the mean.",
        folds.POOLED
        if record.fit.get("folds", 1) > 1
        else "The validation part helped to choose the model; the test part did not.",
        f"The loss in training was: {record.fit['loss']}." if record.fit.get("loss") else "",
    )
    page.table(
        tables.score_table("part", [("test", metrics), ("validation", metrics["validation"])])
    )
    by_horizon = metrics["by_horizon"]
    if len(by_horizon) > 1:
        page.subsection("By horizon")
        page.figure("horizons", diagnostics.horizon_curves(by_horizon), "Test scores by horizon")
        shown = map(str, tables.some_horizons(map(int, by_horizon)))
        page.table(tables.score_table("horizon", [(h, by_horizon[h]) for h in shown]))
    if metrics["calibrated"]:
        page.subsection("With conformal calibration")
        page.text("Calibration is fitted on the validation part, and scored here on the test part.")
        page.table(_calibrated_table(metrics, metrics["calibrated"]))


def _calibrated_table(plain: dict[str, Any], calibrated: dict[str, Any]) -> Table:
    measures = (("coverage", percent), ("width", number), ("interval_score", number))
    rows = [
        (
            percent(float(level), 0),
            *(
                show((block[key] or {}).get(level))
                for key, show in measures
                for block in (plain, calibrated)
            ),
        )
        for level, coverage in (calibrated["coverage"] or {}).items()
        if coverage is not None
    ]
    names = (
        f"{prefix}{key.replace('_', ' ')}"
        for key, _ in measures
        for prefix in ("uncalibrated ", "calibrated ")
    )
    return Table(("interval", *names), rows).trimmed()


def _add_calibration(page: Page, record: RunRecord) -> None:
    metrics = record.metrics
    by_pit = metrics.get("pit_coverage") or {}
    page.section("Calibration")
    page.figure(
        "calibration",
        diagnostics.calibration_panels(record.forecast.pit()),
        "Calibration on the test part",
        "A calibrated forecast follows the dashed lines. A U-shaped histogram or a rising worm",
        "means too narrow; a hump or a falling worm, too wide. The grey band is the worm's 95%",
        "range for independent cells, and so is too strict for neighbouring ones.",
        "The PIT is randomised, since the forecasts are discrete. Their intervals cover more "
        "than their level, so judge them by the PIT."
        if by_pit
        else "",
    )
    rows = [
        (
            percent(float(level), 0),
            percent(share),
            percent(by_pit.get(level)),
            number(metrics["width"][level]),
        )
        for level, share in metrics["coverage"].items()
    ]
    page.table(Table(("interval", "covered", "covered, by PIT", "mean width"), rows).trimmed())


def _add_ages(page: Page, record: RunRecord) -> None:
    forecast = record.forecast
    band = age_band(forecast.table)
    if band is None:
        return
    stale = forecast.table.filter(pl.col("input_age").ne_missing(0), pl.col("y").is_not_null())
    if stale.is_empty():
        return
    scores = score_by(Forecast(stale.with_columns(age=band), forecast.kind), "age")
    blocks = [
        (
            row["age"],
            row | {key: {"0.9": row.get(f"{key}_0.9")} for key in _BY_LEVEL} | {"pit_ks": None},
        )
        for row in scores.iter_rows(named=True)
    ]
    if len(stale) < record.metrics["n"]:
        blocks.insert(0, ("0", _remainder(record.metrics, scores)))
    page.section("After gaps in the data")
    page.text(
        "Test scores by the age of the node's last reading, in steps, when the forecast was made.",
        ""
        if forecast.kind == "point"
        else "Intervals should widen with age and keep their coverage.",
    )
    page.table(tables.score_table("age of last reading", blocks))


def _remainder(whole: dict[str, Any], parts: pl.DataFrame) -> dict[str, Any]:
    """The scores of the cells outside `parts`. They are nearly all, and slow to score again."""
    cells = whole["n"] - int(parts["n"].sum())

    def rest(mean: float | None, column: str, power: int = 1) -> float | None:
        if mean is None:
            return None
        return (mean**power * whole["n"] - (parts[column] ** power).dot(parts["n"])) / cells

    squares = rest(whole["rmse"], "rmse", power=2)
    return {
        "n": cells,
        "rmse": squares and max(squares, 0) ** 0.5,
        **{key: rest(whole[key], key) for key in ("nll", "crps", "mae")},
        **{key: {"0.9": rest((whole[key] or {}).get("0.9"), f"{key}_0.9")} for key in _BY_LEVEL},
    }


def _add_fans(page: Page, record: RunRecord) -> None:
    horizon = min(map(int, record.metrics["by_horizon"]))
    forecast = record.forecast
    if len(record.metrics["by_horizon"]) > 1:
        forecast = forecast.filter(pl.col("horizon") == horizon)
    errors = forecast.table.group_by("node").agg(mae=(pl.col("y") - pl.col("median")).abs().mean())
    ranked = errors.drop_nulls().sort("mae", "node")
    chosen = {
        node: f"{why}, MAE {number(mae, 3)}"
        for position, why in ((len(ranked) // 2, "a middling node"), (-1, "the hardest node"))
        for node, mae in [ranked.row(position)]
    }
    has_intervals = forecast.kind != "point"
    page.section("Forecasts")
    page.figure(
        "fans",
        diagnostics.forecast_fans(forecast, chosen, has_intervals),
        f"Forecasts {lead_time([horizon])}, over each node's liveliest stretch of the test part",
        "Dots are readings, and the line is the median.",
        "The bands are the 50% and 90% intervals." if has_intervals else "",
    )


def _add_explanation(page: Page, explanation: Explanation, record: RunRecord) -> None:
    network, timed = Network.place(record.nodes, explanation.edges), "folds" not in record.fit
    page.section("Terms")
    if not timed:
        page.text(folds.FINAL_MODEL)
    explanations.add_decomposition(page, explanation)
    explanations.add_importance(page, explanation)
    explanations.add_features(page, explanation)
    page.section("Shapes")
    explanations.add_shapes(page, explanation)
    explanations.add_node_effects(page, explanation, network)
    page.section("The graph")
    if not explanation.gates:
        summarised = explanation.shapes["feature"].str.contains(_OF_NEIGHBOURS).any()
        page.text(
            "This model has no graph term:",
            "neighbours enter only through the plain summaries among its shapes."
            if summarised
            else "each node is forecast from its own data.",
        )
        return
    explanations.add_contributions(page, explanation, network, timed)
    page.subsection("Gates")
    explanations.add_gates(page, explanation)
    if explanation.edges is not None and len(explanation.edges):
        page.subsection("Edges")
        explanations.add_edges(page, explanation.edges, network)


def _add_fit(page: Page, record: RunRecord) -> None:
    fit = record.fit
    page.section("Data and training")
    if "folds" in fit:
        page.text(*folds.method(fit))
        page.table(tables.split_table(fit))
    elif fit.get("split"):
        page.text(
            "A cell belongs to the part that holds its target time. Missing targets are left out",
            "of the loss and the scores; a missing input is the last reading, carried forward.",
        )
        page.table(tables.split_table(fit))
    page.table(tables.fit_facts(fit))
    if len(fit.get("history") or ()) > 1:
        page.figure(
            "training",
            diagnostics.training_curves(fit["history"]),
            "Training",
            *tables.convergence(fit),
        )
