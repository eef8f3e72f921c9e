"""What a mixture of draws is unsure of: its forecasts, gates, maps and edges."""

import polars as pl

from gnl_eval.explain import mixture
from gnl_eval.explain.text import Table, count, number, percent
from gnl_eval.explain.units import parameter_units
from gnl_eval.report.figures import credible, maps
from gnl_eval.report.figures.network import Network
from gnl_eval.report.page import Page
from gnl_eval.runs.record import RunRecord

EPISTEMIC_READING = (
    "The epistemic part is doubt about the graph term alone. The local terms are point estimates, "
    "and the likelihood takes all cells as independent, so read it as a lower bound."
)
_MOST_EDGES = 10


def add(page: Page, record: RunRecord) -> None:
    """The split of the variance, credible intervals and edge probabilities, if the run has any."""
    draws, explanation = record.tables.get(mixture.GATE_DRAWS), record.explanation
    if draws is None or explanation is None:
        return
    page.section("Uncertainty")
    page.answer(*mixture.variance_reading(record.forecast))
    page.text(
        EPISTEMIC_READING,
        "This section is about the fit that forecast the test part, not the refit on all rows."
        if record.fit["refit"] == "all"
        else "",
    )
    page.figure(
        "variance",
        credible.variance_panels(record.forecast.table),
        "Aleatoric and epistemic variance on the test part",
        "Dots above the blue line mean that errors there were larger than the model expected.",
    )
    page.subsection("Credible intervals for the gates")
    page.figure(
        "gate_draws",
        credible.gate_histograms(draws),
        f"The gates in {count(draws['draw'].n_unique(), 'draw')}",
        "The band is the 90% credible interval, and the line the gate of the mean graph term.",
        "Each draw adds noise of its own, so its gate is usually the larger. A gate is a spread,",
        "which is never negative: an interval above zero is no evidence that the graph helps.",
    )
    page.table(mixture.gate_intervals(draws))
    page.bullets(mixture.gate_reading(draws))
    network = Network.place(record.nodes, explanation.edges)
    _add_maps(page, record.tables[mixture.MAP_INTERVALS], network, explanation.family)
    if (edges := record.tables.get(mixture.EDGE_PROBABILITIES)) is not None:
        _add_edges(page, edges, record.config["model"]["posterior"]["edge_prior"])


def _add_maps(page: Page, intervals: pl.DataFrame, network: Network, family: str) -> None:
    page.subsection("Credible intervals for the maps")
    page.text(
        "Each row shows the ends of every node's 90% credible interval on one scale, and then",
        "its width on a scale of its own.",
        network.placement,
    )
    for name, units in parameter_units(family).items():
        own = intervals.filter(parameter=name)
        if own.is_empty():
            continue
        typical, strongest = own.filter(map="typical"), own.filter(map="strongest")
        sure = strongest.filter((pl.col("lower") > 0) | (pl.col("upper") < 0))
        page.figure(
            f"graph_interval_{name}",
            maps.interval_maps(network, typical, strongest, bool(units.ratio)),
            f"The graph term of {name}: its typical size, and its value when it was strongest",
            f"At that time, {strongest['time'][0][:16]}, the interval excludes zero at",
            f"{len(sure):,} of {count(len(strongest), 'node')}.",
        )


def _add_edges(page: Page, edges: pl.DataFrame, prior: float) -> None:
    page.subsection("Edge probabilities")
    page.text(
        f"Every edge began with a probability of {percent(prior, 0)}.",
        mixture.edge_reading(edges),
        "A low probability says that the forecasts are better without the edge, not that the",
        "link does not exist. All of them are in tables/edge_probabilities.parquet.",
    )
    page.figure(
        "edge_probabilities",
        credible.probability_panels(edges, prior),
        "The learned probability of each edge",
        "The dashed line is the prior.",
    )
    rows = [
        (row["source"], row["target"], number(row["weight"], 3), percent(row["probability"]))
        for row in edges.sort("probability", "source", "target").head(_MOST_EDGES).to_dicts()
    ]
    page.table(Table(("least likely edges: from", "to", "weight", "probability"), rows))
