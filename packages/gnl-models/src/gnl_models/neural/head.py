"""From a network's raw outputs to a distribution, and the loss that trains them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from gnl_eval.families import get_family
from gnl_eval.families.base import Family

# The blend's weights on the median's absolute error and the mean's squared one, in units of a
# typical error. The latter turns linear far out, so that one wild reading cannot steer a fit.
_ABSOLUTE, _SQUARED, _FAR_OUT = 4.0, 0.16, 15.0
# Rare far outliers make a likelihood widen the shoulders; pinball losses there hold them in place.
_SHOULDERS = [(level, NormalDist().inv_cdf(level)) for level in (0.15, 0.85)]
_PINBALL = 4.0
# A count this far above any in training, in logs, is expected to last.
_CAUGHT_UP = 2.0


@dataclass(frozen=True)
class Head:
    """The location is `offset + base + unit * raw`; other parameters take the raw output as eta.

    `anchor` is the position of the feature that carries the series' own level. With `follows`
    set to "all" the offset is that level. With "excess" it is only the part beyond the training
    range `(low, high)`, where shapes are flat. Far above it, the offset also makes up the
    `shortfalls` of each node's forecast behind a level held at `high`, phased in as the power
    `ramp` of the excess. `widenings` multiply the spread. Both go by horizon, as `units` do, and
    are set after training.
    """

    family_name: str | None
    centre: float
    spread: float
    anchor: int | None
    follows: Literal["all", "excess"]
    low: float
    high: float
    base: float
    units: tuple[float, ...]
    shortfalls: Sequence[float | Sequence[float]]
    widenings: tuple[float, ...]
    ramp: int = 1

    @cached_property
    def family(self) -> Family | None:
        """None for a point forecast."""
        return None if self.family_name is None else get_family(self.family_name)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the raw outputs."""
        return self.family.names if self.family else ("mean",)

    @property
    def is_real(self) -> bool:
        """Whether the location is in the data's own units, not their logarithm."""
        return self.family is None or self.family.support == "real"

    def unit(self, parameter: int, horizon: int) -> float:
        """Link units per raw unit, for the parameter and the horizon in these positions."""
        return 1.0 if parameter else self.units[horizon]

    def scale_unit(self, horizon: int) -> float:
        """What multiplies `softplus(eta)` in a real family's scale."""
        return self.units[horizon] * self.widenings[horizon]

    def shift(self, parameter: int, horizon: int) -> float:
        """What a parameter's intercept has beyond the network's own."""
        if parameter == 0:
            return self.base
        if parameter > 1 or self.family is None or self.is_real:
            return 0.0  # A real family is widened through its scale's unit.
        # Under a log link the second parameter is a size or shape, which narrows as it grows.
        narrows = self.family.parameters[1].link.name == "log"
        return math.log(self.widenings[horizon]) * (-1 if narrows else 1)

    def offset(self, features: np.ndarray, log_exposure: np.ndarray, horizon: int) -> np.ndarray:
        """The location's offset `[origin, node]`, from features `[feature, origin, node]`."""
        offset = np.broadcast_to(log_exposure, features.shape[1:])
        if self.anchor is None:
            return offset
        level = features[self.anchor].astype(np.float64)
        if self.follows == "all":
            return offset + self.centre + self.spread * level
        excess = self.spread * (level - level.clip(self.low, self.high))
        caught_up = (excess / _CAUGHT_UP).clip(0, 1) ** self.ramp
        return offset + excess + np.asarray(self.shortfalls[horizon]) * caught_up

    def predict(self, raw: np.ndarray, offset: np.ndarray, horizon: int) -> dict[str, np.ndarray]:
        """Parameters `[origin, node]` from raw outputs `[parameter, origin, node]`."""
        eta = raw.astype(np.float64)
        eta[0] = offset + self.units[horizon] * eta[0]
        named = {name: eta[k] + self.shift(k, horizon) for k, name in enumerate(self.parameters)}
        return self.family.from_eta(named, np, self.scale_unit(horizon)) if self.family else named

    def targets(
        self, y: np.ndarray, offset: np.ndarray, horizon: int, device: torch.device
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The observed cells' positions in `[node, origin]` order, their targets and offsets.

        Real targets are measured from the offset, in units, so that float32 holds any data.
        """
        y, offset = y.T.ravel(), offset.T.ravel()
        cells = np.flatnonzero(~np.isnan(y))
        y, offset = y[cells], offset[cells] + self.base
        if self.is_real:
            y = (y - offset) / self.units[horizon]
        target, base = (torch.from_numpy(a.astype(np.float32)).to(device) for a in (y, offset))
        return torch.from_numpy(cells).to(device), target, base

    def loss(
        self, raw: Tensor, targets: tuple[Tensor, Tensor, Tensor], horizon: int, blend: bool
    ) -> Tensor:
        """The loss of raw outputs `[node, origin, parameter]`, summed over the observed cells."""
        if raw.ndim == 4:  # Draws lie along a leading axis, and count by their mean loss.
            return torch.stack([self.loss(each, targets, horizon, blend) for each in raw]).mean()
        cells, y, offset = targets
        # Missing cells go before the loss: masked after it, they would leave NaN gradients.
        eta = list(raw.flatten(0, 1).index_select(0, cells).T.contiguous())
        if self.family is None:
            return _errors(y, eta[0], eta[0])
        if not self.is_real:
            eta[0] = offset + self.units[horizon] * eta[0]
        params = self.family.from_eta(dict(zip(self.parameters, eta, strict=True)), torch)
        loss = -self.family.log_density(y, params, torch).sum()
        if blend:
            median, mean = self.family.median(params, torch), self.family.mean(params, torch)
            loss = loss + _errors(y, median, mean)
            for level, z in _SHOULDERS:
                if (quantile := self.family.at_normal_score(z, params, torch)) is not None:
                    error = y - quantile
                    loss = loss + _PINBALL * (error.relu() + (level - 1) * error).sum()
        return loss


def _errors(y: Tensor, median: Tensor, mean: Tensor) -> Tensor:
    squared = huber_loss(mean, y, reduction="sum", delta=_FAR_OUT)
    return _ABSOLUTE * (median - y).abs().sum() + _SQUARED * squared
