"""Training of the networks that read a design's features and answer through its head."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn

from gnl_data.task.inputs import Inputs
from gnl_data.task.task import Task
from gnl_models.base import Plan
from gnl_models.batching import chunks, even_positions, scored_origins, shuffled
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.budget import Budget
from gnl_models.neural.design import OUTAGE_SHARE, Course, Design
from gnl_models.neural.loop import Network, train_members

_VALIDATION_CELLS = 100_000

Lesson = tuple[Batch, tuple[Tensor, Tensor, Tensor]]


def train(
    build: Callable[[], Network],
    task: Task,
    plan: Plan,
    design: Design,
    course: Course,
    budget: Budget,
    encoder: Encoder,
) -> tuple[list[Network], dict[str, Any]]:
    """Train an ensemble. Returns its members, and facts about the training.

    A network maps a `Batch` to raw outputs `[node, origin, parameter]` and its weights' negative
    log prior.
    """
    objective = _Lessons(task, plan, design, course, budget, encoder)
    networks, facts = train_members(build, objective, plan, budget, encoder.device)
    loss = "likelihood" if design.head.family else "absolute error, with a little squared error"
    if budget.blend:
        loss += ", with the errors of the mean and the quantiles"
    return networks, facts | {"loss": loss}


@dataclass
class _Lessons:
    """The objective of a design: one horizon a batch, some of it with simulated outages."""

    task: Task
    plan: Plan
    design: Design
    course: Course
    budget: Budget
    encoder: Encoder

    def __post_init__(self) -> None:
        horizon = self.task.horizons[0]
        seen = ~np.isnan(self.task.targets)[self.course.origins[horizon] + horizon]
        self.nodes, self.rows = self.design.nodes, len(seen)
        # A fixed divisor weighs every cell alike, however many its batch happens to hold.
        self.cells = float(seen.sum()) * min(self.budget.batch, self.rows) / self.rows
        self.validation: Sequence[Lesson] = (
            [] if self.plan.chosen else list(self._validation_lessons())
        )

    def losses(self, network: nn.Module, rng: np.random.Generator) -> Iterator[tuple[Tensor, ...]]:
        for batch, targets in self._lessons(rng):
            raw, penalty = network(batch)
            loss = self.design.head.loss(raw, targets, batch.horizon, self.budget.blend)
            yield loss / self.cells, penalty

    def validation_loss(self, network: nn.Module) -> float:
        head, blend = self.design.head, self.budget.blend
        total = sum(
            float(head.loss(network(batch)[0], targets, batch.horizon, blend))
            for batch, targets in self.validation
        )
        return total / sum(len(targets[0]) for _, targets in self.validation)

    def _lesson(self, parts: Sequence[tuple[Inputs, np.ndarray]], position: int) -> Lesson:
        horizon = self.task.horizons[position]
        read = [self.design.read(inputs, origins, horizon) for inputs, origins in parts]
        features, offset = (np.concatenate(each, axis=-2) for each in zip(*read, strict=True))
        y = self.task.targets[np.concatenate([origins for _, origins in parts]) + horizon]
        targets = self.design.head.targets(y, offset, position, self.encoder.device)
        return self.encoder(features, position), targets

    def _lessons(self, rng: np.random.Generator) -> Iterator[Lesson]:
        """Batches without end. Horizons take turns, each working through its shuffled origins."""
        queues = [
            shuffled(self.course.origins[h], self.budget.batch, rng) for h in self.task.horizons
        ]
        outages = itertools.cycle(self.course.outages)
        while True:
            for position in rng.permutation(len(queues)):
                origins = next(queues[position])
                stale = math.ceil(OUTAGE_SHARE * (len(origins) - 1)) if self.course.outages else 0
                parts = [(self.course.practice, origins[stale:])]
                parts += [(next(outages), origins[:stale])] if stale else []
                yield self._lesson(parts, int(position))

    def _validation_lessons(self) -> Iterator[Lesson]:
        task, nodes = self.task, self.design.nodes
        positions = even_positions(len(task.horizons), 6)
        for position in positions:
            origins = scored_origins(
                task, task.horizons[position], _VALIDATION_CELLS // len(positions)
            )
            for chunk in chunks(origins, nodes):
                yield self._lesson([(self.course.real, chunk)], int(position))
