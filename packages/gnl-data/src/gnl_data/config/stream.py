"""Settings of the graph stream."""

from typing import Literal

from pydantic import Field

from gnl_data.config.base import Settings


class StreamConfig(Settings):
    """The graph stream: messages from neighbours, pooled along the edges."""

    parameters: tuple[str, ...] | None = None
    """Those with a graph term. By default all that are not declared constant."""
    access: Literal["neighbours", "self"] = "neighbours"
    """With `self`, the stream also sees the node's own state and the calendar."""
    learn_weights: bool | None = None
    long_range: int | None = Field(default=None, ge=0)
    """Candidates per node for learned long-range neighbours; 0 switches them off."""
    width: int | None = Field(default=None, ge=4, le=1024)
