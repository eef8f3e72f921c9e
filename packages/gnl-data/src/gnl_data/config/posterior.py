"""Settings of the models that forecast a mixture of draws."""

from pydantic import Field

from gnl_data.config.base import Settings


class PosteriorConfig(Settings):
    """For `bayesian_graph_namlss` and `stochastic_graph_namlss`."""

    draws: int = Field(default=16, ge=2, le=1000)
    """The components of the forecast's mixture, shared out among the members."""
    edge_prior: float = Field(default=0.8, gt=0, lt=1)
    """The probability, before the data are seen, that an edge of the graph is real."""
