"""Maps from an additive predictor eta to a parameter, bounded so that moments stay finite."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from gnl_eval.families.namespace import Array, Namespace, sigmoid, softplus

# exp(34) is 6e14. Its square, which a variance needs, still fits in float32.
LOG_LIMIT = 34.0
SCALE_FLOOR = 1e-3


@dataclass(frozen=True)
class Link:
    """`inverse(eta, xp, unit)` gives the parameter; `unit` is the data's typical spread."""

    name: str
    inverse: Callable[[Array, Namespace, float], Array]


def log_link(low: float, high: float) -> Link:
    """exp(eta), held within [low, high]."""
    limits = math.log(low), math.log(high)
    return Link("log", lambda eta, xp, unit: xp.exp(xp.clip(eta, *limits)))


def bounded_link(low: float, high: float, at_zero: float, name: str = "bounded") -> Link:
    """A logistic curve from `low` to `high`, shifted to pass through `at_zero`."""
    shift = math.log((at_zero - low) / (high - at_zero))
    return Link(name, lambda eta, xp, unit: low + (high - low) * sigmoid(eta + shift, xp))


IDENTITY = Link("identity", lambda eta, xp, unit: eta)
SCALE = Link("softplus", lambda eta, xp, unit: unit * (softplus(eta, xp) + SCALE_FLOOR))
LOG_MEAN = log_link(math.exp(-LOG_LIMIT), math.exp(LOG_LIMIT))
LOG_SHAPE = log_link(1e-3, 1e8)
