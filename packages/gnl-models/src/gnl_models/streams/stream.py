"""The graph stream, GraphSAGE-style: encode each node's state, pool it, and read the pool.

    g[i] = readout(pool over j of message(state[j]))

There is one round of pooling. A second would bring a node's own series back through i -> j -> i,
so wider reach comes from wider neighbourhoods instead. Only a self-inclusive stream has two.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gnl_models.neural.axes import Batch
from gnl_models.neural.design import Design
from gnl_models.neural.layers import WEIGHT_PRIOR, ByHorizon, Context, Output, state_of
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.pooling import Pooling

# The prior precision of each learned log edge weight.
_EDGE_PRIOR = 0.5


@dataclass(frozen=True)
class StreamShape:
    """`outputs` marks the parameters with a graph term; `embed` gives each node its own biases.

    A stream with no edges or no outputs is not active, and its term is zero.
    """

    width: int
    learn_weights: bool
    embed: bool
    sees_self: bool
    outputs: tuple[bool, ...]
    is_active: bool


class Stream(nn.Module):
    """Maps a batch to the graph term's raw values, `[node, origin, parameter]`."""

    mask: Tensor

    def __init__(self, design: Design, edges: Neighbourhoods, shape: StreamShape) -> None:
        super().__init__()
        width, half, channels = shape.width, shape.width // 2, max(shape.width // 8, 4)
        pooled, copies = channels * len(edges.relations), design.nodes if shape.embed else 1
        self.shared, self.sees_self = design.shared, shape.sees_self
        self.encode = nn.Linear(2 * design.shared, half, bias=False)
        self.sender = nn.Parameter(torch.zeros(copies, 1, half))
        self.message = nn.Linear(half, channels)
        self.pool = Pooling(edges, design.nodes, shape.learn_weights)
        self.read = nn.Linear(pooled, width, bias=False)
        self.receiver = nn.Parameter(torch.zeros(copies, 1, width))
        self.lead_time = ByHorizon(design.horizons, torch.zeros(width))
        self.mix = nn.Linear(width, width if shape.sees_self else half)
        self.output = Output(design.horizons, self.mix.out_features, len(shape.outputs))
        self.register_buffer("mask", torch.tensor(shape.outputs).float(), persistent=False)
        if shape.sees_self:
            self.own = nn.Linear(half, width, bias=False)
            self.context = Context(design, width)
            self.second_message = nn.Linear(width, channels)
            self.second_pool = Pooling(edges, design.nodes, shape.learn_weights)
            self.second_read = nn.Linear(pooled, width)

    def forward(self, batch: Batch) -> Tensor:
        return self.from_states(state_of(batch, self.shared), batch)

    def from_states(self, states: Tensor, batch: Batch) -> Tensor:
        """The same, with the nodes' states given apart, so that some can be swapped out."""
        encoded = self.encode(states).add_(self.sender).relu_()
        hidden = self.read(self.pool(self.message(encoded)))
        hidden = hidden.add_(self.receiver + self.lead_time(batch.horizon))
        if self.sees_self:
            hidden = hidden.add_(self.own(encoded)).add_(self.context(batch)).relu_()
            hidden = (
                hidden + self.second_read(self.second_pool(self.second_message(hidden))).relu_()
            )
            hidden = hidden + self.mix(hidden).relu_()
        else:
            hidden = self.mix(hidden.relu_()).relu_()
        return self.output(hidden, batch.horizon) * self.mask

    def penalty(self) -> Tensor:
        """The negative log prior of the weights."""
        layers = (self.encode.weight, self.read.weight, self.mix.weight, self.output.matrix.values)
        total = WEIGHT_PRIOR * torch.cat([layer.flatten() for layer in layers]).square().sum()
        if self.pool.logits is not None:
            total = total + _EDGE_PRIOR * self.pool.logits.square().sum()
        return total
