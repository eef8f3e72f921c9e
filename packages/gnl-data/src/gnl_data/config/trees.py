"""Settings of the boosted trees."""

from gnl_data.config.base import Settings


class TreesConfig(Settings):
    """Settings of the boosted trees."""
