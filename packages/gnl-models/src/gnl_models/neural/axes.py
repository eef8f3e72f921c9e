"""Where a feature's value lies among its knots.

Knots are evenly spaced after a warp that is linear near the median and logarithmic in the tails.
That crowds them where the data are, like quantiles, yet finding one takes arithmetic, no search.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gnl_data.task.features import Feature

KNOTS = 33
CYCLIC_KNOTS = 49
# So wide a warp is a straight line.
_STRAIGHT = 1e9


def _warp(z: Tensor) -> Tensor:
    return torch.log1p(z.abs()).copysign(z)


@dataclass(frozen=True)
class Axis:
    """A feature's knots and training range, in standard units. Values beyond it are held at it.

    `listed` knots are the feature's distinct values, and need a search. The means and standard
    deviations, before and after the warp, scale the feature for networks.
    """

    knots: Sequence[float]
    high: float
    middle: float
    width: float
    listed: bool
    mean: float
    sd: float
    warped_mean: float
    warped_sd: float

    @property
    def scaled_knots(self) -> np.ndarray:
        """The knots as `Batch.scaled` would have them."""
        return (np.array(self.knots) - self.mean) / self.sd

    @classmethod
    def fit(cls, feature: Feature, sample: np.ndarray, listed: bool) -> "Axis":
        """Place the knots by a sample of training values."""
        sample = sample.astype(np.float64)
        middle, width, count = 0.0, _STRAIGHT, KNOTS
        if feature.levels is not None:
            low, high, count = 0.0, len(feature.levels) - 1.0, len(feature.levels)
        elif feature.period is not None:
            low, high, count = 0.0, feature.period, CYCLIC_KNOTS
        else:
            # The most extreme one in ten thousand would stretch the axis for nothing.
            skip = 0 if listed or feature.role == "age" else len(sample) // 10_000
            ordered = np.sort(sample)
            low, high = ordered[skip], ordered[-1 - skip]
            first, middle, third = (ordered[len(ordered) * k // 4] for k in (1, 2, 3))
            sd = sample.clip(low, high).std() or 1.0
            width = max((third - first) / 2, sd / 8) if feature.role == "change" else sd
            width = 1.0 if feature.role == "age" else width
        ends = torch.tensor([low, high if high > low else low + 1], dtype=torch.float64)
        start, end = _warp((ends - middle) / width).tolist()
        even = np.linspace(start, end, count)
        knots = middle + width * np.sign(even) * np.expm1(np.abs(even))
        knots[[0, -1]] = ends.numpy()
        if listed and high > low:
            knots = np.unique(sample)
        held = sample.clip(low, high)
        warped = _warp(torch.from_numpy((held - middle) / width)).numpy()
        moments = (held.mean(), held.std() or 1, warped.mean(), warped.std() or 1)
        return cls(
            knots.tolist(), float(high), float(middle), float(width), listed, *map(float, moments)
        )


@dataclass(frozen=True)
class Batch:
    """Features `[node, origin, feature]` at one horizon, given by its position among them.

    A value lies `fraction` of the way from its `knot` to the next. `scaled` and `warped` have mean
    0 and standard deviation 1 in training. Only `values` goes beyond the training range.
    """

    horizon: int
    values: Tensor
    knot: Tensor
    fraction: Tensor
    scaled: Tensor
    warped: Tensor


class Encoder:
    """Places features on their axes, all at once."""

    def __init__(self, axes: Sequence[Axis], device: torch.device) -> None:
        def column(values: Sequence[float] | np.ndarray) -> Tensor:
            return torch.tensor(np.asarray(values), dtype=torch.float32, device=device)

        def each(field: str) -> Tensor:
            return column([getattr(axis, field) for axis in axes])

        self.device = device
        self.low, self.high = column([axis.knots[0] for axis in axes]), each("high")
        self.middle, self.width = each("middle"), each("width")
        self.mean, self.sd = each("mean"), each("sd")
        self.warped_mean, self.warped_sd = each("warped_mean"), each("warped_sd")
        counts = np.array([len(axis.knots) for axis in axes], np.int64)
        self.last = column(counts - 2)
        self.start = _warp((self.low - self.middle) / self.width)
        end = _warp((column([axis.knots[-1] for axis in axes]) - self.middle) / self.width)
        self.density = (self.last + 1) / (end - self.start)
        self.first = torch.tensor(np.cumsum(counts) - counts, dtype=torch.int32, device=device)
        self.knots = column([knot for axis in axes for knot in axis.knots])
        gaps = [gap for axis in axes for gap in (*np.diff(axis.knots), 1.0)]
        self.gaps = column(gaps)
        self.listed = {j: column(axis.knots[1:-1]) for j, axis in enumerate(axes) if axis.listed}

    def __call__(self, features: np.ndarray, horizon: int) -> Batch:
        """Encode features `[feature, origin, node]`."""
        values = torch.from_numpy(features).to(self.device).permute(2, 1, 0).contiguous()
        held = torch.clamp(values, self.low, self.high)
        warped = _warp((held - self.middle).div_(self.width))
        knot = torch.minimum((warped - self.start).mul_(self.density), self.last).int()
        for j, inner in self.listed.items():
            knot[..., j] = torch.bucketize(held[..., j].contiguous(), inner, right=True)
        flat = (knot + self.first).view(-1)
        fraction = (held.view(-1) - self.knots.index_select(0, flat)).div_(
            self.gaps.index_select(0, flat)
        )
        return Batch(
            horizon,
            values,
            knot,
            fraction.view_as(held),
            held.sub_(self.mean).div_(self.sd),
            warped.sub_(self.warped_mean).div_(self.warped_sd),
        )
