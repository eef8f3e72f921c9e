"""The terms of a parameter's predictor, as in `terms={"mu": [smooth("lag_1")]}`."""

from gnl_data.config.terms import (
    categorical,
    cyclic,
    linear,
    monotone,
    node_intercept,
    node_profile,
    node_slope,
    pair,
    smooth,
)

__all__ = [
    "categorical",
    "cyclic",
    "linear",
    "monotone",
    "node_intercept",
    "node_profile",
    "node_slope",
    "pair",
    "smooth",
]
