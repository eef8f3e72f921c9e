"""Deliberate damage to the graph."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gnl_data.config.base import Settings


class Perturbation(Settings):
    """`level` is the share of the edges that are dropped, rewired or shuffled; the number added
    for each one that is there; or the standard deviation of the noise on the weights' logs.
    """

    kind: Literal["drop", "add", "rewire", "noise", "shuffle"]
    level: float = Field(default=1.0, gt=0)

    @model_validator(mode="after")
    def _check_level(self) -> Self:
        most = 10 if self.kind in ("add", "noise") else 1
        if self.level > most:
            raise ValueError(f"the level of {self.kind} is at most {most}. For a half, give 0.5")
        return self

    def __str__(self) -> str:
        return f"{self.kind} at level {self.level:g}"
