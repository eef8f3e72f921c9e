"""The additive predictor while it trains."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gnl_models.additive.bases import NODE_INTERCEPT_PRIOR, NODE_SLOPE_PRIOR, TABLE_RATE, term_basis
from gnl_models.additive.graph_shapes import ShapeStream
from gnl_models.additive.layout import Block, Layout
from gnl_models.additive.sparsity import Sparsity, group_norms
from gnl_models.neural.axes import Batch
from gnl_models.neural.design import Design
from gnl_models.neural.layers import ByHorizon
from gnl_models.streams.stream import BaseStream

# How fast the other kinds of weight move eta, beside `TABLE_RATE`.
_INTERCEPT, _LINE, _NODE, _SLOPE = 1.5, 0.6, 0.3, 0.1


@dataclass(frozen=True)
class Tables:
    """The local terms at one horizon, in raw units.

    `shapes` is `[row, parameter]`; `slopes` is `[node, feature, parameter]`, on scaled features;
    `levels` is `[node, 1, parameter]`, and holds all that is constant for a node.
    """

    shapes: Tensor
    slopes: Tensor | None
    levels: Tensor

    def evaluate(self, layout: Layout, batch: Batch) -> Tensor:
        """Their sum, `[node, origin, parameter]`."""
        total = layout.look_up(self.shapes, batch) + self.levels
        return total if self.slopes is None else torch.baddbmm(total, batch.scaled, self.slopes)


class _Group(nn.Module):
    """Terms that share a basis."""

    basis: Tensor
    prior: Tensor
    rate: Tensor

    def __init__(self, blocks: list[Block], design: Design) -> None:
        super().__init__()
        first = blocks[0]
        features = [design.features.features[name] for name in first.term.features]
        basis, prior = term_basis(first.term, features, [design.axes[j] for j in first.axes])
        copies = design.nodes if first.term.kind == "node_profile" else 1
        used = np.repeat([block.used for block in blocks], copies, axis=0).ravel()
        rate = used * (_LINE if first.term.kind == "linear" else TABLE_RATE)
        for name, values in (("basis", basis), ("prior", prior), ("rate", rate)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.has_line = first.term.kind == "smooth"
        self.monotone = first.term.kind == "monotone"
        # At zero, the absolute value that keeps a monotone term's steps positive has no gradient.
        start = torch.full((basis.shape[1], len(used)), 0.01 if self.monotone else 0.0)
        self.weights = ByHorizon(design.horizons, start)

    def coefficients(self, horizon: int) -> Tensor:
        values = self.weights(horizon) * self.rate
        return values.abs() if self.monotone else values


class AdditiveNetwork(nn.Module):
    """Local terms, plus a graph stream if there is one.

    The local weights start at zero, so a fit with and one without the stream start alike.
    """

    node_rate: Tensor
    slope_rate: Tensor

    def __init__(
        self,
        design: Design,
        layout: Layout,
        stream: BaseStream | None,
        sparsity: Sparsity | None = None,
    ) -> None:
        super().__init__()
        self.layout, self.stream, self.sparsity = layout, stream, sparsity
        self.outputs, nodes, horizons = len(design.terms), design.nodes, design.horizons
        self.groups = nn.ModuleList(_Group(blocks, design) for blocks in layout.groups)
        self.intercept = ByHorizon(horizons, torch.zeros(1, 1, self.outputs))
        self.node_intercept = self.node_slopes = None
        if layout.node_intercept.any():
            self.node_intercept = ByHorizon(horizons, torch.zeros(nodes, 1, self.outputs))
        if layout.slopes.any():
            self.node_slopes = ByHorizon(horizons, torch.zeros(nodes, *layout.slopes.shape))
        rates = {"node_rate": layout.node_intercept * _NODE, "slope_rate": layout.slopes * _SLOPE}
        for name, values in rates.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def tables(self, horizon: int) -> tuple[Tables, Tensor]:
        """The local terms at the horizon in this position, and their penalty."""
        levels = self.intercept(horizon) * _INTERCEPT
        shapes, penalty, slopes = [levels.new_zeros(0, self.outputs)], levels.new_zeros(()), None
        for group in self.groups:
            assert isinstance(group, _Group)
            coefficients = group.coefficients(horizon)
            shapes.append((group.basis @ coefficients).view(-1, self.outputs))
            penalty = penalty + (coefficients * (group.prior @ coefficients)).sum()
            if self.sparsity:
                sizes = group_norms(coefficients, group.has_line).view(-1, self.outputs)
                penalty = penalty + (sizes * sizes.new_tensor(self.sparsity.own)).sum()
        if self.node_intercept is not None:
            own = self.node_intercept(horizon) * self.node_rate
            levels, penalty = levels + own, penalty + NODE_INTERCEPT_PRIOR * own.square().sum()
        if self.node_slopes is not None:
            slopes = self.node_slopes(horizon) * self.slope_rate
            penalty = penalty + NODE_SLOPE_PRIOR * slopes.square().sum()
        return Tables(torch.cat(shapes), slopes, levels), penalty

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        tables, penalty = self.tables(batch.horizon)
        raw = tables.evaluate(self.layout, batch)
        if self.stream is None:
            return raw, penalty
        if self.sparsity and isinstance(self.stream, ShapeStream):
            sizes = self.stream.sizes(batch.horizon)
            penalty = penalty + (sizes.T * sizes.new_tensor(self.sparsity.neighbours)).sum()
        return raw + self.stream(batch), penalty + self.stream.penalty()
