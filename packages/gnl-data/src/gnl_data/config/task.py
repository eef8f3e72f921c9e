"""What to forecast, and which times are held out."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from gnl_data.config.base import Settings
from gnl_data.config.derived import DerivedGraph
from gnl_data.config.perturbation import Perturbation

MAX_HORIZON = 10_000


class TaskConfig(Settings):
    """Boundaries are target times, inclusive. Without them the split is 70/10/20."""

    horizon: tuple[int, ...] = (1,)
    """Steps ahead. 0 is a regression on covariates, which never reads the series' past."""
    period: int | None = Field(default=None, ge=2)
    val_start: int | str | None = None
    test_start: int | str | None = None
    test_end: int | str | None = None
    strict_split: bool = True
    """False lets boundaries that were written for another series give way to the default."""
    back_test: bool = False
    """Move both boundaries earlier, until the test part is as long as the longest horizon."""
    training_cells: int | None = Field(default=None, ge=100)
    """Learn from a subsample of about this many training targets, the same for every model."""
    derive: DerivedGraph | None = None
    """Build the graph from the training part, in place of a given one."""
    perturb: Perturbation | None = None
    """Damage the graph before the fit."""

    @field_validator("horizon", mode="before")
    @classmethod
    def _expand(cls, value: Any) -> tuple[int, ...]:
        parts = (
            value
            if isinstance(value, Iterable) and not isinstance(value, str)
            else str(value).split(",")
        )
        steps: set[int] = set()
        for part in parts:
            match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", str(part))
            first, last = (int(match[1]), int(match[2] or match[1])) if match else (-1, -1)
            if not 0 <= first <= last <= MAX_HORIZON:
                raise ValueError(
                    f"should be steps from 1 to {MAX_HORIZON:,}, as in 3, 3,6,12 or 1-36, "
                    f"or 0 for a regression, not {value!r}"
                )
            steps.update(range(first, last + 1))
        if not steps:
            raise ValueError("should name at least one step")
        if 0 in steps and len(steps) > 1:
            raise ValueError("0 is a regression without lags, and goes with no other horizon")
        return tuple(sorted(steps))

    @model_validator(mode="after")
    def _regresses_on_a_given_graph(self) -> Self:
        if self.horizon == (0,) and self.derive:
            raise ValueError("derive builds a graph from the series, which horizon 0 may not read")
        return self

    @field_validator("val_start", "test_start", "test_end", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, date) else value
