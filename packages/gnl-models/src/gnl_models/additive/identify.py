"""Make the decomposition unique, without changing its sum.

Each term gets mean zero on the training cells, and whatever a simpler term can express moves into
it. Terms are linear in their table rows, so all of this needs only how much weight the training
cells put on each row. Arrays have a leading axis for the members of an ensemble.
"""

from dataclasses import dataclass

import numpy as np

from gnl_models.additive.layout import Block, Layout
from gnl_models.neural.design import Design

_FREE_KINDS = ("smooth", "cyclic", "categorical")
# Where two features never meet, a pinch of independence keeps their main effects defined.
_INDEPENDENCE = 0.01


@dataclass(frozen=True)
class Usage:
    """Sums over the training cells: weight on each `row`, and for each node its `cells`, its
    `scaled` features `[node, feature]` and its `graph` term `[member, node, parameter]`.
    `graph_squares` is that of the members' mean term, `[node, parameter]`.
    """

    rows: np.ndarray
    cells: np.ndarray
    scaled: np.ndarray
    graph: np.ndarray
    graph_squares: np.ndarray


@dataclass(frozen=True)
class Identified:
    """A node's slope term is `slopes * scaled - slope_centres`, and its graph term is the
    stream's output minus `graph_centres`. `levels` is the intercept plus the node intercepts.
    """

    shapes: np.ndarray
    slopes: np.ndarray
    slope_centres: np.ndarray
    levels: np.ndarray
    intercept: np.ndarray
    graph_centres: np.ndarray


def identify(
    design: Design,
    layout: Layout,
    usage: Usage,
    shapes: np.ndarray,
    slopes: np.ndarray,
    levels: np.ndarray,
) -> Identified:
    """Rearrange `shapes [member, row, parameter]`, `slopes [member, node, feature, parameter]` and
    `levels [member, node, parameter]`.
    """
    shapes, slopes, levels = (np.array(a, np.float64) for a in (shapes, slopes, levels))
    slope_centres, graph_centres = np.zeros_like(slopes), np.zeros_like(levels)
    node_share, cells = usage.cells / usage.cells.sum(), np.maximum(usage.cells, 1)
    for k, by_node in enumerate(layout.node_intercept):
        table, blocks = shapes[..., k], [block for block in layout.blocks if block.used[k]]
        mains = {block.axes[0]: block for block in blocks if block.term.is_main}
        free = {j: block for j, block in mains.items() if block.term.kind in _FREE_KINDS}
        for block in blocks:
            if block.rows.ndim == 2:
                _purify(block, table, usage.rows, free, levels[..., k] if by_node else None)
        for j in map(int, np.flatnonzero(layout.slopes[:, k])):
            if mains[j].term.kind in ("smooth", "linear"):
                common = slopes[:, :, j, k] @ node_share
                slopes[:, :, j, k] -= common[:, None]
                table[:, mains[j].rows] += np.outer(common, design.axes[j].scaled_knots)
            means = slopes[:, :, j, k] * usage.scaled[:, j] / cells
            slope_centres[:, :, j, k] = means if by_node else (means @ node_share)[:, None]
        means = usage.graph[..., k] / cells
        overall = (means @ node_share)[:, None]
        graph_centres[..., k] = np.where(by_node & (usage.cells > 0), means, overall)
        levels[..., k] += slope_centres[..., k].sum(axis=2) + graph_centres[..., k]
        for block in blocks:
            rows = block.rows.ravel()
            mean = table[:, rows] @ usage.rows[rows] / usage.cells.sum()
            table[:, rows] -= mean[:, None]
            levels[..., k] += mean[:, None]
    return Identified(shapes, slopes, slope_centres, levels, node_share @ levels, graph_centres)


def graph_spread(usage: Usage, centres: np.ndarray) -> np.ndarray:
    """Each parameter's gate: the standard deviation of its centred graph term."""
    sums = usage.graph.mean(axis=0)
    squares = usage.graph_squares - 2 * centres * sums + usage.cells[:, None] * centres**2
    spread = np.sqrt(np.maximum(squares.sum(axis=0), 0) / usage.cells.sum())
    return np.where(spread > 1e-6, spread, 0.0)  # Less than that is the rounding of a constant.


def _purify(
    block: Block,
    table: np.ndarray,
    weight: np.ndarray,
    mains: dict[int, Block],
    node_levels: np.ndarray | None,
) -> None:
    """Move the best-fitting sum of two main effects out of a two-way table, in place."""
    is_pair = block.term.kind == "pair"
    first, second = (mains.get(block.axes[0]) if is_pair else None), mains.get(block.axes[-1])
    into_first = first is not None or (not is_pair and node_levels is not None)
    joint = weight[block.rows] / weight[block.rows].sum()
    joint += _INDEPENDENCE * np.outer(joint.sum(axis=1) + 1e-9, joint.sum(axis=0) + 1e-9)
    values, down, across = table[:, block.rows], joint.sum(axis=1), joint.sum(axis=0)
    # Weighted least squares. Solving for the second effect first keeps it small with many nodes.
    row_means = (values * joint).sum(axis=2) / down * into_first
    given_row = joint / down[:, None] * into_first
    by_column = np.zeros((len(table), len(across)))
    if second is not None:
        normal = np.eye(len(across)) - (joint.T @ given_row) / across[:, None]
        right = ((values * joint).sum(axis=1) - row_means @ joint) / across
        by_column = np.linalg.lstsq(normal, right.T, rcond=1e-9)[0].T
        table[:, second.rows] += by_column
    by_row = row_means - by_column @ given_row.T
    table[:, block.rows] = values - by_row[:, :, None] - by_column[:, None, :]
    if first is not None:
        table[:, first.rows] += by_row
    elif into_first and node_levels is not None:
        node_levels += by_row
