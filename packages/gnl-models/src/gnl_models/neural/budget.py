"""How much capacity and training a task gets, from the number of its readings."""

from dataclasses import dataclass

import numpy as np

from gnl_data.task.task import Task
from gnl_models.base import Plan

# The blend pulls about this many times as hard as the likelihood, and the priors must keep up.
_BLEND_STEEPNESS = 4
# Every step sees the whole of a node table, so it can take few and long ones.
_TABLE_STEPS, _TABLE_RATE = 200, 0.05


@dataclass(frozen=True)
class Budget:
    """`batch` counts time steps.

    `penalty` is the weight of the priors beside the mean loss of a cell.
    """

    steps: int
    batch: int
    members: int
    learning_rate: float
    penalty: float
    blend: bool


def planned_steps(plan: Plan, default: float) -> int:
    """The user's steps, or the default. A refit trains as far as was best for the first fit."""
    if plan.chosen:
        # A shorter schedule falls to zero sooner, so it needs more steps to get as far.
        return min(round(1.5 * plan.chosen["best_step"]), plan.chosen["steps"])
    return round(default) if plan.training.steps is None else plan.training.steps


def plan_budget(task: Task, plan: Plan) -> Budget:
    """Fill in what the user left open."""
    given, cells, full = plan.training, task.original.training_cells, plan.model.recipe == "full"
    nodes = len(task.panel.nodes)
    batch_cells = np.clip(10 * cells**0.5, 512, 6_600 if full else 3_300)
    # Each step updates every node's own weights, so with few times in it they would dominate.
    batch = max(round(batch_cells / nodes), min(16, 100_000 // nodes), 2)
    steps = 1_800 * (cells / 4.6e6) ** 0.3 * min(batch_cells / (batch * nodes), 1) ** 0.5
    steps = np.clip(steps, 400, 5_000)
    # Horizons take turns, and share most of what they learn.
    steps = steps * min(len(task.horizons), 4) ** 0.6
    rate = 0.02
    if task.folds:
        full, batch, steps, rate = False, len(task.panel.values), _TABLE_STEPS, _TABLE_RATE
    can_blend = plan.family is not None and plan.family.support == "real"
    blend = can_blend and (given.loss == "blend" or (given.loss is None and full))
    return Budget(
        steps=planned_steps(plan, steps),
        batch=given.batch or batch,
        members=given.members or (2 if full else 1),
        learning_rate=given.learning_rate or rate,
        penalty=given.shrinkage / task.training_cells * (_BLEND_STEEPNESS if blend else 1),
        blend=blend,
    )
