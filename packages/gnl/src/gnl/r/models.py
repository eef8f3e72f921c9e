"""`gamlss` and `bamlss` as models. Asking whether R is there needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from gnl_adapters.errors import AdapterError
from gnl_adapters.r.installation import Package, find_rscript
from gnl_data.config.model import ModelConfig
from gnl_data.panel import Panel
from gnl_data.task.task import Task
from gnl_eval.explain.explanation import Explanation
from gnl_eval.families import FAMILIES
from gnl_eval.families.base import Family
from gnl_eval.forecast import Forecast
from gnl_models.base import Arrays, Model, Plan
from gnl_models.errors import ModelError
from gnl_models.registry import check_parameters
from gnl_models.support import are_counts, checked

if TYPE_CHECKING:
    from gnl.r.fit import RFit

_FAMILIES = ("normal", "negative_binomial")


@dataclass(eq=False)
class RModel(Model):
    """A model fitted by an R package, once for each horizon. `fitted` is not saved."""

    rows_needed: tuple[int, int]
    fitted: "RFit | None" = None

    package: ClassVar[Package]
    cannot_predict = (
        "This model was fitted in R. Its run keeps forecasts and shapes, but no R objects, which "
        "could run code when opened, so it makes no new forecasts. Fit it again on the longer "
        "series, or fit namlss, which has the same terms."
    )

    @classmethod
    def check_ready(cls) -> None:
        try:
            find_rscript(cls.package)
        except AdapterError as error:
            raise ModelError(str(error)) from None

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        from gnl.r.fit import RFit  # It brings in torch.

        config = plan.model.r
        if cls.package == "gamlss" and config.method == "mcmc":
            raise ModelError("gamlss has no sampler. Fit bamlss, or leave out model.r.method.")
        family, notes = _choose_family(task, plan.model)
        if task.subsample is None and task.training_cells > config.max_cells:
            task = _subsampled(task, config.max_cells)
            notes.append(
                f"R is slow on large data, so {cls.package} learned from a subsample of "
                f"{config.max_cells:,} training targets. Set task.training_cells for another size."
            )
        fitted, facts = RFit.fit(cls.package, task, replace(plan, family=family))
        design = fitted.design
        rows = (design.lookback + 1, design.lookback + design.preparation.carry)
        return cls(task.horizons, rows, fitted, facts=facts | {"notes": notes + facts["notes"]})

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        return self._fitted().forecast(panel, origins)

    def explanation(self, task: Task) -> Explanation:
        return self._fitted().explanation()

    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        return {"r_fits": self._fitted().outcomes}

    def _fitted(self) -> "RFit":
        if self.fitted is None:
            raise ModelError(self.cannot_predict)
        return self.fitted

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"horizons": self.horizons, "rows_needed": self.rows_needed}, {}

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        return cls(tuple(meta["horizons"]), tuple(meta["rows_needed"]))

    @property
    def min_rows(self) -> int:
        return self.rows_needed[0]

    @property
    def history_rows(self) -> int:
        return self.rows_needed[1]


class Gamlss(RModel):
    """Penalised likelihood, by the RS algorithm."""

    package = "gamlss"


class Bamlss(RModel):
    """The posterior mode, or with `method: mcmc` a mixture over posterior draws."""

    package = "bamlss"


def _choose_family(task: Task, config: ModelConfig) -> tuple[Family, list[str]]:
    """The family, checked against the data and the terms, and the reason if it was not named."""
    name, notes = config.family, []
    if name == "auto":
        counts, why = are_counts(task.original)
        name = "negative_binomial" if counts else "normal"
        notes.append(f"{why} So {config.name} fits the {name} family.")
    elif name not in _FAMILIES:
        raise ModelError(
            f"{config.name} fits the {' or '.join(_FAMILIES)} family, not {name}. Change --family."
        )
    check_parameters(config, FAMILIES[name].names)
    return checked(FAMILIES[name], task), notes


def _subsampled(task: Task, cells: int) -> Task:
    first = task.refit_of and replace(task.refit_of, subsample=cells)
    return replace(task, subsample=cells, refit_of=first)
