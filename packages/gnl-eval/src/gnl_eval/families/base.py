"""What every family provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from gnl_eval.checks import FINITE, Domain
from gnl_eval.families.links import Link
from gnl_eval.families.namespace import Array, Namespace

Params = Mapping[str, Array]
Support = Literal["real", "positive", "count"]


@dataclass(frozen=True)
class Parameter:
    """`name` is its column, `role` a few words for readers, `domain` what can be scored."""

    name: str
    link: Link
    role: str
    domain: Domain = FINITE


class Family(ABC):
    """A distribution family, whose first parameter is the location.

    Methods that take `xp` run on NumPy arrays or, given the torch module, on tensors with
    gradients. The others are NumPy only. All broadcast, and none checks its input.
    """

    name: ClassVar[str]
    support: ClassVar[Support]
    parameters: ClassVar[tuple[Parameter, ...]]
    has_closed_median: ClassVar[bool] = True

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names, in order."""
        return tuple(parameter.name for parameter in self.parameters)

    def from_eta(self, eta: Params, xp: Namespace = np, unit: float = 1.0) -> dict[str, Array]:
        """Parameters from additive predictors. `unit` multiplies the scale of a real family."""
        return {p.name: p.link.inverse(eta[p.name], xp, unit) for p in self.parameters}

    def first_outside(self, y: Array) -> int | None:
        """The flat index of the first value outside the support. NaN is missing, not outside."""
        y = np.asarray(y, dtype=float)
        outside = np.isinf(y)
        if self.support == "positive":
            outside |= y <= 0
        elif self.support == "count":
            outside |= (y < 0) | (np.floor(y) < y)
        return int(np.argmax(outside)) if outside.any() else None

    def mean(self, params: Params, xp: Namespace = np) -> Array:
        """The expected value."""
        return params["mu"]

    def median(self, params: Params, xp: Namespace = np) -> Array:
        """The median; NumPy only unless `has_closed_median`."""
        return self.quantile(0.5, params)

    def at_normal_score(self, z: float, params: Params, xp: Namespace = np) -> Array | None:
        """The quantile at the level where a standard normal has `z`, if that has a closed form."""
        return None

    @abstractmethod
    def log_density(self, y: Array, params: Params, xp: Namespace = np) -> Array:
        """The log density, or for counts the log probability, of y within the support."""

    @abstractmethod
    def variance(self, params: Params) -> np.ndarray:
        """The variance."""

    @abstractmethod
    def cdf(self, y: Array, params: Params) -> np.ndarray:
        """P(Y <= y), for any real y."""

    @abstractmethod
    def quantile(self, level: Array, params: Params) -> np.ndarray:
        """The smallest y whose CDF reaches `level`."""

    @abstractmethod
    def crps(self, y: Array, params: Params) -> np.ndarray:
        """The continuous ranked probability score."""
