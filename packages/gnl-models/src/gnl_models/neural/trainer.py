"""The one trainer: seeded members, each kept at its best checkpoint on the validation part."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from gnl_data.task.inputs import Inputs
from gnl_data.task.task import Task
from gnl_models.base import Plan
from gnl_models.errors import TrainingError
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.budget import Budget
from gnl_models.neural.design import OUTAGE_SHARE, Course, Design, scored_origins
from gnl_models.neural.optimiser import Optimiser
from gnl_models.neural.workers import chunks, run_jobs

_VALIDATION_CELLS = 100_000
_CHECKPOINTS = 8

Lesson = tuple[Batch, tuple[Tensor, Tensor, Tensor]]
# Maps a `Batch` to raw outputs `[node, origin, parameter]` and its weights' negative log prior.
Network = TypeVar("Network", bound=nn.Module)


def train(
    build: Callable[[], Network],
    task: Task,
    plan: Plan,
    design: Design,
    course: Course,
    budget: Budget,
    encoder: Encoder,
) -> tuple[list[Network], dict[str, Any]]:
    """Train an ensemble. Returns its members, and facts about the training."""
    networks = []
    for member in range(budget.members):
        with torch.random.fork_rng(devices=[]):
            seed = np.random.SeedSequence([plan.training.seed, member]).generate_state(1)[0]
            torch.default_generator.manual_seed(int(seed))
            networks.append(build().to(encoder.device))
    training = _Training(task, plan, design, course, budget, encoder)
    cells = budget.batch * design.nodes
    jobs = [
        (m, n, Optimiser(n, budget.learning_rate, budget.steps)) for m, n in enumerate(networks)
    ]
    histories = run_jobs(lambda job: training.run(*job), jobs, cells, training.stop)
    best = [min(h, key=lambda entry: entry["validation_loss"])["step"] for h in histories if h]
    loss = "likelihood" if design.head.family else "absolute error, with a little squared error"
    if budget.blend:
        loss += ", with the errors of the mean and the quantiles"
    return networks, {
        "trained": budget.steps > 0,
        "loss": loss,
        "members": budget.members,
        "parameters": sum(p.numel() for p in networks[0].parameters()),
        "steps": budget.steps,
        "best_step": round(np.mean(best)) if best else budget.steps,
        "history": [entry for history in histories for entry in history],
    }


@dataclass
class _Training:
    task: Task
    plan: Plan
    design: Design
    course: Course
    budget: Budget
    encoder: Encoder
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.done = [0] * self.budget.members
        self.validation = [] if self.plan.chosen else list(self._validation_lessons())

    def run(self, member: int, network: nn.Module, optimiser: Optimiser) -> list[dict[str, Any]]:
        """Train one member in place, and return its checkpoints' losses."""
        budget, history = self.budget, []
        lessons = self._lessons(np.random.default_rng([self.plan.training.seed, member]))
        checkpoints = {
            math.ceil(budget.steps * (k + 1) / _CHECKPOINTS) for k in range(_CHECKPOINTS)
        }
        best_loss, best, recent = math.inf, None, []
        horizon = self.task.horizons[0]
        targets_seen = ~np.isnan(self.task.panel.values)[self.course.origins[horizon] + horizon]
        rows = len(targets_seen)
        # A fixed divisor weighs every cell alike, however many its batch happens to hold.
        cells = float(targets_seen.sum()) * min(budget.batch, rows) / rows
        for step in range(1, budget.steps + 1):
            if self.stop.is_set():
                break
            batch, targets = next(lessons)
            raw, penalty = network(batch)
            loss = self.design.head.loss(raw, targets, batch.horizon, budget.blend) / cells
            (loss + budget.penalty * penalty).backward()
            optimiser.step(step - 1)
            recent.append(loss.detach())
            if self.validation and step in checkpoints:
                candidate = optimiser.snapshot()
                live = optimiser.swap(candidate)
                entry = self._checkpoint(network, recent)
                optimiser.swap(live)
                history.append(
                    {"member": member, "step": step, "epoch": step * budget.batch / rows} | entry
                )
                if entry["validation_loss"] < best_loss:
                    best_loss, best = entry["validation_loss"], candidate
                recent = []
            self.done[member] = step
            if step % 10 == 0 or step == budget.steps:
                stage = "Refitting" if self.plan.chosen else "Training"
                self.plan.progress(stage, sum(self.done), budget.steps * budget.members)
        optimiser.swap(best or optimiser.snapshot())
        return history

    def _checkpoint(self, network: nn.Module, recent: Sequence[Tensor]) -> dict[str, float]:
        head, blend = self.design.head, self.budget.blend
        with torch.no_grad():
            total = sum(
                float(head.loss(network(batch)[0], targets, batch.horizon, blend))
                for batch, targets in self.validation
            )
        losses = {
            "training_loss": float(torch.stack(list(recent)).mean()),
            "validation_loss": total / sum(len(targets[0]) for _, targets in self.validation),
        }
        if not all(map(math.isfinite, losses.values())):
            raise TrainingError(
                "Training broke down: the loss is not a number. Look for wild readings with "
                "`gnl data inspect`, or lower training.learning_rate."
            )
        return losses

    def _lesson(self, parts: Sequence[tuple[Inputs, np.ndarray]], position: int) -> Lesson:
        horizon = self.task.horizons[position]
        read = [self.design.read(inputs, origins, horizon) for inputs, origins in parts]
        features, offset = (np.concatenate(each, axis=-2) for each in zip(*read, strict=True))
        y = self.task.panel.values[np.concatenate([origins for _, origins in parts]) + horizon]
        targets = self.design.head.targets(y, offset, position, self.encoder.device)
        return self.encoder(features, position), targets

    def _lessons(self, rng: np.random.Generator) -> Iterator[Lesson]:
        """Batches without end. Horizons take turns, each working through its shuffled origins."""
        queues = [np.zeros(0, np.int64) for _ in self.task.horizons]
        outages = itertools.cycle(self.course.outages)
        while True:
            for position in rng.permutation(len(queues)):
                if len(queues[position]) < self.budget.batch:
                    fresh = rng.permutation(self.course.origins[self.task.horizons[position]])
                    queues[position] = np.concatenate([queues[position], fresh])
                origins, queues[position] = np.split(queues[position], [self.budget.batch])
                stale = math.ceil(OUTAGE_SHARE * (len(origins) - 1)) if self.course.outages else 0
                parts = [(self.course.practice, origins[stale:])]
                parts += [(next(outages), origins[:stale])] if stale else []
                yield self._lesson(parts, int(position))

    def _validation_lessons(self) -> Iterator[Lesson]:
        task, nodes = self.task, self.design.nodes
        positions = np.unique(np.linspace(0, len(task.horizons) - 1, 6).round().astype(int))
        for position in positions:
            origins = scored_origins(
                task, task.horizons[position], _VALIDATION_CELLS // len(positions)
            )
            for chunk in chunks(origins, nodes):
                yield self._lesson([(self.course.real, chunk)], int(position))
