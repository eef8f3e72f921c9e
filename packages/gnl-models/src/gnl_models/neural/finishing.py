"""Two constants for each horizon that training cannot learn from its own rows."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from gnl_data.panel import Covariate
from gnl_data.task.task import Task
from gnl_models.batching import scored_origins
from gnl_models.neural.model import NeuralModel

Fitted = TypeVar("Fitted", bound=NeuralModel)

_FACTORS = np.geomspace(1, 8, 31)
_SAMPLE_CELLS = 100_000
# A smaller gain in validation NLL is no reason to overrule the training rows.
_WORTH_WIDENING = 0.01
# Nor is a summed gain that a handful of validation nodes could show by chance.
_BEYOND_CHANCE = 4.0


def finish(model: Fitted, task: Task, widenings: list[float] | None) -> Fitted:
    """Set the head's shortfalls, and its widenings: those given, or else chosen on validation."""
    family = model.design.head.family
    if family is None or not model.facts["trained"]:
        return model
    if len(family.names) > 1:
        widenings = widenings or [_widening(model, task, h) for h in model.horizons]
        model = _with_head(model, widenings=tuple(widenings))
        model.facts["widenings"] = widenings
    if family.support == "count" and model.design.head.anchor is not None:
        # Squared, the ramp leaves a count just above the training high all but alone.
        model = _with_head(model, shortfalls=_shortfalls(model, task), ramp=2)
    return model


def _with_head(model: Fitted, **fields: Any) -> Fitted:
    return replace(model, design=replace(model.design, head=replace(model.design.head, **fields)))


def _widening(model: NeuralModel, task: Task, horizon: int) -> float:
    """A fit is surer of the rows that it has seen than it should be of new ones."""
    head, position = model.design.head, model.horizons.index(horizon)
    origins = scored_origins(task, horizon, _SAMPLE_CELLS // len(model.horizons))
    if not len(origins):
        return 1.0
    inputs = model.inputs(task.panel.window(0, task.split.validation.stop))
    parts = model.over(
        lambda batch, offset: (model.raw(batch).cpu().numpy().T, offset), inputs, origins, horizon
    )
    y = task.panel.values[origins + horizon]
    seen = ~np.isnan(y)
    raw, offset = (np.concatenate(each, axis=-2)[..., seen] for each in zip(*parts, strict=True))

    def nll(factor: float) -> float:
        trial = replace(head, widenings=(factor,) * len(model.horizons))
        assert head.family
        return -head.family.log_density(y[seen], trial.predict(raw, offset, position)).mean()

    losses = np.array([nll(factor) for factor in _FACTORS])
    worth = max(_WORTH_WIDENING, _BEYOND_CHANCE / seen.sum() if task.folds else 0)
    return float(_FACTORS[losses.argmin()]) if losses.min() < losses[0] - worth else 1.0


def _shortfalls(model: NeuralModel, task: Task) -> list[list[float]]:
    """How far, in logs, each node's mean lags behind counts that are held at their training high.

    Calm training data teach that a high count is chance. One far above them all is not.
    """
    head, scaler, panel = model.design.head, model.design.preparation.scaler, task.training
    high = scaler.centre + scaler.spread * head.high
    exposure = np.exp(model.inputs(panel).log_exposure(np.arange(len(panel.values))))
    counts = np.broadcast_to((np.exp(high) - scaler.floor) * exposure, panel.values.shape)
    # The filled exposure, since these counts also stand where the real ones were missing.
    held = replace(panel, values=counts, exposure=panel.exposure and Covariate(exposure))
    origin = np.array([len(counts) - 1 - max(model.horizons)])
    assert head.family
    means = head.family.mean(model.parameters(held, dict.fromkeys(model.horizons, origin)))
    rates = means.reshape(len(model.horizons), -1) / exposure[-1]
    return np.maximum(high - np.log(rates), 0).tolist()
