"""A study's contract: its arms, seeds and thresholds, fixed before it runs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gnl_data.config.base import Settings

ArmName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]
Kind = Literal[
    "probe",
    "study",
    "matrix",
    "questions",
    "baselines",
    "bayesian",
    "structure",
    "demand",
    "trends",
]


class GateConfig(Settings):
    """Differences are candidate minus reference. NLL and calibration are absolute, the rest not."""

    candidate: str
    reference: str
    nll_meaningful: float = Field(default=-0.01, lt=0)
    nll_clear: float = Field(default=-0.02, lt=0)
    crps_meaningful: float = Field(default=-0.01, lt=0)
    crps_clear: float = Field(default=-0.02, lt=0)
    calibration_degradation: float = Field(default=0.02, gt=0)
    point_degradation: float = Field(default=0.02, gt=0)
    min_seeds: int = Field(default=4, ge=2)


class StudyConfig(Settings):
    """`base` is a run config, or the name of one. Each arm lays its own settings over it."""

    name: str
    kind: Kind = "study"
    """Which findings the report draws from the runs."""
    question: str | None = None
    reference: str | None = None
    """The arm that the others are compared with. By default the first."""
    base: str | dict[str, Any] = Field(default_factory=dict)
    arms: dict[ArmName, dict[str, Any]] = Field(min_length=1)
    seeds: int = Field(default=5, ge=1, le=1000)
    once: tuple[str, ...] = ()
    """Arms that do not depend on a seed, or are too slow for several. They get the first only."""
    after: str | None = None
    """For a replication, the data set on which a probe must have passed."""
    gate: GateConfig | None = None

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        if self.gate is None and self.kind == "probe":
            raise ValueError("a probe needs a gate, with a candidate and a reference")
        if self.gate and {self.gate.candidate, self.gate.reference} & set(self.once):
            raise ValueError("the arms of a gate need every seed, so they can't be run once")
        judged = (self.gate.candidate, self.gate.reference) if self.gate else ()
        for arm in (*judged, *self.once, self.reference):
            if arm is not None and arm not in self.arms:
                raise ValueError(f"{arm!r} is not one of the arms")
        return self
