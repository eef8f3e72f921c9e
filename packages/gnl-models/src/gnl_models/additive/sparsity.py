"""A penalty that takes to zero the terms that a node table gives no evidence for.

A table has few rows for its terms, and a validation part too small to stop training by. So each
default term gets a group lasso, on its line and on its curve apart:

    penalty = THRESHOLD * sqrt(information) * sum over terms of (|slope| + ||other coefficients||)

`information` is what the responses say of a constant, so a slope is zero unless it stands more
than THRESHOLD standard errors from zero. Terms that the user names are left alone.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gnl_data.task.summaries import Neighbours
from gnl_data.task.task import Task
from gnl_models.additive.bases import LINE
from gnl_models.base import Plan
from gnl_models.neural.design import Course, Design

THRESHOLD = 1.0
# Rounds the corner at zero, where a norm has no gradient.
_CORNER = 1e-6


@dataclass(frozen=True)
class Sparsity:
    """The penalty's weights: `own [parameter]`, and `neighbours [feature]` for graph shapes."""

    own: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, task: Task, plan: Plan, design: Design, course: Course) -> "Sparsity":
        """Weigh the penalty by how much the training nodes can tell."""
        weight = THRESHOLD * np.sqrt(_information(task, design, course))
        own = np.array([name not in plan.model.terms for name in design.terms]) * weight
        spread = np.ones(design.shared)
        if task.graph is not None and design.shared:
            # A mean over neighbours varies less than its feature, and so says less of a slope.
            state = design.features.compute(course.real, np.array([0]), 0)[: design.shared, 0]
            sds = [axis.sd for axis in design.axes[: design.shared]]
            spread = Neighbours(task.graph).mean("in", state).std(axis=1) / sds
        return cls(own, weight * spread.clip(0.1))


def group_norms(coefficients: Tensor, has_line: bool) -> Tensor:
    """The size of each term in `[..., coefficient, term]`. A smooth's last one is its line's."""
    parts = (
        [coefficients[..., :-1, :], LINE * coefficients[..., -1:, :]]
        if has_line
        else [coefficients]
    )
    return torch.stack([(part.square().sum(dim=-2) + _CORNER).sqrt() for part in parts]).sum(dim=0)


def _information(task: Task, design: Design, course: Course) -> float:
    """Other responses are in units of their spread. Counts tell more the larger they are."""
    if design.preparation.scaler.transform != "log_rate":
        return task.training_cells
    y = task.targets[: task.split.train.stop]
    log_exposure = np.broadcast_to(course.real.log_exposure(np.arange(len(y))), y.shape)
    y, mean = y[~np.isnan(y)], np.exp(design.head.base + log_exposure[~np.isnan(y)])
    excess = max((np.square(y - mean) - mean).sum() / np.square(mean).sum(), 0)
    return float((mean / (1 + excess * mean)).sum())
