"""LightGBM on a node's lags and the calendar and, if asked, on what the graph adds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from gnl_data.config.model import ModelConfig
from gnl_data.extras import missing_extra
from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.task.preparation import prepare, rates
from gnl_data.task.scaling import carry_forward
from gnl_data.task.summaries import Neighbours
from gnl_data.task.task import Task
from gnl_eval.forecast import Forecast
from gnl_models.base import Arrays, Model, Plan, forecast_keys
from gnl_models.batching import chunks
from gnl_models.errors import ModelError
from gnl_models.support import candidate_families
from gnl_models.trees.diagnostics import graph_facts, reconstruction
from gnl_models.trees.features import (
    Features,
    Rows,
    calendar_names,
    closest,
    damped,
    lag_lengths,
)

if TYPE_CHECKING:
    from lightgbm import Booster

_CHUNK_CELLS = 200_000


@dataclass(eq=False)
class LightGbm(Model):
    """A booster for each horizon, whose forecast is the mean.

    Counts get the Poisson objective, with `exposure` standing in where a panel's is unknown.
    Other readings get squared error on their change, so that a trend can leave the range seen.
    """

    features: Features
    boosters: dict[int, "Booster"]
    counts: bool
    exposure: float

    @classmethod
    def check_ready(cls) -> None:
        _lightgbm()

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        counts = candidate_families(task.original, plan.model)[0][0].support == "count"
        exposure = task.training.exposure
        typical = np.nanmedian(exposure.values[: len(task.split.train)]) if exposure else 1
        model = cls(task.horizons, _features(task, plan), {}, counts, float(typical))
        rows = model._rows(task.panel)
        for horizon in task.horizons:
            model.boosters[horizon] = model._boost(task, plan, rows, horizon)
        model.facts = {
            "trained": True,
            "loss": "Poisson deviance" if counts else "squared error",
            "notes": list(_notes(task, model.features)),
        }
        return model

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        rows, scaler, means = self._rows(panel), self.features.preparation.scaler, []
        for horizon, all_origins in origins.items():
            for chunk in chunks(all_origins, len(panel.nodes), _CHUNK_CELLS):
                table = rows.table(chunk, horizon)
                raw = self.boosters[horizon].predict(
                    table.reshape(-1, table.shape[2]), num_threads=_threads()
                )
                mean = np.reshape(raw, table.shape[:2])
                if self.counts:
                    means.append(mean * self._exposure(panel, chunk + horizon))
                else:
                    means.append((mean + rows.inputs.level[chunk]) * scaler.spread + scaler.centre)
        return Forecast.point(forecast_keys(panel, origins), np.concatenate(means).ravel())

    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        """Each feature's share of the trees' gain, and the graph's diagnostics."""
        horizon = self.horizons[0]
        gain = sum(booster.feature_importance("gain") for booster in self.boosters.values())
        names = self._rows(task.panel).names(0, horizon)
        tables = {
            "tree_gain": pl.DataFrame({"feature": names, "share": gain / (np.sum(gain) or 1)})
        }
        if task.graph and len(task.graph.weight):
            embedding = self.features.embedding
            fit = None if embedding is None else reconstruction(damped(task.graph), embedding)
            facts = graph_facts(task.graph)
            tables["graph_facts"] = facts.with_columns(reconstruction=pl.lit(fit, pl.Float64))
        return tables

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        features, arrays = self.features.state()
        for horizon, booster in self.boosters.items():
            arrays[f"trees_{horizon}"] = np.frombuffer(booster.model_to_string().encode(), np.uint8)
        meta = {"horizons": self.horizons, "counts": self.counts, "exposure": self.exposure}
        return meta | {"features": features}, arrays

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        boosters = {
            horizon: _lightgbm().Booster(model_str=arrays[f"trees_{horizon}"].tobytes().decode())
            for horizon in meta["horizons"]
        }
        features = Features.from_state(meta["features"], arrays, len(like.nodes))
        return cls(tuple(meta["horizons"]), features, boosters, meta["counts"], meta["exposure"])

    @property
    def min_rows(self) -> int:
        return self.features.depth

    @property
    def history_rows(self) -> int:
        return self.features.depth + self.features.preparation.carry

    def _rows(self, panel: Panel) -> Rows:
        return Rows(self.features, _as_rates(panel), max(self.horizons))

    def _exposure(self, panel: Panel, targets: np.ndarray) -> np.ndarray:
        """The exposure at the targets, or the latest one known, relative to the typical one."""
        known = np.ones((1, 1)) if panel.exposure is None else panel.exposure.values / self.exposure
        latest = carry_forward(known, len(known), 1)[0][np.minimum(targets, len(known) - 1)]
        return np.broadcast_to(latest, (len(targets), len(panel.nodes)))

    def _boost(self, task: Task, plan: Plan, rows: Rows, horizon: int) -> "Booster":
        lightgbm, settings = _lightgbm(), plan.model.trees
        origins = task.training_targets(horizon)[0]
        origins = origins[origins >= self.features.depth - 1]  # Earlier rows only feed the lags.
        y = task.targets[origins + horizon]
        seen = ~np.isnan(y)
        if not seen.any() or (self.counts and not y[seen].any()):
            raise ModelError(
                f"After the {self.features.depth} rows that feed its lags, the training part has "
                "nothing but zeros and gaps. Give a longer series or a later --val-start."
            )
        weight = None
        if self.counts:
            # Rates, weighted by exposure, have the likelihood of counts with a log offset.
            exposure = self._exposure(task.panel, origins + horizon)
            y, weight = y / exposure, exposure[seen]
        else:
            y = self.features.preparation.scaler.apply(y) - rows.inputs.level[origins]
        by_origin = (chunks(each, len(task.panel.nodes), _CHUNK_CELLS) for each in (origins, seen))
        pieces = zip(*by_origin, strict=True)
        table = np.concatenate([rows.table(chunk, horizon)[mask] for chunk, mask in pieces])
        coded = {"node", *(f"covariate_{n}" for n, c in task.panel.covariates.items() if c.levels)}
        categorical = [j for j, name in enumerate(rows.names(origins[0], horizon)) if name in coded]
        parameters = {
            "objective": "poisson" if self.counts else "regression",
            "learning_rate": settings.rate,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": settings.leaf_rows,
            "seed": plan.training.seed % 2**31,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": _threads(),
            "verbosity": -1,
        }
        stage = "Refitting" if task.refit_of else "Training"
        before, total = (settings.rounds * len(each) for each in (self.boosters, self.horizons))
        return lightgbm.train(
            parameters,
            lightgbm.Dataset(table, y[seen], weight=weight, categorical_feature=categorical),
            settings.rounds,
            callbacks=[lambda state: plan.progress(stage, before + state.iteration + 1, total)],
        )


