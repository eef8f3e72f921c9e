"""Identify a member's graph-aware shapes, as `identify` does the local ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gnl_models.additive.graph_shapes import ShapeStream
from gnl_models.additive.identify import free_shapes, main_effects
from gnl_models.additive.layout import Layout
from gnl_models.neural.axes import Batch
from gnl_models.neural.layers import state_of

Measure = Callable[[Batch, Tensor], Sequence[Tensor]]
"""Sums over a batch's cells, given the mask `[node, origin, 1]` of those with a reading."""
Total = Callable[[Measure], list[np.ndarray]]
"""Adds up a measure over the training cells."""


@dataclass(frozen=True)
class Settled:
    """What the stream gave up to the local `shapes [row, parameter]` and `levels [node,
    parameter]`; and its centred `tables`, with the training cells' `share` of each entry.
    """

    shapes: np.ndarray
    levels: np.ndarray
    tables: np.ndarray
    share: np.ndarray


@torch.no_grad()
def settle(stream: ShapeStream, layout: Layout, total: Total, position: int) -> Settled:
    """Take out of the stream, in place, each term's mean and its own feature's main effect."""
    trained = stream.tables(position)

    def weigh(batch: Batch, mask: Tensor) -> list[Tensor]:
        weights = torch.zeros_like(trained, dtype=torch.float64).flatten(2).contiguous()
        for at, weight in stream.locate(state_of(batch, stream.shared), batch):
            weights.scatter_add_(2, at, (weight * mask.flatten()).double().expand_as(at))
        return [weights.view(trained.shape), mask.sum(dim=(1, 2))]

    weights, cells = total(weigh)
    weights, tables = weights.clip(0), trained.double().cpu().numpy()
    moved = np.zeros(tables.shape[:3])
    shapes = np.zeros((layout.size, len(layout.node_intercept)))
    # f(s) cannot see the node's own feature, so only f(x, s) may hold a part of its local shape.
    for place, k in enumerate(stream.outputs if stream.sees_self else ()):
        for j, block in free_shapes(layout, k).items():
            if j < stream.shared:
                at = (place, j, slice(len(block.rows)))
                by_row, _ = main_effects(tables[at][None], weights[at])
                moved[at] = shapes[block.rows, k] = by_row[0]
    stream.moved[position] = torch.from_numpy(moved)

    (sums,) = total(lambda batch, mask: [(stream.terms(batch) * mask[..., 0]).double().sum(dim=3)])
    overall = sums.sum(axis=2, keepdims=True) / cells.sum()
    by_node = layout.node_intercept[stream.outputs, None, None] & (cells > 0)
    centres = np.where(by_node, sums / np.maximum(cells, 1), overall)
    stream.centres[position] = torch.from_numpy(centres)
    levels = np.zeros((len(cells), shapes.shape[1]))
    levels[:, stream.outputs] = centres.sum(axis=1).T
    return Settled(shapes, levels, tables - (moved + overall)[..., None], weights / cells.sum())
