"""The black-box rivals: graph networks on PyG layers, with the features and trainer of NAMLSS.

Nothing here is additive. Each layer mixes a node's own state with the weighted means of its
incoming and outgoing neighbours, and adds the result to what came before.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch_geometric.nn import Linear, SimpleConv

from gnl_data.panel import Panel
from gnl_data.task.task import Task
from gnl_models.additive.surrogate import surrogate_fit
from gnl_models.base import Arrays, Plan, prefixed, under
from gnl_models.errors import ModelError
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.budget import plan_budget
from gnl_models.neural.design import Design, fit_design
from gnl_models.neural.layers import WEIGHT_PRIOR, ByHorizon, Context, Output, state_of
from gnl_models.neural.model import NeuralModel, load_weights, weights_of
from gnl_models.neural.trainer import train
from gnl_models.neural.workers import choose_device
from gnl_models.streams.neighbourhoods import Neighbourhoods, find_neighbourhoods
from gnl_models.streams.plan import regression_notes
from gnl_models.streams.pooling import sparse_rows

_LAYERS = 2


class _Layer(nn.Module):
    """A GraphSAGE layer with weighted means, and a channel for each direction."""

    def __init__(self, width: int, relations: int) -> None:
        super().__init__()
        self.pool = SimpleConv(aggr="sum")
        self.own = Linear(width, width)
        self.neighbours = nn.ModuleList(Linear(width, width, bias=False) for _ in range(relations))

    def forward(self, hidden: Tensor, adjacencies: Sequence[Tensor]) -> Tensor:
        total = self.own(hidden)
        for linear, adjacency in zip(self.neighbours, adjacencies, strict=True):
            # With origins folded into the channels, one sparse product pools the whole batch.
            total = total.add_(linear(self.pool(hidden.flatten(1), adjacency).view_as(hidden)))
        return total.relu_()


class _Network(nn.Module):
    def __init__(self, design: Design, edges: Neighbourhoods, width: int, embed: bool) -> None:
        super().__init__()
        self.shared = design.shared
        self.encode = nn.Linear(2 * design.shared, width, bias=False)
        self.context = Context(design, width)
        self.node = nn.Parameter(torch.zeros(design.nodes if embed else 1, 1, width))
        self.lead_time = ByHorizon(design.horizons, torch.zeros(width))
        self.relations = range(len(edges.relations))
        for relation in self.relations:
            adjacency = _adjacency(edges, relation, design.nodes)
            self.register_buffer(f"adjacency_{relation}", adjacency, persistent=False)
        self.layers = nn.ModuleList(_Layer(width, len(edges.relations)) for _ in range(_LAYERS))
        self.mix = nn.Linear(width, width)
        self.output = Output(design.horizons, width, len(design.terms))
        self.intercept = ByHorizon(design.horizons, torch.zeros(len(design.terms)))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        hidden = self.encode(state_of(batch, self.shared)).add_(self.context(batch))
        hidden = hidden.add_(self.node + self.lead_time(batch.horizon)).relu_()
        adjacencies = [self.get_buffer(f"adjacency_{relation}") for relation in self.relations]
        for layer in self.layers:
            hidden = hidden + layer(hidden, adjacencies)
        raw = self.output(self.mix(hidden).relu_(), batch.horizon) + self.intercept(batch.horizon)
        weights = torch.cat(
            [p.flatten() for p in self.parameters() if p is not self.intercept.values]
        )
        return raw, WEIGHT_PRIOR * weights.square().sum()


def _adjacency(edges: Neighbourhoods, relation: int, nodes: int) -> Tensor:
    """One relation's shares as a sparse `[target, source]` matrix."""
    own = edges.relation == relation
    starts = np.searchsorted(edges.target[own], np.arange(nodes + 1))
    sources, shares = torch.tensor(edges.source[own]), torch.tensor(edges.shares[own])
    return sparse_rows(torch.tensor(starts), sources, shares, nodes)


@dataclass(eq=False)
class Gnn(NeuralModel):
    """A graph network with a direct head for each parameter or, with no family, for a point."""

    edges: Neighbourhoods
    size: dict[str, Any]
    networks: Sequence[_Network]

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        design, course = fit_design(task, plan, with_state=True)
        if not design.shared:
            raise ModelError(
                f"At horizon 0, {plan.model.name} needs covariates that differ between nodes. "
                "Name some with --node-covariates, or fit namlss."
            )
        budget = plan_budget(task, plan)
        encoder = Encoder(design.axes, choose_device(plan.training.device))
        edges = find_neighbourhoods(task, design, course, long_range=0, heads=0, second=False)
        size: dict[str, Any] = {
            "width": plan.model.stream.width or 32,
            "embed": plan.model.recipe == "full" and not task.folds,
        }
        networks, facts = train(
            lambda: _Network(design, edges, **size), task, plan, design, course, budget, encoder
        )
        if notes := list(regression_notes(task, design)):
            facts["notes"] = notes
        return cls(task.horizons, design, encoder, edges, size, networks, facts=facts)

    def raw(self, batch: Batch) -> Tensor:
        return torch.stack([network(batch)[0] for network in self.networks]).mean(dim=0)

    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        if self.design.head.family is None:
            return {}
        table = surrogate_fit(self, self.edges, task, by_node=self.size["embed"])
        return {} if table is None else {"surrogate": table}

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        (design, design_arrays), (edges, edge_arrays) = self.design.state(), self.edges.state()
        meta = {"design": design, "edges": edges, "size": self.size, "members": len(self.networks)}
        weights = prefixed("networks", weights_of(nn.ModuleList(self.networks)))
        return meta, prefixed("design", design_arrays) | prefixed("edges", edge_arrays) | weights

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        design, encoder = cls.restore_design(meta, arrays, like, device)
        edges = Neighbourhoods.from_state(meta["edges"], under("edges", arrays))
        networks = load_weights(
            lambda: _Network(design, edges, **meta["size"]),
            meta["members"],
            under("networks", arrays),
            encoder.device,
        )
        return cls(design.horizons, design, encoder, edges, meta["size"], networks)
