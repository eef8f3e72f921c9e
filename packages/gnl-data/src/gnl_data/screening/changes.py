"""An account of what rules did to the data, in plain JSON values."""

from typing import Any

import numpy as np

from gnl_data.dataset import Dataset
from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.screening.matching import invalid_rows
from gnl_data.screening.rules import Rules


def altered_ranges(panel: Panel, rules: Rules) -> list[dict[str, Any]]:
    """Each unbroken run of readings that the rules take from an unscreened panel, ends included.

    A reading that several rules cover is listed once, under the first.
    """
    left, timeline = ~np.isnan(panel.values), panel.timeline
    columns = {node: column for column, node in enumerate(panel.nodes)}
    spans = [
        *(("excluded", rule, slice(0, timeline.length)) for rule in rules.exclude),
        *(("made missing", rule, invalid_rows(rule, timeline)) for rule in rules.invalid),
    ]
    ranges = []
    for action, rule, rows in spans:
        for node in rule.series:
            taken = np.r_[False, left[rows, columns[node]], False]
            for start, stop in np.flatnonzero(np.diff(taken)).reshape(-1, 2) + rows.start:
                ranges.append(
                    {
                        "series": node,
                        "action": action,
                        "first": timeline.label(start),
                        "last": timeline.label(stop - 1),
                        "cells": int(stop - start),
                        "reason": rule.reason,
                    }
                )
            left[rows, columns[node]] = False
    return ranges


def removed_edges(before: Dataset, after: Dataset) -> list[tuple[str, str]]:
    """The (source, target) edges that left the graph, with their series or as forbidden."""
    return sorted(_edges(before.graph) - _edges(after.graph))


def _edges(graph: Graph | None) -> set[tuple[str, str]]:
    return set(graph.to_frame().drop("weight").iter_rows()) if graph else set()
