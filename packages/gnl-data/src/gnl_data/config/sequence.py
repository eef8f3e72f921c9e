"""Settings of the sequence networks: br_mtgnn, mtgnn, lstm and transformer."""

from typing import Literal

from pydantic import Field, field_validator

from gnl_data.config.base import Settings


class Smoothing(Settings):
    """Causal double exponential smoothing: `alpha` is the level's rate, and `beta` the trend's."""

    alpha: float = Field(default=0.10, ge=0.001, le=1)
    beta: float = Field(default=0.05, ge=0, le=1)


class SequenceConfig(Settings):
    """What a sequence network reads, and how it comes by its uncertainty."""

    window: int = Field(default=10, ge=2, le=1000)
    """The rows that a forecast is made from."""
    smoothing: Smoothing | None = None
    """Also read the smoothed series, and start a residual from it. Targets stay raw."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The share of the head's units that is dropped. By default 0.1 with passes, else 0."""
    passes: int | None = Field(default=None, ge=0, le=1000)
    """MC-dropout passes; 0 gives a point forecast. By default 100 for br_mtgnn, else 0."""
    margins: Literal["series", "group"] = "series"
    """Whether a group's conformal margin follows each series' unrest, or is the same for all."""

    @field_validator("passes")
    @classmethod
    def _enough_for_a_spread(cls, passes: int | None) -> int | None:
        if passes == 1:
            raise ValueError("should be 0, or at least 2: one pass has no spread")
        return passes
