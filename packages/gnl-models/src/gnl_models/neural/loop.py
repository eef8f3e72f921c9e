"""The one training loop: seeded members, each kept at its best checkpoint on validation."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from gnl_models.base import Plan
from gnl_models.errors import TrainingError
from gnl_models.neural.budget import Budget
from gnl_models.neural.optimiser import Optimiser
from gnl_models.neural.workers import run_jobs

_CHECKPOINTS = 8

Network = TypeVar("Network", bound=nn.Module)


class Objective(Protocol):
    """What a kind of network learns from. Members call it from several threads at once."""

    nodes: int
    rows: int
    """The origins that make an epoch."""
    validation: Sequence[Any]
    """The held-out batches. Without any, a member keeps its last weights."""

    def losses(self, network: nn.Module, rng: np.random.Generator) -> Iterator[tuple[Tensor, ...]]:
        """The mean loss and the penalty of one fresh batch after another, without end."""

    def validation_loss(self, network: nn.Module) -> float:
        """The mean loss of the held-out batches."""


def train_members(
    build: Callable[[], Network],
    objective: Objective,
    plan: Plan,
    budget: Budget,
    device: torch.device,
) -> tuple[list[Network], dict[str, Any]]:
    """Train an ensemble. Returns its members, and facts about the training."""
    networks = []
    for member in range(budget.members):
        with torch.random.fork_rng(devices=[]):
            seed = np.random.SeedSequence([plan.training.seed, member]).generate_state(1)[0]
            torch.default_generator.manual_seed(int(seed))
            networks.append(build().to(device))
    loop = _Loop(objective, plan, budget, [0] * budget.members)
    jobs = [
        (m, n, Optimiser(n, budget.learning_rate, budget.steps)) for m, n in enumerate(networks)
    ]
    cells = budget.batch * objective.nodes
    histories = run_jobs(lambda job: loop.run(*job), jobs, cells, loop.stop)
    best = [min(h, key=lambda entry: entry["validation_loss"])["step"] for h in histories if h]
    return networks, {
        "trained": budget.steps > 0,
        "members": budget.members,
        "parameters": sum(p.numel() for p in networks[0].parameters()),
        "steps": budget.steps,
        "best_step": round(np.mean(best)) if best else budget.steps,
        "history": [entry for history in histories for entry in history],
    }


@dataclass
class _Loop:
    objective: Objective
    plan: Plan
    budget: Budget
    done: list[int]
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, member: int, network: nn.Module, optimiser: Optimiser) -> list[dict[str, Any]]:
        """Train one member in place, and return its checkpoints' losses."""
        budget, objective, history = self.budget, self.objective, []
        losses = objective.losses(network, np.random.default_rng([self.plan.training.seed, member]))
        checkpoints = {
            math.ceil(budget.steps * (k + 1) / _CHECKPOINTS) for k in range(_CHECKPOINTS)
        }
        best_loss, best, recent = math.inf, None, []
        for step in range(1, budget.steps + 1):
            if self.stop.is_set():
                break
            loss, penalty = next(losses)
            (loss + budget.penalty * penalty).backward()
            optimiser.step(step - 1)
            recent.append(loss.detach())
            if objective.validation and step in checkpoints:
                candidate = optimiser.snapshot()
                live = optimiser.swap(candidate)
                entry = self._checkpoint(network, recent)
                optimiser.swap(live)
                epoch = step * budget.batch / objective.rows
                history.append({"member": member, "step": step, "epoch": epoch} | entry)
                if entry["validation_loss"] < best_loss:
                    best_loss, best = entry["validation_loss"], candidate
                recent = []
            self.done[member] = step
            if step % 10 == 0 or step == budget.steps:
                stage = "Refitting" if self.plan.chosen else "Training"
                self.plan.progress(stage, sum(self.done), budget.steps * budget.members)
        optimiser.swap(best or optimiser.snapshot())
        return history

    @torch.no_grad()
    def _checkpoint(self, network: nn.Module, recent: Sequence[Tensor]) -> dict[str, float]:
        losses = {
            "training_loss": float(torch.stack(list(recent)).mean()),
            "validation_loss": self.objective.validation_loss(network),
        }
        if not all(map(math.isfinite, losses.values())):
            raise TrainingError(
                "Training broke down: the loss is not a number. Look for wild readings with "
                "`gnl data inspect`, or lower training.learning_rate."
            )
        return losses