def _lightgbm() -> ModuleType:
    try:
        import lightgbm
    except ImportError:
        raise ModelError(missing_extra("The model lightgbm", "lightgbm")) from None
    return lightgbm


def _threads() -> int:
    """A study shares out the cores through torch, which only its workers need to import."""
    import torch

    return torch.get_num_threads()


def _as_rates(panel: Panel) -> Panel:
    return replace(panel, values=rates(panel, "log_rate"), exposure=None)


def _has_messages(config: ModelConfig) -> bool:
    return config.summaries if config.trees.messages is None else config.trees.messages


def _features(task: Task, plan: Plan) -> Features:
    settings, links, nearest, embedding = plan.model.trees, None, None, None
    if _has_messages(plan.model):
        links = Neighbours(_links(task))
    if settings.embedding:
        from gnl_models.trees.embedding import embed  # torch-geometric is slow to import.

        size, epochs = settings.embedding_size, settings.embedding_epochs
        embedding = embed(_links(task), settings.embedding, size, epochs, plan.training.seed)
    if settings.nearest and task.nearby and len(task.nearby.weight):
        nearest = Neighbours(closest(task.nearby, settings.nearest))
    preparation, _ = prepare(_as_rates(task.training), "identity", task.period, False)
    lengths, calendar = lag_lengths(task.original), calendar_names(task.original)
    return Features(preparation, lengths, calendar, links, nearest, embedding)


def _links(task: Task) -> Graph:
    if task.graph is None or not len(task.graph.weight):
        raise ModelError(
            "Messages and embeddings need a graph with at least one edge. Give --graph, or leave "
            "model.trees.messages and model.trees.embedding out."
        )
    return damped(task.graph)


def _notes(task: Task, features: Features) -> Iterator[str]:
    if task.graph and features.links is None and features.embedding is None:
        yield "These trees do not use the graph. --summaries adds messages along its edges."
