"""Apply screening rules to data as they are read."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gnl_data.config.data import DataConfig
from gnl_data.dataset import Dataset, load_panel
from gnl_data.errors import DataError, listing
from gnl_data.graph import Graph
from gnl_data.ids import positions
from gnl_data.panel import Panel
from gnl_data.screening.matching import invalid_rows, match_rules
from gnl_data.screening.rules import Rules, read_rules


def apply_rules(dataset: Dataset, path: str | Path) -> Dataset:
    """The data without excluded series, invalid readings and edges between forbidden pairs."""
    rules, unmatched = match_rules(read_rules(path), dataset.panel, str(path))
    panel = _screen_panel(dataset.panel, rules)
    if np.isnan(panel.values).all():
        raise DataError(f"{path}: these rules leave no reading at all. Remove some.")
    kept = set(panel.nodes)
    forbidden = dataset.forbidden | {frozenset((a, b)) for a, b, _ in rules.pairs()}
    forbidden = frozenset(pair for pair in forbidden if pair <= kept)
    graph, notes = dataset.graph, []
    if rules.excluded:
        notes.append(f"Screening excluded {listing(rules.excluded)}.")
    if rules.invalid:
        voided = np.isnan(panel.values).sum(axis=0)
        voided -= np.isnan(dataset.panel.select(panel.nodes).values).sum(axis=0)
        where = f", of {listing(np.array(panel.nodes)[voided > 0])}" if voided.any() else ""
        notes.append(f"Readings that screening made missing: {voided.sum():,}{where}.")
    if graph is not None:
        graph = _without(graph.select(panel.nodes), forbidden)
    if forbidden:
        notes.append(f"Pairs of series that screening keeps apart: {len(forbidden):,}.")
    if unmatched:
        notes.append(f"Optional rules found no series for {listing(unmatched, 20)}.")
    digest = hashlib.sha256(Path(path).expanduser().read_bytes()).hexdigest()
    return replace(
        dataset,
        panel=panel,
        graph=graph,
        forbidden=forbidden,
        rules=rules.to_json(),
        notes=(*dataset.notes, *(notes or [f"{path} holds no rule, so nothing was screened."])),
        digests=dataset.digests | {"rules": digest},
    )


def load_screened_panel(
    config: DataConfig,
    frames: Mapping[str, Any] | None = None,
    *,
    like: Panel,
    future: Any = None,
    rules: Mapping[str, Any] | None = None,
) -> Panel:
    """`load_panel` for a model that was fitted under `rules`, as `Dataset.rules` kept them."""
    if not rules:
        return load_panel(config, frames, like=like, future=future)
    matched = Rules.model_validate(rules)
    panel = load_panel(config, frames, like=like, future=future, without=matched.excluded)
    return _screen_panel(panel, matched)


def _screen_panel(panel: Panel, rules: Rules) -> Panel:
    """Apply rules whose names are ids, as `match_rules` gives them."""
    excluded = set(rules.excluded)
    kept = panel.select([node for node in panel.nodes if node not in excluded])
    return replace(kept, values=np.where(invalid_cells(kept, rules), np.nan, kept.values))


def invalid_cells(panel: Panel, rules: Rules) -> np.ndarray:
    """Which cells `[time, node]` the rules void."""
    invalid = np.zeros(panel.values.shape, bool)
    for rule in rules.invalid:
        columns = positions(rule.series, among=panel.nodes)
        invalid[invalid_rows(rule, panel.timeline), columns[columns >= 0]] = True
    return invalid


def _without(graph: Graph, pairs: frozenset[frozenset[str]]) -> Graph:
    size = len(graph.nodes)
    a, b = positions((node for pair in pairs for node in pair), graph.nodes).reshape(-1, 2).T
    kept = ~np.isin(graph.source * size + graph.target, np.r_[a * size + b, b * size + a])
    return Graph(graph.nodes, graph.source[kept], graph.target[kept], graph.weight[kept])
