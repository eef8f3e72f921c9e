"""Fit any model to a task, refit it if asked, and forecast the held-out parts."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np
import polars as pl

from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.task.calendar import WEEKDAYS, Calendar
from gnl_data.task.defaults import RICH
from gnl_data.task.task import Task
from gnl_eval.explain.explanation import Explanation
from gnl_eval.forecast import Forecast
from gnl_models.additive.explanation import explain_fit
from gnl_models.additive.model import GraphNamlss
from gnl_models.base import Model, Plan, Progress, silent
from gnl_models.neural.finishing import finish
from gnl_models.neural.model import NeuralModel
from gnl_models.neural.workers import choose_device
from gnl_models.registry import MODELS, Entry, check_horizons, find_model
from gnl_models.selection import choose_family


@dataclass(frozen=True)
class Fit:
    """The model to keep, and forecasts of each part by a model that had not seen it.

    `tested` made the forecast of the test part. It is `model` unless that was refitted on all rows.
    Of a node table, `model` has learned from every node, and `tested` is the first fold's.
    """

    model: Model
    tested: Model
    validation: Forecast
    test: Forecast
    explanation: Explanation | None
    facts: dict[str, Any]
    tables: dict[str, pl.DataFrame]


def fit_task(
    task: Task,
    model: ModelConfig,
    training: TrainingConfig,
    progress: Progress = silent,
    models: Mapping[str, Entry] = MODELS,
) -> Fit:
    """Choose the family, fit, forecast, and explain."""
    entry, notes = find_model(model, models), []
    check_horizons(model.name, task.horizons, models)
    choose_device(training.device)  # Refuse what is missing before any work.
    entry.check_ready()
    plan = Plan(model, training, None, progress)
    facts: dict[str, Any] = {}
    if entry.distributional:
        choice = choose_family(task, plan)
        plan = replace(plan, family=choice.family)
        if choice.reason:
            notes.append(choice.reason)
            facts["family_choice"] = choice.crps
    refit = training.refit or (
        "validation" if task.training_cells < RICH and not task.subsample else "none"
    )
    if not entry.trained:
        refit = "none"

    kind, start = entry.load(), time.perf_counter()
    folds = task.each_fold()
    plans = [_numbered(plan, k, len(folds)) for k in range(len(folds))]
    firsts = [_fit(kind, fold, own) for fold, own in zip(folds, plans, strict=True)]
    if task.folds and refit == "all":
        refit = "validation"  # The model that is kept learns from every node anyway.
    stop = task.split.test.start
    refits = [
        _fit(kind, fold.extended(stop), replace(own, chosen=first.facts))
        if refit == "validation"
        else first
        for fold, own, first in zip(folds, plans, firsts, strict=True)
    ]
    first = firsts[0]
    kept = tested = refits[0]
    rows = {
        "none": task.split.train.stop,
        "validation": task.split.test.start,
        "all": len(task.panel.values),
    }["all" if task.folds else refit]
    if refit == "all" or task.folds:
        kept = _fit(kind, task.extended(rows), replace(plan, chosen=_agreed(firsts)))
    facts["fit_seconds"] = round(time.perf_counter() - start, 2)
    progress("Forecasting", 0, 3)
    validation = _forecast(firsts, folds, "validation")
    progress("Forecasting", 1, 3)
    test = _forecast(refits, folds, "test")
    progress("Forecasting", 2, 3)
    explanation = (
        explain_fit(kept, task, rows) if isinstance(kept, GraphNamlss) else kept.explanation(task)
    )
    tables = tested.findings(task)
    progress("Forecasting", 3, 3)

    notes += _cautions(task, plan, kept)
    if isinstance(kept, NeuralModel) and plan.family and plan.family.support == "real":
        facts["scale_units"] = [*map(kept.design.head.scale_unit, range(len(task.horizons)))]
    described = {
        "model": model.name,
        "family": plan.family.name if plan.family else None,
        "seed": training.seed,
        "trained": False,
        "horizons": list(task.horizons),
        "step": task.panel.timeline.step_label,
        "history_rows": kept.history_rows,
        "split": task.describe(),
        "training_cells": task.training_cells,
        "refit": refit,
        "fitted_until": task.panel.timeline.label(rows - 1),
    }
    if task.folds:
        described |= dict.fromkeys(("step", "history_rows", "fitted_until"))
        described |= {"folds": task.folds.count, "responses": task.folds.responses}
    every = (*firsts, *refits, kept)
    notes += dict.fromkeys(note for each in every for note in each.facts.get("notes", ()))
    facts = described | facts | first.facts | {"notes": notes}
    return Fit(kept, tested, validation, test, explanation, facts, tables)


def _fit(kind: type[Model], task: Task, plan: Plan) -> Model:
    model = kind.fit(task, plan)
    if isinstance(model, NeuralModel):
        return finish(model, task, plan.chosen.get("widenings") if plan.chosen else None)
    return model


def _numbered(plan: Plan, fold: int, folds: int) -> Plan:
    """The plan of one fold, whose progress counts towards that of all."""

    def progress(stage: str, done: int, total: int) -> None:
        plan.progress(stage, fold * total + done, folds * total)

    return replace(plan, progress=progress)


def _agreed(models: Sequence[Model]) -> Mapping[str, Any]:
    """The facts of the first model, with the middle one of the choices that validation made."""
    facts = models[0].facts
    chosen = [name for name in ("best_step", "widenings") if name in facts]
    return facts | {name: median_low(each.facts[name] for each in models) for name in chosen}


def _cautions(task: Task, plan: Plan, model: Model) -> Iterator[str]:
    """What the fit did that the user did not ask for, or may not expect."""
    derives = task.graph is None and not task.is_regression
    if derives and getattr(model, "edges", None) and len(task.panel.nodes) > 1:
        yield (
            "No graph was given, so one was derived from the training part: each node listens to "
            "those whose recent changes best foretell its own."
        )
    if max(task.horizons) > len(task.split.test) / 10:
        yield (
            "The horizon is over a tenth of the test part, so only forecasts made at or after the "
            "end of the validation part are scored."
        )
    if (widest := max(model.facts.get("widenings", [1]))) > 1:
        yield (
            "The distributions were too narrow on the validation part, so their spread parameter "
            f"was widened by a factor of up to {widest:.2f}, chosen there."
        )
    if plan.training.loss == "blend" and plan.family and plan.family.support != "real":
        yield f"The {plan.family.name} family has no blend, so it was fitted by likelihood."
    week, rows = task.cycles.week, len(task.split.train)
    if week and rows >= 3 * week:
        days = Calendar(task.panel.timeline, None, rows).day_of_week
        seen = days[~np.isnan(task.training.values).all(axis=1)]
        if empty := [name for day, name in enumerate(WEEKDAYS) if day not in seen]:
            yield (
                f"There is never a reading on {' or '.join(empty)}, yet those days count as steps. "
                "To forecast across them, add longer horizons, or number the rows as integer time."
            )


def _forecast(models: Sequence[Model], folds: Sequence[Task], part: str) -> Forecast:
    """A part's forecast. Of a node table it pools the folds, with a `fold` in place of a time."""
    parts = [_of_part(model, task, part) for model, task in zip(models, folds, strict=True)]
    if folds[0].folds is None:
        return parts[0]
    tables = [
        each.observed().table.drop("time").with_columns(fold=pl.lit(k, pl.Int32))
        for k, each in enumerate(parts, 1)
    ]
    return Forecast(pl.concat(tables).sort("node"), parts[0].kind)


def _of_part(model: Model, task: Task, part: str) -> Forecast:
    origins = {horizon: task.origins(part, horizon) for horizon in task.horizons}
    return model.forecast(task.panel, {h: rows for h, rows in origins.items() if len(rows)})
