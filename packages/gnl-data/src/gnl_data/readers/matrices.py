"""Graphs from labelled matrices and DCRNN pickles."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError
from gnl_data.ids import check_ids, positions, respell
from gnl_data.readers.cells import Table
from gnl_data.readers.pickles import read_adjacency
from gnl_data.readers.weights import WHICH_KIND, Edges


def read_pickled_edges(path: Path, config: DataConfig) -> Edges:
    """Read a DCRNN pickle."""
    nodes, matrix = read_adjacency(path)
    return _from_matrix(nodes, matrix, config, str(path))


def read_matrix(table: Table, config: DataConfig) -> Edges | None:
    """Read a square table whose rows are sources and whose columns are targets."""
    if len(table.header) == len(table) + 2:
        table = table.without_index()
    if len(table.header) != len(table) + 1 or not len(table):
        return None
    sources = table.text(0).to_list()
    targets = respell(table.header[1:], like=filter(None, sources))
    if set(sources) != set(targets) or len(set(sources)) < len(sources):
        return None
    if len(table) == 1 and table.text(1)[0] == sources[0]:  # Two edges, the second a self-loop.
        return None
    matrix = table.numbers(table.others(0))[:, positions(sources, among=targets)]
    return _from_matrix(sources, matrix, config, table.source)


def _from_matrix(
    nodes: Sequence[str], matrix: np.ndarray, config: DataConfig, source: str
) -> Edges:
    between = matrix[~np.eye(len(nodes), dtype=bool)]
    full = len(nodes) > 2 and (between > 0).all() and between.min() < between.max()
    if config.graph_kind is None and full and not np.nan_to_num(matrix.diagonal()).any():
        raise DataError(
            f"{source}: a full matrix with a zero diagonal may hold distances. {WHICH_KIND}"
        )
    listed = ~np.isnan(matrix) & (matrix != 0)
    if config.graph_kind == "distances":  # Off the diagonal, a zero is no road and not a short one.
        np.fill_diagonal(listed, matrix.diagonal() == 0)
    rows, columns = np.nonzero(listed)
    for edge in np.flatnonzero(matrix[rows, columns] < 0)[:1]:
        pair = f"{nodes[rows[edge]]!r} -> {nodes[columns[edge]]!r}"
        raise DataError(f"{source}: the edge {pair} is negative. Give a number, 0 or more.")
    return Edges(
        check_ids(nodes), rows, columns, matrix[rows, columns], config.graph_kind or "weights"
    )
