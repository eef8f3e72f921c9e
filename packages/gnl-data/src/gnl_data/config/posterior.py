"""Settings of the models that forecast a mixture of draws."""

from gnl_data.config.base import Settings


class PosteriorConfig(Settings):
    """Settings of the models that forecast a mixture of draws."""
