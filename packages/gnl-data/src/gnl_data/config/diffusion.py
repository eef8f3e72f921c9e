"""The settings of the diffusion study."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from gnl_data.config.base import Settings
from gnl_data.config.model import DEVICES

Layer = Literal["linear", "mlp", "gcn", "exact"]
Rate = Annotated[float, Field(gt=0, le=1)]
Decay = Annotated[float, Field(ge=0, le=1)]


class Tuning(Settings):
    """The grid from which every model picks its settings, on validation pairs."""

    learning_rates: tuple[Rate, ...] = Field((0.002, 0.02), min_length=1)
    weight_decays: tuple[Decay, ...] = Field((0.0, 5e-4), min_length=1)


class DiffusionConfig(Settings):
    """One-layer models learn one step of colour diffusion on the bull graph."""

    kind: Literal["diffusion"] = "diffusion"
    alpha: float = Field(0.2, gt=0, le=0.25)
    """The size of a step. A larger one would take colours outside [0, 1]."""
    conserving: bool = False
    """Whether a step keeps each channel's total, rather than also decaying by `1 - alpha`."""
    restart: int = Field(8, ge=2)
    """The states in each trajectory."""
    steps: int = Field(16_384, ge=1)
    """Consecutive pairs of states. Those that cross a restart are dropped."""
    models: tuple[Layer, ...] = Field(("linear", "mlp", "gcn", "exact"), min_length=1)
    folds: int = Field(8, ge=2)
    replicates: int = Field(4, ge=1)
    epochs: int = Field(96, ge=1)
    evaluations: int = Field(12, ge=1)
    """How often the test fold is scored. With fewer epochs than this, after each."""
    batch_size: int = Field(64, ge=1)
    learning_rate: Rate = 0.02
    weight_decay: Decay = 5e-4
    tuning: Tuning | None = None
    """`true`, or a grid that replaces `learning_rate` and `weight_decay`."""
    seed: int = Field(0, ge=0)
    device: str = Field("auto", pattern=DEVICES)

    @field_validator("tuning", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @field_validator("models")
    @classmethod
    def _each_once(cls, models: tuple[Layer, ...]) -> tuple[Layer, ...]:
        return tuple(dict.fromkeys(models))

    @model_validator(mode="after")
    def _folds_can_be_filled(self) -> "DiffusionConfig":
        if self.tuning and self.folds < 3:
            raise ValueError("tuning holds out a second fold, so it needs 3 folds or more")
        if self.steps < self.folds * self.restart:
            raise ValueError(
                f"each fold needs a whole trajectory, so steps must be at least folds x restart "
                f"= {self.folds * self.restart}"
            )
        return self
