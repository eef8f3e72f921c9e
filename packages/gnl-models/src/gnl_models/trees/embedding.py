"""Node embeddings from a link-reconstruction autoencoder. It sees the graph, and nothing else."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid
from torch_geometric.nn import GATConv, SAGEConv

from gnl_data.config.trees import Encoder
from gnl_data.graph import Graph

_WIDTH = 16
_RATE = 0.01


class _Autoencoder(nn.Module):
    """Two graph layers over a free vector per node. A pair's score is its inner product."""

    def __init__(self, encoder: Encoder, nodes: int, size: int) -> None:
        super().__init__()
        self.identity = nn.Parameter(torch.randn(nodes, _WIDTH))
        # Trips link almost every pair, and attention alone would give all nodes one vector.
        self.first, self.second = (
            GATConv(_WIDTH, out, residual=True) if encoder == "gat" else SAGEConv(_WIDTH, out)
            for out in (_WIDTH, size)
        )

    def forward(self, edges: Tensor) -> Tensor:
        return self.second(self.first(self.identity, edges).relu(), edges)


def embed(graph: Graph, encoder: Encoder, size: int, epochs: int, seed: int) -> np.ndarray:
    """`[node, size]`, trained to tell edges, by their weight, from random pairs.

    Nodes without an edge get zeros and take no part, so a zone that opens later changes nothing.
    """
    linked, ends = np.unique(np.stack([graph.source, graph.target]), return_inverse=True)
    edges = torch.from_numpy(ends.reshape(2, -1))
    shares = torch.from_numpy(graph.weight / graph.weight.sum()).float()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = _Autoencoder(encoder, len(linked), size)
        optimiser = torch.optim.Adam(model.parameters(), _RATE)
        for _ in range(epochs):
            optimiser.zero_grad()
            codes, random_pairs = model(edges), torch.randint(len(linked), edges.shape)
            fit = shares @ logsigmoid(_scores(codes, edges))
            (-fit - logsigmoid(-_scores(codes, random_pairs)).mean()).backward()
            optimiser.step()
    embedding = np.zeros((len(graph.nodes), size), np.float32)
    embedding[linked] = model(edges).detach().numpy()
    return embedding


def _scores(codes: Tensor, pairs: Tensor) -> Tensor:
    return (codes.index_select(0, pairs[0]) * codes.index_select(0, pairs[1])).sum(dim=1)
