"""Settings of the graph stream."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gnl_data.config.base import Settings

# What every family's first and second parameter are for, whatever it calls them.
ROLES = ("location", "scale")


class StreamConfig(Settings):
    """The graph stream: messages from neighbours, pooled along the edges."""

    parameters: tuple[str, ...] | None = None
    """Those with a graph term, by name or role. By default all that are not declared constant."""
    access: Literal["neighbours", "self", "own"] = "neighbours"
    """With `self` the stream also sees the node itself, and with `own` nothing else."""
    sharing: Literal["shared", "separate"] = "shared"
    """One representation of the graph for all parameters, or one for each."""
    injection: Literal["additive", "shapes"] = "additive"
    """One term read off by a network, or a shape of each feature's summary over the neighbours."""
    matched: bool = False
    """Resize the stream to as many weights as a separate, additive, self-inclusive one has."""
    learn_weights: bool | None = None
    long_range: int | None = Field(default=None, ge=0)
    """Candidates per node for learned long-range neighbours; 0 switches them off."""
    width: int | None = Field(default=None, ge=4, le=1024)

    @property
    def named(self) -> set[str]:
        """The parameters that are given by a name, which the family must have."""
        return set(self.parameters or ()) - set(ROLES)

    @model_validator(mode="after")
    def _has_neighbours(self) -> Self:
        if self.access == "own" and self.injection == "shapes":
            raise ValueError(
                "injection: shapes summarises the neighbours, which access: own hides. Drop one"
            )
        return self
