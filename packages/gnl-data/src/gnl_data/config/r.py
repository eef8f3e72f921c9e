"""Settings of the models that run in R."""

from gnl_data.config.base import Settings


class RConfig(Settings):
    """Settings of the models that run in R."""
