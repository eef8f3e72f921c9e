import numpy as np
import polars as pl
import pytest


@pytest.fixture
def cells():
    """Keys for the observations `y`: hourly steps of three nodes."""

    def make(y, horizon=1):
        step = np.arange(len(y)) // 3
        return pl.DataFrame(
            {
                "time": (np.datetime64("2024-03-01T00") + step).astype("datetime64[us]"),
                "node": np.resize(["03401", "[b]x[/b]", "c"], len(y)),
                "horizon": horizon,
                "y": np.asarray(y, dtype=float),
            }
        )

    return make
