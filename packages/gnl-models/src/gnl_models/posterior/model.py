"""An additive model whose forecast is a mixture over draws of its graph term."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from gnl_data.panel import Panel
from gnl_data.task.task import Task
from gnl_eval.forecast import Forecast
from gnl_eval.kinds.mixture import VARIANCE_PARTS, variance_parts
from gnl_models.additive.model import GraphNamlss
from gnl_models.base import Arrays, Plan, forecast_keys
from gnl_models.errors import ModelError
from gnl_models.neural.axes import Batch
from gnl_models.posterior.intervals import credible_tables
from gnl_models.posterior.sampling import Posterior, graph_draws
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.stream import BaseStream

# The most that rounding may move a real location, in units of its scale.
_ROUNDING = 1e-4


@dataclass(eq=False)
class MixtureNamlss(GraphNamlss):
    """`streams` are the frozen draws, member by member, so the graph term shown is their mean.

    Only a fresh fit has `posteriors`, one for each member.
    """

    members: int = 1
    posteriors: Sequence[Posterior] = ()

    drawn: ClassVar[str]
    """What differs between the draws."""

    @classmethod
    @abstractmethod
    def posterior(
        cls, stream: BaseStream, edges: Neighbourhoods, plan: Plan, count: int
    ) -> Posterior:
        """A member's untrained posterior, which gives the forecast `count` draws."""

    @classmethod
    def for_training(cls, stream: BaseStream, edges: Neighbourhoods, plan: Plan) -> Posterior:
        count = math.ceil(plan.model.posterior.draws / (plan.training.members or 1))
        return cls.posterior(stream, edges, plan, max(count, 2))

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        if plan.model.stream.injection != "additive":
            raise ModelError(
                f"{plan.model.name} has no graph-aware shapes. Leave out stream.injection."
            )
        if plan.training.loss == "blend":
            raise ModelError(
                f"{plan.model.name} is trained on the ELBO, which needs the likelihood alone. "
                "Leave out training.loss."
            )
        settled = {"loss": "likelihood", "members": plan.training.members or 1}
        model = super().fit(task, replace(plan, training=plan.training.model_copy(update=settled)))
        model.posteriors = cast(list[Posterior], model.streams)
        model.streams = [stream for each in model.posteriors for stream in each.draw(each.count)]
        model.members = len(model.posteriors)
        note = "There is no graph term to be unsure of, so the forecast is no mixture."
        if model.streams:
            model.facts["loss"] = "the negative ELBO, which is the likelihood with a KL penalty"
            note = (
                f"The forecast is a mixture over {len(model.streams)} draws of {cls.drawn}. "
                "The graph term, wherever it is shown alone, is the mean over those draws."
            )
        model.facts["notes"] = [*model.facts.get("notes", ()), note]
        return model

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        family, inputs = self.design.head.family, self.inputs(panel)
        if not (family and self.streams):
            return super().forecast(panel, origins)
        parts = [p for h, rows in origins.items() for p in self.over(self._draws, inputs, rows, h)]
        columns = {name: np.concatenate([p.pop(name) for p in parts]) for name in list(parts[0])}
        variances = {name: columns.pop(name) for name in VARIANCE_PARTS}
        keys = forecast_keys(panel, origins).with_columns(**variances)
        return Forecast.parametric(keys, family.name, columns)

    def _draws(self, batch: Batch, offset: np.ndarray) -> dict[str, np.ndarray]:
        """Each parameter as `[cell, draw]`, and the parts of each cell's variance."""
        head, local = self.design.head, self.tables[batch.horizon].evaluate(self.layout, batch)
        assert head.family
        raw = local.double() + graph_draws(self.streams, self.members, batch)
        by_cell = raw.permute(3, 2, 1, 0).flatten(1, 2).contiguous().cpu().numpy()
        params = head.predict(by_cell, offset.reshape(-1, 1), batch.horizon)
        stored = {name: _single_precision(values) for name, values in params.items()}
        if head.is_real:
            close = np.abs(stored["mu"] - params["mu"]) < _ROUNDING * params["sigma"]
            stored["mu"] = np.where(close, stored["mu"], params["mu"])
        return stored | dict(zip(VARIANCE_PARTS, variance_parts(head.family, params), strict=True))

    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        return credible_tables(self, self.posteriors, task) if self.posteriors else {}

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = super().state()
        return meta | {"members": self.members}, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        return replace(super().from_state(meta, arrays, like, device), members=meta["members"])


def _single_precision(values: np.ndarray) -> np.ndarray:
    """Keep the digits that a network can give. The zeros after them halve the saved forecast."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.astype(np.float32).astype(np.float64), exponent)
