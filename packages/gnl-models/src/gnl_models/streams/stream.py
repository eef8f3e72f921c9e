"""The graph stream, GraphSAGE-style: encode each node's state, pool it, and read the pool.

    g[i] = readout(pool over j of message(state[j]))

There is one round of pooling. A second would bring a node's own series back through i -> j -> i,
so wider reach comes from wider neighbourhoods instead. Only a self-inclusive stream has two.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from gnl_models.neural.axes import Batch
from gnl_models.neural.design import Design
from gnl_models.neural.layers import WEIGHT_PRIOR, ByHorizon, Context, Output, state_of
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.pooling import Pooling, edge_penalty


@dataclass(frozen=True)
class StreamShape:
    """`outputs` marks the parameters with a graph term; `embed` gives each node its own biases.

    A stream with no edges or no outputs is not active, and its term is zero. `encoded` is the
    width of its first layer, by default half of `width`.
    """

    width: int
    learn_weights: bool
    embed: bool
    sees_self: bool
    outputs: tuple[bool, ...]
    is_active: bool
    sees_neighbours: bool = True
    separate: bool = False
    as_shapes: bool = False
    encoded: int | None = None

    @property
    def first_width(self) -> int:
        """How many numbers a node's state is encoded into."""
        return self.encoded or self.width // 2

    def placement(self) -> Tensor:
        """The matrix that takes values of the parameters with a graph term to all parameters."""
        return torch.eye(len(self.outputs))[list(self.outputs)]


class BaseStream(nn.Module, ABC):
    """Maps a batch to the graph term's raw values, `[node, origin, parameter]`."""

    shared: int

    def forward(self, batch: Batch) -> Tensor:
        return self.from_states(state_of(batch, self.shared), batch)

    @abstractmethod
    def from_states(self, states: Tensor, batch: Batch) -> Tensor:
        """The same, with the nodes' states given apart, so that some can be swapped out."""

    @abstractmethod
    def penalty(self) -> Tensor:
        """The negative log prior of the weights."""


class Stream(BaseStream):
    """One representation of the neighbours, from which each parameter reads its term."""

    mask: Tensor

    def __init__(self, design: Design, edges: Neighbourhoods, shape: StreamShape) -> None:
        super().__init__()
        width, half, channels = shape.width, shape.width // 2, max(shape.width // 8, 4)
        pooled, copies = channels * len(edges.relations), design.nodes if shape.embed else 1
        self.shared, self.sees_self = design.shared, shape.sees_self
        self.encode = nn.Linear(2 * design.shared, shape.first_width, bias=False)
        self.sender = nn.Parameter(torch.zeros(copies, 1, shape.first_width))
        # Without neighbours, the node's own message fills all the channels that theirs would.
        self.message = nn.Linear(shape.first_width, channels if shape.sees_neighbours else pooled)
        self.pool: nn.Module = nn.Identity()
        if shape.sees_neighbours:
            self.pool = Pooling(edges, design.nodes, shape.learn_weights)
        self.read = nn.Linear(pooled, width, bias=False)
        self.receiver = nn.Parameter(torch.zeros(copies, 1, width))
        self.lead_time = ByHorizon(design.horizons, torch.zeros(width))
        self.mix = nn.Linear(width, width if shape.sees_self else half)
        self.output = Output(design.horizons, self.mix.out_features, len(shape.outputs))
        self.register_buffer("mask", torch.tensor(shape.outputs).float(), persistent=False)
        if shape.sees_self:
            self.own = nn.Linear(shape.first_width, width, bias=False)
            self.context = Context(design, width)
            self.second_message = nn.Linear(width, channels)
            self.second_pool = Pooling(edges, design.nodes, shape.learn_weights)
            self.second_read = nn.Linear(pooled, width)

    def from_states(self, states: Tensor, batch: Batch) -> Tensor:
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
        layers = (self.encode.weight, self.read.weight, self.mix.weight, self.output.matrix.values)
        total = WEIGHT_PRIOR * torch.cat([layer.flatten() for layer in layers]).square().sum()
        return total + edge_penalty(self.pool)


class SeparateStreams(BaseStream):
    """A stream of its own for each parameter. They share no weight, not even the edges'."""

    placement: Tensor

    def __init__(self, design: Design, edges: Neighbourhoods, shape: StreamShape) -> None:
        super().__init__()
        self.shared, single = design.shared, replace(shape, outputs=(True,))
        self.streams = nn.ModuleList(Stream(design, edges, single) for on in shape.outputs if on)
        self.register_buffer("placement", shape.placement(), persistent=False)

    def _each(self) -> list[Stream]:
        return [stream for stream in self.streams if isinstance(stream, Stream)]

    def from_states(self, states: Tensor, batch: Batch) -> Tensor:
        terms = [stream.from_states(states, batch) for stream in self._each()]
        return torch.cat(terms, dim=-1) @ self.placement

    def penalty(self) -> Tensor:
        return torch.stack([stream.penalty() for stream in self._each()]).sum()
