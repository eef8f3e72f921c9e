"""The MTGNN encoder (Wu et al. 2020, "Connecting the Dots", arXiv:2005.11650).

The newest step's output needs layer k only at every 2**k-th step, so no other is worked out. On
what is left, dilations of 1, 2 and 4 are neighbouring steps, and a convolution is a matrix product.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from gnl_data.graph import Graph
from gnl_models.sequence.networks import CHANNELS, SUMMARY

KERNELS, LAYERS, HOPS, NEIGHBOURS = (2, 3, 6, 7), 3, 2, 10
# The share of its own input that a node keeps at each hop, and the slope of the learned weights.
_RETAINED, _SATURATION = 0.05, 3.0
_EMBEDDING = 16
# Up to this many nodes a dense product is faster than a sum over edges.
DENSE_NODES = 600
_BLOCK = 512

Hop = Callable[[Tensor], Tensor]


class MtgnnEncoder(nn.Module):
    """Temporal and graph convolutions in turn, each with a skip connection to the summary."""

    def __init__(self, channels: int, window: int, graph: Graph) -> None:
        super().__init__()
        self.edges, self.start = Edges(graph), nn.Linear(channels, CHANNELS)
        self.temporal = nn.ModuleList(Inception() for _ in range(LAYERS))
        self.spatial = nn.ModuleList(MixHop() for _ in range(LAYERS))
        self.norms = nn.ModuleList(nn.LayerNorm(CHANNELS) for _ in range(LAYERS))
        steps = [len(range(0, window, 2**layer)) for layer in range(1, LAYERS + 1)]
        # The skip connections are summed, which is one product with all of them side by side.
        self.skips = nn.Linear(window * channels + (sum(steps) + steps[-1]) * CHANNELS, SUMMARY)

    def forward(self, inputs: Tensor) -> Tensor:
        hops, states, skips = self.edges(), self.start(inputs), [inputs]
        for temporal, spatial, norm in zip(self.temporal, self.spatial, self.norms, strict=True):
            skips.append(gated := temporal(states))
            states = norm(spatial(gated, hops) + states[:, :, ::2])
        return self.skips(torch.cat([each.flatten(2) for each in (*skips, states)], -1)).relu()


class Inception(nn.Module):
    """`tanh(filter) * sigmoid(gate)` at every second step, each of four causal kernels.

    Maps `[node, origin, step, channel]`, newest step first, to half as many steps.
    """

    def __init__(self) -> None:
        super().__init__()
        width = 2 * CHANNELS // len(KERNELS)
        self.kernels = nn.ModuleList(nn.Linear(size * CHANNELS, width) for size in KERNELS)

    def forward(self, states: Tensor) -> Tensor:
        pad, reach = nn.functional.pad, min(max(KERNELS), states.shape[2]) * CHANNELS
        layers = [layer for layer in self.kernels if isinstance(layer, nn.Linear)]
        weight = torch.cat([pad(k.weight, (0, reach - k.in_features)) for k in layers])
        taps = pad(states.flatten(2), (0, reach - CHANNELS)).unfold(2, reach, 2 * CHANNELS)
        both = nn.functional.linear(taps.contiguous(), weight, torch.cat([k.bias for k in layers]))
        # Each kernel's outputs are half filter and half gate.
        signal, gate = both.unflatten(-1, (len(KERNELS), 2, -1)).unbind(-2)
        return (signal.contiguous().tanh() * gate.contiguous().sigmoid()).flatten(-2)


class MixHop(nn.Module):
    """`h_k = r x + (1 - r) A h_(k-1)` along the edges and against them, then a mix of all hops."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear((1 + 2 * HOPS) * CHANNELS, CHANNELS)

    def forward(self, states: Tensor, hops: tuple[Hop, Hop]) -> Tensor:
        found = [states]
        for hop in hops:
            reached = own = states.flatten(1)
            for _ in range(HOPS):
                reached = hop(reached).lerp(own, _RETAINED)
                found.append(reached.view_as(states))
        return self.mix(torch.cat(found, -1))


class Edges(nn.Module):
    """The given edges, a loop at each node, and each node's ten best learned sources.

    A learned weight is `relu(tanh(a (M1 M2' - M2 M1')))`, with `M = tanh(a E W)`.
    """

    source: Tensor
    target: Tensor
    given: Tensor

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(0.1 * torch.randn(2, len(graph.nodes), _EMBEDDING))
        self.maps = nn.Parameter(torch.randn(2, _EMBEDDING, _EMBEDDING) / _EMBEDDING**0.5)
        # The strongest given edge weighs as much as a loop, whatever the weights' unit.
        given = torch.tensor(graph.weight / graph.weight.max(initial=1e-300), dtype=torch.float32)
        self.register_buffer("given", given, persistent=False)
        self.register_buffer("source", torch.tensor(graph.source), persistent=False)
        self.register_buffer("target", torch.tensor(graph.target), persistent=False)

    def forward(self) -> tuple[Hop, Hop]:
        """Weighted means of `[node, feature]` over each node's sources, and over its targets."""
        first, second = (_SATURATION * self.embeddings @ self.maps).tanh()
        listens, speaks = torch.cat([first, -second], 1), torch.cat([second, first], 1)
        nodes = torch.arange(len(first), device=first.device)
        with torch.no_grad():
            keep = min(NEIGHBOURS, len(nodes))
            best = torch.cat(
                [(part @ speaks.T).topk(keep).indices for part in listens.split(_BLOCK)]
            )
        chosen = speaks.index_select(0, best.flatten()).unflatten(0, best.shape)
        learned = (_SATURATION * (listens[:, None] * chosen).sum(-1)).tanh().relu()
        source = torch.cat([self.source, nodes, best.flatten()])
        target = torch.cat([self.target, nodes, nodes.repeat_interleave(keep)])
        weight = torch.cat([self.given, torch.ones_like(first[:, 0]), learned.flatten()])
        return _mean(source, target, weight, len(nodes)), _mean(target, source, weight, len(nodes))


def _mean(source: Tensor, target: Tensor, weight: Tensor, nodes: int) -> Hop:
    share = weight / weight.new_zeros(nodes).index_add(0, target, weight).index_select(0, target)
    if nodes <= DENSE_NODES:
        matrix = share.new_zeros(nodes * nodes).index_add(0, target * nodes + source, share)
        return partial(torch.mm, matrix.view(nodes, nodes))
    return lambda x: torch.zeros_like(x).index_add(
        0, target, share[:, None] * x.index_select(0, source)
    )
