"""The additive models."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from gnl_data.panel import Panel
from gnl_data.task.task import Task
from gnl_models.additive.freeze import Frozen, freeze
from gnl_models.additive.graph_shapes import ShapeStream
from gnl_models.additive.identify import Identified
from gnl_models.additive.layout import Layout
from gnl_models.additive.network import AdditiveNetwork, Tables
from gnl_models.additive.sizing import make_stream, match_size
from gnl_models.additive.sparsity import Sparsity
from gnl_models.base import Arrays, Plan, prefixed, under
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.budget import plan_budget
from gnl_models.neural.design import Design, fit_design
from gnl_models.neural.model import NeuralModel, load_weights, weights_of
from gnl_models.neural.trainer import train
from gnl_models.neural.workers import choose_device
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.plan import plan_stream, regression_notes, stream_notes
from gnl_models.streams.stream import BaseStream, StreamShape


@dataclass(eq=False)
class GraphNamlss(NeuralModel):
    """Shapes of a node's own features, plus a gated term for what its neighbours say.

    `terms` has an entry for each horizon. `frozen` adds what only the fit knows, for its report.
    """

    layout: Layout
    terms: list[Identified]
    edges: Neighbourhoods | None
    shape: StreamShape | None
    streams: Sequence[BaseStream]
    frozen: list[Frozen] = field(default_factory=list)

    has_stream: ClassVar[bool] = True

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        design, course = fit_design(task, plan, with_state=cls.has_stream)
        budget, device = plan_budget(task, plan), choose_device(plan.training.device)
        encoder, layout = Encoder(design.axes, device), Layout(design, device)
        edges, shape = plan_stream(task, plan, design, course) if cls.has_stream else (None, None)
        if edges and shape and shape.is_active and plan.model.stream.matched:
            shape = match_size(design, edges, shape)
        idle = list(regression_notes(task, design)) if cls.has_stream else []
        if idle:
            edges = shape = None
        sparsity = Sparsity.of(task, plan, design, course) if task.folds else None

        def build() -> AdditiveNetwork:
            if edges and shape and shape.is_active:
                stream = cls.for_training(cls.build_stream(design, edges, shape), edges, plan)
                return AdditiveNetwork(design, layout, stream, sparsity)
            return AdditiveNetwork(design, layout, None, sparsity)

        networks, facts = train(build, task, plan, design, course, budget, encoder)
        if notes := list(stream_notes(plan, shape)) if shape else idle:
            facts["notes"] = notes
        if sparsity and (shape is None or shape.as_shapes):
            # The penalty holds every term back, so a refit need not stop where a few nodes say.
            facts["best_step"] = facts["steps"]
        positions = range(len(task.horizons))
        frozen = [freeze(networks, task, design, course, encoder, k) for k in positions]
        streams = [network.stream for network in networks if network.stream is not None]
        terms = [each.terms for each in frozen]
        return cls(
            task.horizons,
            design,
            encoder,
            layout,
            terms,
            edges,
            shape,
            streams,
            frozen,
            facts=facts,
        )

    @classmethod
    def build_stream(cls, design: Design, edges: Neighbourhoods, shape: StreamShape) -> BaseStream:
        """One member's untrained stream, for fitting and for loading."""
        return make_stream(design, edges, shape)

    @classmethod
    def for_training(cls, stream: BaseStream, edges: Neighbourhoods, plan: Plan) -> Any:
        """What stands in for a member's stream during the fit. Subclasses may wrap it."""
        return stream

    def raw(self, batch: Batch) -> Tensor:
        local = self.tables[batch.horizon].evaluate(self.layout, batch)
        return local + self.graph_output(batch) if self.streams else local

    def graph_output(self, batch: Batch) -> Tensor:
        """The members' mean stream output, not yet centred."""
        return torch.stack([stream(batch) for stream in self.streams]).mean(dim=0)

    @property
    def shape_streams(self) -> list[ShapeStream]:
        """The members' streams, if the graph term is a sum of graph-aware shapes."""
        return [stream for stream in self.streams if isinstance(stream, ShapeStream)]

    @cached_property
    def tables(self) -> list[Tables]:
        """For each horizon the local terms, with every centring constant in their levels."""

        def tensor(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=self.encoder.device)

        return [
            Tables(
                tensor(terms.shapes),
                tensor(terms.slopes) if self.layout.slopes.any() else None,
                tensor(terms.levels - terms.slope_centres.sum(axis=1) - terms.graph_centres)[
                    :, None
                ],
            )
            for terms in self.terms
        ]

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        design, design_arrays = self.design.state()
        meta: dict[str, Any] = {"design": design, "stream": None}
        arrays = prefixed("design", design_arrays)
        for each in fields(Identified):
            arrays[f"terms.{each.name}"] = np.stack([getattr(t, each.name) for t in self.terms])
        if self.edges and self.shape:
            edges, edge_arrays = self.edges.state()
            meta["stream"] = {
                "edges": edges,
                "shape": asdict(self.shape),
                "members": len(self.streams),
            }
            arrays |= prefixed("edges", edge_arrays)
            arrays |= prefixed("streams", weights_of(nn.ModuleList(self.streams)))
        return meta, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        design, encoder = cls.restore_design(meta, arrays, like, device)
        stacked = under("terms", arrays)
        terms = [
            Identified(**{name: array[k] for name, array in stacked.items()})
            for k in range(len(design.horizons))
        ]
        layout = Layout(design, encoder.device)
        if (saved := meta["stream"]) is None:
            return cls(design.horizons, design, encoder, layout, terms, None, None, [])
        edges = Neighbourhoods.from_state(saved["edges"], under("edges", arrays))
        shape = StreamShape(**saved["shape"])
        streams = load_weights(
            lambda: cls.build_stream(design, edges, shape),
            saved["members"],
            under("streams", arrays),
            encoder.device,
        )
        return cls(design.horizons, design, encoder, layout, terms, edges, shape, streams)


class Namlss(GraphNamlss):
    """The same model and recipe without the graph term."""

    has_stream = False
