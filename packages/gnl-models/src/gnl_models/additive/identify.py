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
        free = free_shapes(layout, k)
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
    values = table[:, block.rows]
    by_row, by_column = main_effects(values, weight[block.rows], into_first, second is not None)
    if second is not None:
        table[:, second.rows] += by_column
    table[:, block.rows] = values - by_row[:, :, None] - by_column[:, None, :]
    if first is not None:
        table[:, first.rows] += by_row
    elif into_first and node_levels is not None:
        node_levels += by_row


def main_effects(
    values: np.ndarray, weight: np.ndarray, first: bool = True, second: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The effects of rows and of columns whose sum best fits tables `[member, row, column]`.

    An effect that is not asked for is zero.
    """
    joint = weight / weight.sum()
    joint += _INDEPENDENCE * np.outer(joint.sum(axis=1) + 1e-9, joint.sum(axis=0) + 1e-9)
    down, across = joint.sum(axis=1), joint.sum(axis=0)
    # Weighted least squares. Solving for the second effect first keeps it small with many nodes.
    row_means = (values * joint).sum(axis=2) / down * first
    given_row = joint / down[:, None] * first
    by_column = np.zeros((len(values), len(across)))
    if second:
        normal = np.eye(len(across)) - (joint.T @ given_row) / across[:, None]
        right = ((values * joint).sum(axis=1) - row_means @ joint) / across
        by_column = np.linalg.lstsq(normal, right.T, rcond=1e-9)[0].T
    return row_means - by_column @ given_row.T, by_column


def free_shapes(layout: Layout, parameter: int) -> dict[int, Block]:
    """By feature, a parameter's one-feature terms that can take up any function of it."""
    blocks = (block for block in layout.blocks if block.used[parameter])
    return {block.axes[0]: block for block in blocks if block.term.kind in _FREE_KINDS}
