"""One regression in R, to and from files. R is sent numbers, and names that are made here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from gnl_adapters.errors import RFailure
from gnl_adapters.r.installation import Package, find_rscript
from gnl_adapters.r.process import workspace
from gnl_data.config.r import RConfig
from gnl_eval.families.links import SCALE_FLOOR

Kind = Literal["smooth", "linear", "cyclic", "categorical", "random"]

_KEPT_DRAWS = 200


@dataclass(frozen=True)
class Effect:
    """A term of the location (`parameter` 0) or of the spread (1), and its value in each row.

    A cyclic effect has a period of 1. Categorical and random ones hold codes from 0. `basis`
    counts the B-splines of a smooth or cyclic one, and is set by `fit_curves`.
    """

    parameter: int
    kind: Kind
    values: np.ndarray
    basis: int = 0


@dataclass(frozen=True)
class Regression:
    """`family` is `normal` or `negative_binomial`, with gnl's parameters and links.

    `offset` adds to the location's predictor. A normal response should be of about unit size.
    """

    family: str
    y: np.ndarray
    offset: np.ndarray
    effects: Sequence[Effect]


@dataclass(frozen=True)
class Outcome:
    """What R says of its optimiser, the seconds of its fitting call, and its versions."""

    converged: bool
    log_likelihood: float
    degrees: float
    seconds: float
    version: str


def fit_and_predict(
    package: Package, regression: Regression, new: np.ndarray, config: RConfig, seed: int = 0
) -> tuple[np.ndarray, Outcome]:
    """R's predictors `[parameter, row, draw]`, without offset, for new values `[effect, row]`.

    The optimiser gives one draw.
    """
    effects, rscript = regression.effects, find_rscript(package)
    # All of one length, because bamlss finds a term's coefficients by the start of their names.
    names = [f"x{j:04}" for j in range(len(effects))]
    tables = {
        "settings": pl.DataFrame([_settings(regression.family, config, seed)]),
        "effects": pl.DataFrame(
            [(name, e.parameter, e.kind, e.basis) for name, e in zip(names, effects, strict=True)],
            schema=["column", "parameter", "kind", "basis"],
            orient="row",
        ),
        "rows": pl.DataFrame(
            {"y": regression.y, "shift": regression.offset}
            | {name: effect.values for name, effect in zip(names, effects, strict=True)}
        ),
        "new": pl.DataFrame({"shift": np.zeros(new.shape[1])} | dict(zip(names, new, strict=True))),
    }
    with workspace() as space:
        for stem, table in tables.items():
            (space.folder / f"{stem}.csv").write_text(table.write_csv(), encoding="utf-8")
        space.run(rscript, "fit", package, config.time_limit)
        eta = np.fromfile(space.folder / "eta.bin").reshape(2, new.shape[1], -1)
        facts = pl.read_csv((space.folder / "facts.csv").read_bytes(), null_values="NA").row(0)
    converged, *numbers, version = facts
    log_likelihood, degrees, seconds = np.array(numbers, float).tolist()
    if not (np.isfinite(eta).all() and math.isfinite(log_likelihood + degrees)):
        raise RFailure("R's fit diverged: some of its results are not finite.")
    return eta, Outcome(bool(converged), log_likelihood, degrees, seconds, version)


def _settings(family: str, config: RConfig, seed: int) -> dict[str, object]:
    iterations = config.iterations if config.method == "mcmc" else 0
    burn_in = iterations // 6
    return {
        "family": family,
        "floor": SCALE_FLOOR,
        "seed": seed % 2**31,  # R's integers are signed.
        "cycles": config.cycles,
        "iterations": iterations,
        "burn_in": burn_in,
        "thinning": max((iterations - burn_in) // _KEPT_DRAWS, 1),
    }
