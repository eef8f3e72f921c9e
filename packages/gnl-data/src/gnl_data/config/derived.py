"""A graph derived from the training part."""

from gnl_data.config.base import Settings


class DerivedGraph(Settings):
    """A graph derived from the training part."""
