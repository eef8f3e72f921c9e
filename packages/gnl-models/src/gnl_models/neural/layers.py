"""Small pieces that the graph stream and the rival networks share."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from gnl_models.neural.axes import Batch
from gnl_models.neural.design import Design

# The prior precision of a layer's weights.
WEIGHT_PRIOR = 10.0
_HORIZON_KNOTS = 4
_HARMONICS = 4
# Far-out values reach a network through their warp; unwarped they would only add noise.
_FAR_OUT = 5.0


class ByHorizon(nn.Module):
    """Weights that change smoothly with the horizon: a shared part, and a low-rank deviation."""

    basis: Tensor

    def __init__(self, horizons: Sequence[int], start: Tensor) -> None:
        super().__init__()
        logs = np.log(np.maximum(horizons, 1))
        knots = np.quantile(logs, np.linspace(0, 1, min(len(logs), _HORIZON_KNOTS)))
        hats = [0.5 * np.interp(logs, knots, row) for row in np.eye(len(knots))]
        basis = np.column_stack([np.ones(len(logs)), *(hats if len(logs) > 1 else [])])
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32))
        deviations = start.new_zeros(basis.shape[1] - 1, *start.shape)
        self.values = nn.Parameter(torch.cat([start[None], deviations]))

    def forward(self, horizon: int) -> Tensor:
        """The weights at the horizon in this position."""
        if len(self.values) == 1:
            return self.values.squeeze(0)
        return torch.tensordot(self.basis[horizon], self.values, 1)


class Output(nn.Module):
    """The last layer. It starts near zero, so that a network begins at its offset."""

    def __init__(self, horizons: Sequence[int], width: int, outputs: int) -> None:
        super().__init__()
        self.matrix = ByHorizon(horizons, torch.randn(width, outputs) * 0.05 / math.sqrt(width))

    def forward(self, hidden: Tensor, horizon: int) -> Tensor:
        return hidden @ self.matrix(horizon)


def state_of(batch: Batch, count: int) -> Tensor:
    """The first `count` features, warped and as they are: `[node, origin, 2 * count]`."""
    scaled = batch.scaled[..., :count].clamp(-_FAR_OUT, _FAR_OUT)
    return torch.cat([batch.warped[..., :count], scaled], dim=-1)


class Context(nn.Module):
    """A linear map of all that is not a node's state: the calendar and the other covariates."""

    def __init__(self, design: Design, width: int) -> None:
        super().__init__()
        self.features = list(enumerate(design.features.features.values()))[design.shared :]
        self.maps = nn.ParameterList(
            torch.zeros(2 * _HARMONICS if f.period else len(f.levels or "xx"), width)
            for _, f in self.features
        )

    def forward(self, batch: Batch) -> Tensor | float:
        total: Tensor | float = 0.0
        for (j, feature), matrix in zip(self.features, self.maps, strict=True):
            values = batch.values[: 1 if feature.role == "calendar" else None, :, j]
            if feature.period:
                turns = torch.arange(1, _HARMONICS + 1, device=values.device) * math.tau
                angles = values[..., None] / feature.period * turns
                columns = torch.cat([angles.sin(), angles.cos()], dim=-1)
            elif feature.levels:
                columns = one_hot(values.long(), len(feature.levels)).float()
            else:
                columns = torch.stack([batch.warped[..., j], batch.scaled[..., j]], dim=-1)
            total = total + columns @ matrix
        return total
