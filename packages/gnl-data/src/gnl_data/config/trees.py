"""Settings of the boosted trees."""

from typing import Literal

from pydantic import Field

from gnl_data.config.base import Settings

Encoder = Literal["graphsage", "gat"]


class TreesConfig(Settings):
    """What LightGBM sees beside a node's own past and the calendar, and how its trees grow."""

    messages: bool | None = None
    """Weighted means of the neighbours' lags, along and against the edges. None follows
    `model.summaries`."""
    embedding: Encoder | None = None
    """The encoder of a link-reconstruction embedding of each node."""
    embedding_size: int = Field(default=8, ge=1, le=256)
    embedding_epochs: int = Field(default=200, ge=1)
    nearest: int = Field(default=5, ge=0)
    """How many of the closest nodes in `data.nearby` are summarised."""
    rounds: int = Field(default=300, ge=1)
    rate: float = Field(default=0.05, gt=0, le=1)
    leaves: int = Field(default=31, ge=2, le=131_072)
    leaf_rows: int = Field(default=50, ge=1)
