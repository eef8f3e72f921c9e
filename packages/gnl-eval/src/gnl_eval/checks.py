"""Checks on arrays, whose errors name the first offending row."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gnl_eval.errors import CellError, EvalError


def refuse(bad: np.ndarray, values: np.ndarray, name: str, rule: str) -> None:
    """Raise a CellError for the first row in which `bad` holds."""
    if bad.any():
        bad, values = np.atleast_1d(bad, values)
        place = np.unravel_index(np.argmax(bad), bad.shape)
        value = "missing (NaN)" if np.isnan(values[place]) else f"{values[place]:.10g}"
        raise CellError(int(place[0]), f"{name} is {value}, but {rule}.")


@dataclass(frozen=True)
class Domain:
    """The finite values above `low` (or from it, if `closed`) and at most `high`."""

    words: str
    low: float = -math.inf
    closed: bool = False
    high: float = float(np.finfo(float).max)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.low if self.closed else values > self.low) & (values <= self.high)

    def check(self, values: np.ndarray, name: str) -> None:
        # The extremes settle it without a temporary; a NaN spreads to both.
        if values.size and not (self.holds(values.min()) and self.holds(values.max())):
            refuse(~self.holds(values), values, name, f"it must be {self.words}")


FINITE = Domain("a finite number")
POSITIVE = Domain("positive and finite", low=0)
NON_NEGATIVE = Domain("finite and not negative", low=0, closed=True)
PROBABILITY = Domain("between 0 and 1", low=0, closed=True, high=1)


def clean_level(level: float) -> float:
    """A level strictly between 0 and 1, without float noise: 0.35000000000000003 is 0.35."""
    # Seven digits also undo a trip through float32.
    cleaned = float(f"{float(level):.7g}") if level < 0.999 else round(float(level), 12)
    if not 0 < cleaned < 1:
        raise EvalError(f"The level {level} must lie strictly between 0 and 1, as 0.95 does.")
    return cleaned


def clean_levels(levels: Iterable[float]) -> tuple[float, ...]:
    """Cleaned levels, rising and without repeats."""
    cleaned = tuple(sorted({clean_level(level) for level in levels}))
    if not cleaned:
        raise EvalError("Give at least one quantile level, such as 0.5.")
    return cleaned


def interval_levels(coverage: float) -> tuple[float, float]:
    """The quantile levels at the ends of a central interval."""
    return clean_level((1 - coverage) / 2), clean_level((1 + coverage) / 2)
