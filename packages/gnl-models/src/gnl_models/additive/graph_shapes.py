"""Graph-aware shapes: the graph term as a sum of shapes, one for each feature of the state.

    s_j[i] = sum over neighbours k of w_j[k -> i] * x_j[k],   with weights that sum to one
    g[i]   = sum over j of f_j(s_j[i]),   or of f_j(x_j[i], s_j[i]) if it is self-inclusive

A neighbour's weight is the product of its edge's share, a weight for its relation, and one that a
small network reads from its state. So s_j is in the feature's own units, and can learn to be the
upstream mean or the slowest neighbour's value. Only `f_j(x_j, s_j)` sees the node itself.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn

from gnl_data.config.terms import Term, smooth
from gnl_data.task.features import Feature
from gnl_models.additive.bases import TABLE_RATE, term_basis
from gnl_models.additive.sparsity import group_norms
from gnl_models.neural.axes import KNOTS, Axis, Batch
from gnl_models.neural.design import Design
from gnl_models.neural.layers import WEIGHT_PRIOR, ByHorizon, Output, state_of
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.pooling import Pooling, edge_penalty
from gnl_models.streams.stream import BaseStream, StreamShape

# The bound on a neighbour's log weight, which keeps the sums of weights within float32.
_MOST_ATTENTION = 8.0
# A relation's log weight has this prior precision. It moves faster than other weights, since a
# shape cannot form until its summary has settled.
_RELATION_PRIOR, _RELATION_RATE = 0.5, 3.0


def shape_name(feature: str) -> str:
    """The name of a feature's graph-aware term in decompositions and reports."""
    return f"{feature} of neighbours"


class _Summaries(nn.Module):
    """Maps states, and their features' scaled values, to summaries `[feature, cell]`."""

    def __init__(self, design: Design, edges: Neighbourhoods, shape: StreamShape) -> None:
        super().__init__()
        features, copies = design.shared, design.nodes if shape.embed else 1
        self.encode = nn.Linear(2 * features, shape.first_width, bias=False)
        self.sender = nn.Parameter(torch.zeros(copies, 1, shape.first_width))
        self.mix = nn.Linear(shape.first_width, shape.width)
        self.attention = Output(design.horizons, shape.width, features)
        self.pool = Pooling(edges, design.nodes, shape.learn_weights)
        self.relations = ByHorizon(design.horizons, torch.zeros(len(edges.relations), features))

    def forward(self, states: Tensor, values: Tensor, horizon: int) -> Tensor:
        hidden = self.mix(self.encode(states).add_(self.sender).relu_()).relu_()
        weight = self.attention(hidden, horizon).clamp(-_MOST_ATTENTION, _MOST_ATTENTION).exp()
        pooled = self.pool(torch.cat([weight * values, weight], dim=-1)).flatten(0, 1)
        by_relation = (_RELATION_RATE * self.relations(horizon)).softmax(dim=0).repeat(1, 2)
        # As one product with diagonal blocks, which is faster than multiplying and summing.
        total, mass = (by_relation.diag_embed().flatten(0, 1).T @ pooled.T).chunk(2)
        return total / mass.clamp(min=1e-12)  # A node with no neighbours gets the feature's mean.

    def penalty(self) -> Tensor:
        layers = (self.encode.weight, self.mix.weight, self.attention.matrix.values)
        total = WEIGHT_PRIOR * torch.cat([layer.flatten() for layer in layers]).square().sum()
        total = total + _RELATION_PRIOR * (_RELATION_RATE * self.relations.values).square().sum()
        return total + edge_penalty(self.pool)


