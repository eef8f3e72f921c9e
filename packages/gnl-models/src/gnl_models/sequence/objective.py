"""What a sequence network learns from, and for how long."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from gnl_data.task.subsample import spread_evenly
from gnl_data.task.task import Task
from gnl_models.base import Plan
from gnl_models.batching import chunks, shuffled
from gnl_models.errors import ModelError
from gnl_models.neural.budget import Budget, planned_steps
from gnl_models.sequence.frame import Windows
from gnl_models.sequence.networks import HEAD, SequenceNetwork

SIZE, JUMP, ROUGHNESS = 0.02, 0.20, 0.05
# The loss is quadratic below this share of a typical change.
_KNEE = 0.1
_BATCH_WINDOWS, _VALIDATION_WINDOWS, CHUNK_WINDOWS = 600, 12_000, 1_000


def plan_budget(task: Task, plan: Plan) -> Budget:
    """Fill in what the user left open."""
    given, cells = plan.training, task.original.training_cells
    return Budget(
        steps=planned_steps(plan, np.clip(160 * (cells / 17_000) ** 0.4, 160, 1_500)),
        batch=given.batch or max(min(round(_BATCH_WINDOWS / len(task.panel.nodes)), 128), 2),
        members=given.members or 1,
        learning_rate=given.learning_rate or 0.02,
        penalty=given.shrinkage,
        blend=False,
    )


def validation_halves(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Validation rows with a reading: the earlier half to checkpoint, the later to calibrate."""
    rows = task.with_readings(np.array(task.split.validation, int), 0)
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def origins_of(rows: np.ndarray, task: Task) -> np.ndarray:
    """The origins that reach any of these target rows."""
    origins = np.unique(rows[:, None] - np.array(task.horizons))
    return origins[origins >= 0]


def targets_in(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` at these rows and NaN at all others, so a target counts by its own time alone.

    A last row of NaN stands for all that lie past the end.
    """
    kept = np.full((len(values) + 1, values.shape[1]), np.nan)
    kept[rows] = values[rows]
    return kept


def ahead(targets: np.ndarray, origins: np.ndarray, horizons: Sequence[int]) -> np.ndarray:
    """The result of `targets_in` as `[origin, horizon, node]`."""
    return targets[np.minimum(origins[:, None] + np.array(horizons), len(targets) - 1)]


def start_and_unit(
    windows: Windows, origins: np.ndarray, residual: bool
) -> tuple[np.ndarray, float]:
    """A scaled forecast is `start [origin, 1, node] + unit * output`."""
    frame, level = windows.frame, windows.level[origins, None]
    return (level, frame.unit) if residual else (np.full_like(level, frame.centre), frame.spread)


def change_penalty(change: Tensor, horizons: Sequence[int]) -> Tensor:
    """The mean size of `change [..., horizon]`, of its first step, and of its later steps."""
    gaps = change.new_tensor(np.diff(horizons, prepend=0))
    steps = change.diff(prepend=torch.zeros_like(change[..., :1])).abs() / gaps
    penalty = SIZE * change.abs().mean() + JUMP * steps[..., 0].mean()
    return penalty + ROUGHNESS * steps[..., 1:].mean() if len(horizons) > 1 else penalty


class PathObjective:
    """Smooth L1 over all horizons at once, in typical changes, with a residual's penalties."""

    def __init__(
        self, task: Task, windows: Windows, budget: Budget, residual: bool, device: torch.device
    ) -> None:
        self.windows, self.residual, self.device = windows, residual, device
        self.horizons, self.nodes = task.horizons, len(task.panel.nodes)
        scaled = windows.frame.scale(task.targets[: task.split.validation.stop])
        rows = task.with_readings(np.array(task.split.train), 0)
        self.targets, origins = targets_in(rows, scaled), origins_of(rows, task)
        # The first windows are mostly padding, so they serve only where there is little else.
        self.origins = origins[min(windows.frame.config.window - 1, len(origins) // 4) :]
        self.rows, self.batch = len(self.origins), min(budget.batch, len(self.origins))
        sample = spread_evenly(self.origins, _VALIDATION_WINDOWS // self.nodes + 32)
        seen = ~np.isnan(ahead(self.targets, sample, self.horizons))
        # A fixed divisor weighs every cell alike, however many its batch happens to hold.
        self.cells = float((seen & windows.started[sample, None]).sum())
        if not self.cells:
            raise ModelError(
                f"No training reading has another {self.horizons[0]} or more steps before it, so "
                "there is nothing to learn from. Give a longer series, or a later --val-start."
            )
        self.cells *= self.batch / len(sample)
        self.validation: Sequence[tuple[Tensor, Tensor]] = []
        if len(early := validation_halves(task)[0]):
            held_out = targets_in(early, scaled)
            sample = spread_evenly(origins_of(early, task), _VALIDATION_WINDOWS // self.nodes + 8)
            pieces = chunks(sample, self.nodes, CHUNK_WINDOWS)
            self.validation = [self._lesson(piece, held_out) for piece in pieces]

    def losses(self, network: nn.Module, rng: np.random.Generator) -> Iterator[tuple[Tensor, ...]]:
        """The loss and the penalty of one shuffled batch after another."""
        model, rate = cast(SequenceNetwork, network), self.windows.frame.config.dropout or 0
        for origins in shuffled(self.origins, self.batch, rng):
            inputs, wanted = self._lesson(origins, self.targets)
            mask = dropout_mask(rng, (self.nodes, self.batch), rate, self.device)
            output = model.read_out(model(inputs) * mask)
            penalty = (
                change_penalty(output, self.horizons) if self.residual else output.new_zeros(())
            )
            yield self._error(output, wanted) / self.cells, penalty

    def validation_loss(self, network: nn.Module) -> float:
        """The mean loss of the checkpoint's targets, without dropout or penalties."""
        model, total, cells = cast(SequenceNetwork, network), 0.0, 0
        for inputs, wanted in self.validation:
            total += float(self._error(model.read_out(model(inputs)), wanted))
            cells += int((~wanted.isnan()).sum())
        return total / max(cells, 1)

    def _lesson(self, origins: np.ndarray, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """Inputs, and the outputs `[node, origin, horizon]` that would be right, or NaN."""
        start, unit = start_and_unit(self.windows, origins, self.residual)
        wanted = (ahead(targets, origins, self.horizons) - start) / unit
        wanted = np.where(self.windows.started[origins, None], wanted, np.nan)
        arrays = self.windows.read(origins), np.ascontiguousarray(wanted.transpose(2, 0, 1), "f4")
        inputs, outputs = (torch.from_numpy(array).to(self.device) for array in arrays)
        return inputs, outputs

    def _error(self, output: Tensor, wanted: Tensor) -> Tensor:
        frame = self.windows.frame
        errors = (output - wanted.nan_to_num()) * ~wanted.isnan()
        errors = errors if self.residual else errors * (frame.spread / frame.unit)
        zero = torch.zeros_like(errors)
        return nn.functional.smooth_l1_loss(errors, zero, reduction="sum", beta=_KNEE)


def dropout_mask(
    rng: np.random.Generator, shape: tuple[int, ...], rate: float, device: torch.device
) -> Tensor:
    """A mask for the head, `[*shape, unit]`, that leaves torch's own generator alone."""
    kept = rng.random((*shape, HEAD), np.float32) >= rate
    return torch.from_numpy(kept).to(device) / (1 - rate)
