"""The sections of a report that explain an additive model."""

import polars as pl

from gnl_eval.explain import tables
from gnl_eval.explain.decomposition import GRAPH_KINDS, GRAPH_PAIR
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.importance import HIGH_CONCURVITY
from gnl_eval.explain.text import Table, at_horizon, count, listing, percent
from gnl_eval.explain.units import Units, parameter_units
from gnl_eval.report import plots
from gnl_eval.report.figures import maps
from gnl_eval.report.figures.network import Network
from gnl_eval.report.page import Page

DENSITY_READING = "The grey strip is the density of the training data, on a square-root scale."
_ALL_LARGE = 9  # up to this many terms, none is a thumbnail
_MOST_ROWS = 10
_MOST_SLOPES = 3
_KIND_READINGS = {
    "pair": "A pair term is a surface, with dots where the data are common.",
    "node_profile": "A profile by node has a line a node, the three strongest in colour.",
}


def add_decomposition(page: Page, explanation: Explanation) -> None:
    """Each parameter's formula."""
    page.text(
        "Before its link, each parameter is exactly the sum of its terms. Every learned term",
        "averages zero on the training data, so it reads as a departure from the usual.",
    )
    parameters = parameter_units(explanation.family).values()
    for units in parameters:
        page.formula(tables.formula(explanation, units, most=3))
    page.text("Each f is a learned shape.", *dict.fromkeys(units.link_note for units in parameters))


def add_importance(page: Page, explanation: Explanation) -> None:
    """Which terms are large, and which overlap."""
    if explanation.importance.is_empty():
        return
    horizon = explanation.horizons[0]
    page.figure(
        "importance",
        plots.importance_bars(explanation),
        "Term importance",
        f"The standard deviation of the largest terms on the training data{at_horizon(horizon)},",
        "in link units. Compare bars within a parameter only.",
    )
    overlaps = explanation.concurvity.filter(horizon=horizon).join(
        explanation.importance, on=["parameter", "horizon", "term"], maintain_order="left"
    )
    if overlaps.is_empty():
        return
    entangled = overlaps.filter(pl.col("concurvity") >= HIGH_CONCURVITY)
    page.subsection("Concurvity")
    page.text(
        "Concurvity is the share of a term's variance that the parameter's other terms explain.",
        f"From {HIGH_CONCURVITY} on, terms overlap too much to be read apart: their sum is sound,",
        "but not how it is split between them.",
        f"That is so for {len(entangled)} of {len(overlaps)} terms; the largest are listed first."
        if len(entangled)
        else "No term reaches that.",
    )
    clear = overlaps.filter(pl.col("concurvity") < HIGH_CONCURVITY).sort(
        "concurvity", descending=True, maintain_order=True
    )
    shown = pl.concat([entangled.sort("share", descending=True, maintain_order=True), clear]).head(
        _MOST_ROWS
    )
    rows = [
        (
            row["parameter"],
            row["term"],
            f"{row['concurvity']:.2f}",
            row["closest"],
            f"{row['correlation']:+.2f}",
            "no" if row["concurvity"] >= HIGH_CONCURVITY else "yes",
        )
        for row in shown.iter_rows(named=True)
    ]
    page.table(
        Table(
            ("parameter", "term", "concurvity", "closest term", "correlation", "can be read alone"),
            rows,
        )
    )


def add_features(page: Page, explanation: Explanation) -> None:
    """What the terms' names stand for."""
    if (features := tables.feature_table(explanation)).rows:
        page.subsection("What the terms measure")
        page.table(features)


def add_shapes(page: Page, explanation: Explanation) -> None:
    """Every term of every parameter: the largest in full, and the rest as thumbnails."""
    shapes = explanation.shapes
    page.text(
        "Each panel shows a term against its feature, in the feature's own units.",
        DENSITY_READING,
        "Trust a shape where the data are dense. It shows an association, not a cause.",
        _band_reading(shapes),
        *(reading for kind, reading in _KIND_READINGS.items() if kind in shapes["kind"]),
    )
    for position, units in enumerate(parameter_units(explanation.family).values()):
        page.subsection(units.title)
        _add_parameter(page, explanation, units, large=6 if position < 2 else 3)


def _band_reading(shapes: pl.DataFrame) -> str:
    if shapes["lower"].is_null().all():
        return ""
    if "band" in shapes.columns and "credible" in shapes["band"]:
        return "Blue bands are pointwise 95% credible intervals."
    return "Blue bands show the variation between seeds; they are not confidence intervals."


