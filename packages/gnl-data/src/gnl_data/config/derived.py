"""A graph derived from the training part."""

from typing import Literal

from pydantic import Field

from gnl_data.config.base import Settings
from gnl_data.config.data import Names


class DerivedGraph(Settings):
    """Link series by their best correlation over lags, once trend and season are removed."""

    window: int | None = Field(default=None, ge=12)
    """How many of the last training rows are read. By default it follows the series' step."""
    lags: int | None = Field(default=None, ge=0)
    """The longest lag, in steps. By default it follows the series' step."""
    keep: int = Field(default=8, ge=1)
    """The most responses for a need or, without groups, the most sources for a node."""
    threshold: Literal["shifts", "published"] = "shifts"
    """What a pair must beat: chance, as circular shifts measure it, or a correlation of 0.05."""
    candidates: Literal["all", "graph"] = "all"
    """`graph` considers only the pairs that the given graph joins, in either direction."""
    needs: Names = ()
    responses: Names = ()
    """Ids, prefixes or patterns with `*`. By default `RMD_` and `PT_`, where there are such."""
