"""Weighted means over neighbourhoods, at a cost that grows with the edges.

    pooled[i, r] = sum over edges (j -> i) of relation r:  share[j -> i] * message[j]

Shares sum to one in each neighbourhood. They start from the edges' weights, and may be learned.
"""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from gnl_models.streams.neighbourhoods import LONG_RANGE, Neighbourhoods

# Learned log weights move this many times faster than other weights.
_EDGE_RATE = 1.5
# The prior precision of each.
_EDGE_PRIOR = 0.5


def sparse_rows(starts: Tensor, columns: Tensor, values: Tensor, width: int) -> Tensor:
    """A matrix in compressed rows."""
    return torch.sparse_csr_tensor(
        starts, columns, values, (len(starts) - 1, width), check_invariants=False
    )


with warnings.catch_warnings():
    # torch calls this layout "beta" once in a process. Let that be here, where it is silenced.
    warnings.simplefilter("ignore")
    sparse_rows(torch.tensor([0, 1]), torch.tensor([0]), torch.ones(1), 1)


class Pooling(nn.Module):
    """Messages `[node, origin, channel]` become `[node, origin, relation * channel]`."""

    source: Tensor
    bag: Tensor
    starts: Tensor
    by_source: Tensor
    bag_by_source: Tensor
    source_starts: Tensor
    prior: Tensor
    free: Tensor

    def __init__(self, edges: Neighbourhoods, nodes: int, learn: bool) -> None:
        super().__init__()
        self.relations = len(edges.relations)
        bag, by_source = edges.bag, np.argsort(edges.source, kind="stable")
        indices = {
            "source": edges.source,
            "bag": bag,
            "starts": np.searchsorted(bag, np.arange(nodes * self.relations + 1)),
            "by_source": by_source,
            "bag_by_source": bag[by_source],
            "source_starts": np.searchsorted(edges.source[by_source], np.arange(nodes + 1)),
            "prior": edges.shares,
        }
        for name, values in indices.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        # Long-range heads share their candidates, so they must start apart. They always learn.
        far = torch.tensor(np.array(edges.relations)[edges.relation] == LONG_RANGE)
        self.register_buffer("free", (far | learn) * _EDGE_RATE, persistent=False)
        self.logits = nn.Parameter(torch.randn(len(bag)) * far * 0.7) if self.free.any() else None

    def shares(self) -> Tensor:
        """Each edge's share of its neighbourhood."""
        if self.logits is None:
            return self.prior
        weight = self.prior * (self.logits * self.free).clamp(-30, 30).exp()
        totals = weight.new_zeros(len(self.starts) - 1).index_add(0, self.bag, weight)
        return weight / totals.index_select(0, self.bag)

    def forward(self, messages: Tensor) -> Tensor:
        nodes, origins, _ = messages.shape
        pooled = _Pool.apply(messages.reshape(nodes, -1), self.shares(), self)
        return pooled.view(nodes, self.relations, origins, -1).transpose(1, 2).flatten(2)


def edge_penalty(pool: nn.Module) -> Tensor | float:
    """The negative log prior of a pooling's learned weights, if it has any."""
    logits = getattr(pool, "logits", None)
    return 0.0 if logits is None else _EDGE_PRIOR * logits.square().sum()


def _sum_bags(rows: Tensor, index: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
    rows, weights = rows.detach(), weights.detach()  # Or torch takes a slower path.
    return embedding_bag(
        index, rows, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


class _Pool(torch.autograd.Function):
    """A sparse product whose gradient is another, and so faster than autograd's own."""

    @staticmethod
    def forward(context: Any, messages: Tensor, shares: Tensor, edges: Pooling) -> Tensor:
        context.save_for_backward(messages, shares)
        context.edges = edges
        return _sum_bags(messages, edges.source, edges.starts, shares)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (messages, shares), edges = context.saved_tensors, context.edges
        gradient, of_shares = gradient.contiguous(), None
        if context.needs_input_grad[1]:
            pattern = sparse_rows(edges.starts, edges.source, shares.detach(), len(messages))
            of_shares = torch.sparse.sampled_addmm(pattern, gradient, messages.T, beta=0).values()
        weights = shares.index_select(0, edges.by_source)
        return (
            _sum_bags(gradient, edges.bag_by_source, edges.source_starts, weights),
            of_shares,
            None,
        )