def _add_parameter(page: Page, explanation: Explanation, units: Units, large: int) -> None:
    name = units.parameter
    terms = [t for t in plots.ranked_shapes(explanation, name) if t["kind"][0] not in GRAPH_KINDS]
    if not terms:
        page.text(f"{name} has no local terms.")
        return
    large = len(terms) if len(terms) <= _ALL_LARGE else large
    horizons = explanation.horizons
    page.figure(
        f"local_shape_{name}",
        plots.shape_panels([(units, term) for term in terms[:large]]),
        f"The terms of {name}, largest first",
        units.reading,
        f"All are at horizon {horizons[0]}; thin curves are at {listing(horizons[1:])}."
        if horizons[1:]
        else "",
    )
    if rest := terms[large:]:
        # Sorted slopes all look alike, and a model may have dozens.
        unseen = [t["term"][0] for t in rest if t["kind"][0] == "node_slope"][_MOST_SLOPES:]
        page.figure(
            f"other_shapes_{name}",
            plots.shape_thumbnails(units, [t for t in rest if t["term"][0] not in unseen]),
            f"The {count(len(rest), 'smaller term')} of {name}",
            "Each has its own scale, with its range beneath.",
            f"Of them, {count(len(unseen), 'lesser slope')} by node are drawn only by plot_shapes."
            if unseen
            else "",
        )
    page.table(tables.linear_effects(explanation, units))
    page.bullets(tables.level_effects(explanation, units))


def add_node_effects(page: Page, explanation: Explanation, network: Network) -> None:
    """A map of each parameter's node intercepts."""
    rows = explanation.shapes.filter(kind="node_intercept", horizon=explanation.horizons[0])
    units = parameter_units(explanation.family)
    panels = [
        (
            f"{name}: node intercept",
            network.arrange(part["node"].to_list(), part["value"].to_list()),
            bool(units[name].ratio),
        )
        for name in list(units)[:2]
        if len(part := rows.filter(parameter=name))
    ]
    if panels:
        page.subsection("Node effects")
        page.figure(
            "node_intercepts",
            maps.signed_maps(network, panels),
            "How each node differs from the rest, all else being equal",
            network.placement,
        )


def add_contributions(
    page: Page, explanation: Explanation, network: Network, timed: bool = True
) -> None:
    """Maps of the graph term of each parameter, at the first horizon, and its shapes if any."""
    page.text(
        "The graph term is what other nodes add to a node's forecast. The first map shows its",
        "typical size (root mean square) over the test part. The others show it with its sign, "
        "on one scale, when it was strongest and calmest:"
        if timed
        else "size, and the second its sign too:",
        "red raises the parameter, and blue lowers it.",
        network.placement,
    )
    units = parameter_units(explanation.family)
    nodes = explanation.contributions["nodes"]
    for name, by_horizon in explanation.contributions["parameters"].items():
        horizon = min(by_horizon, key=int)
        sizes = sorted(zip(by_horizon[horizon]["typical"], nodes, strict=True), reverse=True)
        largest = [node for size, node in sizes[:3] if size]
        page.figure(
            f"graph_contribution_{name}",
            maps.contribution_maps(network, nodes, by_horizon[horizon], units[name]),
            f"The graph term of {name}{at_horizon(horizon)}",
            f"It is largest at {listing(largest)}." if largest else "It is zero at every node.",
        )
    if explanation.shapes["kind"].is_in(GRAPH_KINDS).any():
        _add_graph_shapes(page, explanation)


def _add_graph_shapes(page: Page, explanation: Explanation) -> None:
    page.subsection("Graph-aware shapes")
    page.text(
        "The graph term is the sum of these shapes. Each reads a summary of one feature: its mean",
        "over the node's neighbours, with learned weights, in the feature's own units.",
        "Each surface also reads the node's own value, and has dots where the data are common. "
        "What it said of that value alone was moved to the local shape."
        if GRAPH_PAIR in explanation.shapes["kind"]
        else DENSITY_READING,
    )
    for name, units in parameter_units(explanation.family).items():
        terms = [t for t in plots.ranked_shapes(explanation, name) if t["kind"][0] in GRAPH_KINDS]
        if terms:
            rest = terms[_ALL_LARGE:]
            page.figure(
                f"graph_shapes_{name}",
                plots.shape_panels([(units, term) for term in terms[:_ALL_LARGE]]),
                f"What the neighbours add to {name}, largest first",
                units.reading,
                f"Another {count(len(rest), 'shape')} are drawn only by plot_shapes."
                if rest
                else "",
            )


def add_gates(page: Page, explanation: Explanation) -> None:
    """The gates, and what they don't say."""
    page.text(
        tables.GATE_READING,
        "For evidence, compare with the same model without the graph, as the merit probe does.",
    )
    page.table(tables.gate_table(explanation.gates))


def add_edges(page: Page, edges: pl.DataFrame, network: Network) -> None:
    """The edges, with the learned long-range ones apart from the given ones."""
    kinds = set(edges["kind"])
    page.figure(
        "edges",
        maps.edge_maps(network, edges),
        "The edges along which nodes inform each other",
        "Heavier edges are darker.",
        "No graph was given, so one was derived from the training part."
        if "derived" in kinds
        else "",
        "Learned long-range edges are not in your graph: they link nodes whose series help to "
        "predict each other, which need not mean that they are connected."
        if "learned" in kinds
        else "",
    )
    learned = edges.filter(kind="learned").sort(
        "learned_weight", descending=True, nulls_last=True, maintain_order=True
    )
    rows = [
        (source, target, percent(weight))
        for source, target, weight in learned.select("source", "target", "learned_weight")
        .head(_MOST_ROWS)
        .iter_rows()
    ]
    page.table(Table(("strongest learned edges: from", "to", "share of its attention"), rows))