class ShapeStream(BaseStream):
    """Its tables are `[parameter, feature, own knot, summary knot]`, for the parameters that have
    a graph term. A neighbour-focused table has a single own knot.

    `moved` and `centres` are zero until the fit is over. They then hold, for each horizon, what
    went to the local shapes `[parameter, feature, own knot]` and to the intercepts
    `[parameter, feature, node]`.
    """

    placement: Tensor
    knots: Tensor
    basis: Tensor
    prior: Tensor
    moved: Tensor
    centres: Tensor

    def __init__(self, design: Design, edges: Neighbourhoods, shape: StreamShape) -> None:
        super().__init__()
        self.shared, self.sees_self = design.shared, shape.sees_self
        self.outputs = [k for k, on in enumerate(shape.outputs) if on]
        sets = len(self.outputs) if shape.separate else 1
        self.summaries = nn.ModuleList(_Summaries(design, edges, shape) for _ in range(sets))

        own = design.axes[: design.shared]
        self.axes = [_summary_axis(axis) for axis in own]
        self.own_knots = max(len(axis.knots) for axis in own) if self.sees_self else 1
        features = design.features.features.values()
        bases = [self._basis(*each) for each in zip(features, own, self.axes, strict=False)]
        constants = {
            "knots": [axis.scaled_knots for axis in self.axes],
            "basis": [basis for basis, _, _ in bases],
            "prior": [prior for _, prior, _ in bases],
        }
        for name, values in constants.items():
            tensor = torch.tensor(np.array(values), dtype=torch.float32)
            self.register_buffer(name, tensor, persistent=False)
        self.register_buffer("placement", shape.placement(), persistent=False)

        terms, main = (len(self.outputs), design.shared), bases[0][2]
        self.main = ByHorizon(design.horizons, torch.zeros(*terms, main))
        if self.sees_self:
            # Horizons share an interaction's form, and each gives it a size.
            self.interaction = nn.Parameter(torch.zeros(*terms, self.basis.shape[2] - main))
            self.size = ByHorizon(design.horizons, torch.zeros(*terms, 1))
        horizons = len(design.horizons)
        self.register_buffer("moved", torch.zeros(horizons, *terms, self.own_knots))
        self.register_buffer("centres", torch.zeros(horizons, *terms, design.nodes))

    def _basis(self, feature: Feature, own: Axis, axis: Axis) -> tuple[np.ndarray, np.ndarray, int]:
        """A feature's basis and penalty, and how many of their columns are the main effect's."""
        feature = replace(feature, role="level")  # Even a mean of ages is an ordinary amount.
        basis, prior = term_basis(smooth("s"), [feature], [axis])
        if not self.sees_self:
            return basis, prior, len(prior)
        surface = Term(kind="pair", features=("x", "s"))
        both, both_prior = term_basis(surface, [feature] * 2, [own, axis])
        both = np.pad(both, ((0, self.own_knots * KNOTS - len(both)), (0, 0)))
        columns = np.hstack([np.tile(basis, (self.own_knots, 1)), both])
        return columns, block_diag(prior, both_prior), len(prior)

    def _coefficients(self, horizon: int) -> Tensor:
        """`[feature, coefficient, parameter]`."""
        weights = self.main(horizon)
        if self.sees_self:
            size = 1 + TABLE_RATE * self.size(horizon)
            weights = torch.cat([weights, self.interaction * size], dim=2)
        return TABLE_RATE * weights.permute(1, 2, 0)

    def sizes(self, horizon: int) -> Tensor:
        """How large each shape's coefficients are, `[feature, parameter]`."""
        coefficients, main = self._coefficients(horizon), self.main.values.shape[-1]
        sizes = group_norms(coefficients[:, :main], has_line=True)
        return sizes + group_norms(coefficients[:, main:], False) if self.sees_self else sizes

    def tables(self, horizon: int) -> Tensor:
        """The shapes at their knots, for the horizon in this position."""
        values = (self.basis @ self._coefficients(horizon)).permute(2, 0, 1)
        return values.unflatten(2, (-1, KNOTS)) - self.moved[horizon][..., None]

    def summarise(self, states: Tensor, batch: Batch) -> Tensor:
        """Each s_j, scaled as its feature is: `[parameter or 1, feature, cell]`."""
        # States hold far-out values at a bound, so take the batch's, unless one was swapped out.
        values = batch.scaled[..., : self.shared] * (states[..., self.shared :] != 0)
        return torch.stack([each(states, values, batch.horizon) for each in self.summaries])

    def locate(self, states: Tensor, batch: Batch) -> list[tuple[Tensor, Tensor]]:
        """For each corner around a cell, its place in the flattened tables and its weight."""
        summaries = self.summarise(states, batch)
        knots = self.knots.expand(len(summaries), -1, -1)
        knot = torch.searchsorted(knots[..., 1:-1].contiguous(), summaries.detach())
        upper = (summaries - knots.gather(2, knot)) / knots.diff().gather(2, knot)
        corners = [(knot, 1 - upper), (knot + 1, upper)]
        if self.sees_self:
            own, down = (
                each[..., : self.shared].flatten(0, 1).T.contiguous()
                for each in (batch.knot, batch.fraction)
            )
            rows = [(own * KNOTS, 1 - down), ((own + 1) * KNOTS, down)]
            corners = [(row + at, part * weight) for row, part in rows for at, weight in corners]
        return [(at.expand(len(self.outputs), -1, -1), weight) for at, weight in corners]

    def terms(self, batch: Batch, states: Tensor | None = None) -> Tensor:
        """Each shape's value, `[parameter, feature, node, origin]`."""
        tables = self.tables(batch.horizon).flatten(2).contiguous()
        corners = self.locate(state_of(batch, self.shared) if states is None else states, batch)
        first, *rest = (tables.gather(2, at) * weight for at, weight in corners)
        values = sum(rest, first).unflatten(2, batch.knot.shape[:2])
        return values - self.centres[batch.horizon][..., None]

    def from_states(self, states: Tensor, batch: Batch) -> Tensor:
        return self.terms(batch, states).sum(dim=1).permute(1, 2, 0) @ self.placement

    def penalty(self) -> Tensor:
        horizons = len(self.moved)
        coefficients = torch.cat([self._coefficients(k) for k in range(horizons)], dim=2)
        total = (coefficients * (self.prior @ coefficients)).sum() / horizons
        return total + sum(s.penalty() for s in self.summaries if isinstance(s, _Summaries))


def _summary_axis(axis: Axis) -> Axis:
    """A mean of a feature's values lies in its range, but need not be one of its listed knots."""
    count = len(axis.knots)
    knots = np.interp(np.linspace(0, count - 1, KNOTS), np.arange(count), axis.knots)
    return replace(axis, knots=knots.tolist(), listed=False)
