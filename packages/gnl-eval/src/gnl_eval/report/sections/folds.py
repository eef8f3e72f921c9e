"""What a run's report says of a node table, which is split by node and not by time."""

from typing import Any

import polars as pl

from gnl_eval.explain import tables
from gnl_eval.report.figures import diagnostics
from gnl_eval.report.page import Page
from gnl_eval.runs.record import RunRecord
from gnl_eval.scoring import score

POOLED = (
    "Both rows pool the folds, so they are of the same nodes, and the test row is no independent "
    "check of a choice that you make by the validation row."
)
FINAL_MODEL = (
    "These terms are those of a final model, fitted to every node with a response. The scores "
    "above are not its own: they come from models that had not seen the nodes that they forecast."
)


def tested(fit: dict[str, Any]) -> str:
    """What the test scores count."""
    folds = fit["folds"]
    return f"nodes, each held out in one of {folds} folds" if folds > 1 else "held-out nodes"


def method(fit: dict[str, Any]) -> list[str]:
    """How the nodes were split."""
    return [
        "The table has no time axis, so nodes were dealt into parts by a hash of their ids.",
        "Each fold was the test part once, with the next as its validation part."
        if fit["folds"] > 1
        else "",
        "A held-out node's covariates are known to its neighbours; its response never is.",
        "Held-out nodes lie among the training nodes, so the scores say how well gaps in this map",
        "are filled, and may flatter the model for another region.",
    ]


def add_forecasts(page: Page, record: RunRecord) -> None:
    """Every held-out node against its forecast, and each fold's scores."""
    forecast = record.forecast
    has_intervals = forecast.kind != "point"
    page.section("Forecasts")
    page.figure(
        "nodes",
        diagnostics.node_intervals(forecast, has_intervals),
        "Held-out nodes and their forecasts",
        "Dots are responses, and the line is the median.",
        "The bands are the 50% and 90% intervals." if has_intervals else "",
    )
    if record.fit["folds"] > 1:
        folds = range(1, record.fit["folds"] + 1)
        blocks = [(str(k), score(forecast.filter(pl.col("fold") == k))) for k in folds]
        page.subsection("By fold")
        page.table(tables.score_table("fold", blocks))
