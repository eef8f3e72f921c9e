"""Settings of the sequence networks."""

from gnl_data.config.base import Settings


class SequenceConfig(Settings):
    """Settings of the sequence networks."""
