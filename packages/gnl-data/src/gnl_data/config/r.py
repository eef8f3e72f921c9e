"""Settings of the models that run in R."""

from typing import Literal

from pydantic import Field

from gnl_data.config.base import Settings


class RConfig(Settings):
    """Settings of `gamlss` and `bamlss`."""

    method: Literal["optimiser", "mcmc"] = "optimiser"
    """`mcmc`, for bamlss only, samples the posterior from where the optimiser ends."""
    max_cells: int = Field(default=10_000, ge=50)
    """Larger data are subsampled to this many targets, unless `task.training_cells` is given."""
    basis: int = Field(default=20, ge=6, le=60)
    """The B-splines in each smooth term."""
    cycles: int = Field(default=200, ge=2)
    """The most cycles of the optimiser."""
    iterations: int = Field(default=1_200, ge=60)
    """The length of the chain, of which the first sixth is dropped."""
    draws: int = Field(default=20, ge=2, le=200)
    """The posterior draws that a forecast mixes."""
    time_limit: float = Field(default=3_600, gt=0, le=1e6)
    """The seconds that R may take for one horizon."""
