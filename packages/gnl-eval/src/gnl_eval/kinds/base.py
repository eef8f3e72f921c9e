"""What the scores ask of any kind of forecast."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from gnl_eval.checks import refuse
from gnl_eval.errors import EvalError
from gnl_eval.families.base import Support

Kind = Literal["parametric", "mixture", "samples", "quantiles", "point"]


class Predictive(ABC):
    """Forecasts of n cells. Arguments and results have length n."""

    kind: Kind
    support: Support = "real"

    @abstractmethod
    def mean(self) -> np.ndarray | None:
        """The mean, if this forecast has one."""

    def median(self) -> np.ndarray | None:
        """The median, if this forecast has one."""
        return self.quantile(0.5)

    @abstractmethod
    def quantile(self, level: float) -> np.ndarray:
        """The quantile at a cleaned level."""


class Distribution(Predictive):
    """A forecast that gives the whole distribution."""

    @abstractmethod
    def cdf(self, x: np.ndarray) -> np.ndarray:
        """P(Y <= x)."""

    @abstractmethod
    def crps(self, y: np.ndarray) -> np.ndarray:
        """The continuous ranked probability score."""

    def below(self, x: np.ndarray) -> np.ndarray:
        """P(Y < x)."""
        return self.cdf(np.ceil(x) - 1 if self.support == "count" else x)

    def pit_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The interval on which the PIT of y is uniform: one array twice, if it is a point."""
        upper = self.cdf(y)
        return self.below(y) if self.support == "count" else upper, upper

    def check_observations(self, y: np.ndarray) -> None:
        """Refuse what a count forecast can't be scored on. NaN, being missing, passes."""
        if self.support == "count":
            refuse(
                (y < 0) | (np.floor(y) < y),
                y,
                "y",
                "a count family needs whole numbers from 0 up. Give raw counts, not rates or "
                "standardised values",
            )


class Density(Distribution):
    """A distribution with a density or a mass function."""

    @abstractmethod
    def nll(self, y: np.ndarray) -> np.ndarray:
        """The negative log likelihood; infinite where y is impossible."""


def need_distribution(predictive: Predictive, wanted: str) -> Distribution:
    """`predictive` itself, or an error which says that it is too little for `wanted`."""
    if not isinstance(predictive, Distribution):
        raise EvalError(
            f"{wanted} needs a whole distribution (a family or samples), and this forecast's "
            f"kind is '{predictive.kind}'."
        )
    return predictive


def computed(values: np.ndarray, name: str) -> np.ndarray:
    """`values`, once none has overflowed."""
    refuse(~np.isfinite(values), values, name, "it must be finite: the parameters are too extreme")
    return values
