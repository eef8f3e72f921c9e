"""`--family auto`: decide the support, then choose within it by a short pilot."""

from dataclasses import dataclass, replace

import numpy as np

from gnl_data.config.model import ModelConfig
from gnl_data.task.task import Task
from gnl_eval.families import FAMILIES
from gnl_eval.families.base import Family
from gnl_eval.scoring import score
from gnl_models.additive.model import Namlss
from gnl_models.base import Plan, silent
from gnl_models.errors import ModelError
from gnl_models.neural.design import spread_evenly
from gnl_models.registry import named_parameters

_PILOT_CELLS, _PILOT_NODES, _PILOT_STEPS, _SCORED_CELLS = 400_000, 16, 150, 40_000
# CRPS hardly sees the tails, so among families this close the likelihood decides.
_TIE = 0.01


@dataclass(frozen=True)
class Choice:
    """A family, the reason in a sentence or two, and each candidate's validation CRPS."""

    family: Family
    reason: str | None
    crps: dict[str, float]


def choose_family(task: Task, plan: Plan) -> Choice:
    """The family that the settings name, checked against the data; or the pilot's choice."""
    if plan.model.family != "auto":
        return Choice(_checked(FAMILIES[plan.model.family], task), None, {})
    counts, why = are_counts(task)
    # What can be observed at all is a fact of the measurement, so every row bears on it.
    positive = not (task.panel.values <= 0).any()
    supports = ("count",) if counts else ("real", "positive") if positive else ("real",)
    possible = [family for family in FAMILIES.values() if family.support in supports]
    wanted = named_parameters(plan.model)
    candidates = [_checked(family, task) for family in possible if wanted <= set(family.names)]
    if not candidates:
        raise ModelError(
            f"{why} None of {', '.join(f.name for f in possible)} has the parameters "
            f"{', '.join(sorted(wanted))}. Change their names, or give --family."
        )
    pilot, scores = _pilot_task(task), {}
    for done, family in enumerate(candidates):
        plan.progress("Choosing a family", done, len(candidates))
        scores[family.name] = _try(family, pilot, plan)
    plan.progress("Choosing a family", len(candidates), len(candidates))
    crps = {name: each["crps"] for name, each in scores.items()}
    lowest = min(crps, key=lambda name: crps[name])
    close = [name for name in crps if crps[name] <= crps[lowest] * (1 + _TIE)]
    best = min(close, key=lambda name: scores[name]["nll"])
    merit = "the lowest validation CRPS"
    if best != lowest:
        merit = f"a validation CRPS within {_TIE:.0%} of the lowest, and the best likelihood there,"
    listing = ", ".join(f"{name} {value:.4g}" for name, value in crps.items())
    return Choice(FAMILIES[best], f"{why} {best} had {merit} in a short pilot ({listing}).", crps)


def are_counts(task: Task) -> tuple[bool, str]:
    """Whether the readings are counts, and why."""
    if task.panel.exposure is not None:
        return True, "The readings are counts, since they have an exposure."
    if FAMILIES["poisson"].first_outside(task.panel.values) is not None:
        return False, "The readings are continuous: not all are whole numbers of zero or more."
    values = task.training.values
    if np.nanmedian(values) < 10 and np.nanmin(values) == 0:
        return True, "The readings are counts: small whole numbers, down to zero."
    # Counts vary more where they are higher, and never much less than a Poisson variable.
    level, change = (values[1:] + values[:-1]) / 2, np.square(np.diff(values, axis=0)) / 2
    level, change = level[~np.isnan(level)], change[~np.isnan(level)]
    if len(level) >= 8:
        order = np.argsort(level, kind="stable")
        low, high = order[: len(order) // 3], order[-(len(order) // 3) :]
        if change[high].mean() >= max(0.5 * level[high].mean(), 0.8 * change[low].mean()):
            return (
                True,
                "The readings are counts: whole numbers that vary more where they are higher.",
            )
    return False, (
        "The readings are taken as continuous: they are whole numbers, but unlike counts they do "
        "not vary more where they are higher."
    )


def _checked(family: Family, task: Task) -> Family:
    panel = task.panel
    if panel.exposure is not None and family.support != "count":
        raise ModelError(f"An exposure needs a count family, not {family.name}. Drop one of them.")
    if (cell := family.first_outside(panel.values)) is not None:
        row, node = divmod(cell, len(panel.nodes))
        needs = (
            "positive numbers" if family.support == "positive" else "whole numbers of zero or more"
        )
        raise ModelError(
            f"Node {panel.nodes[node]!r} has {panel.values[row, node]:g} at "
            f"{panel.timeline.label(row)}, but the {family.name} family needs {needs}. "
            "Give the readings unscaled, mark missing ones with --missing-value, or change --family."
        )
    return family


def _pilot_task(task: Task) -> Task:
    """The middle horizon, and on large data evenly spread nodes among those that can be scored."""
    panel = task.panel.window(0, task.split.validation.stop)
    wanted = max(_PILOT_CELLS // len(task.split.train), _PILOT_NODES)
    missing, stop = np.isnan(panel.values), task.split.train.stop
    usable = np.flatnonzero(~missing[:stop].all(axis=0) & ~missing[stop:].all(axis=0))
    if len(usable) > wanted:
        picked = usable[np.linspace(0, len(usable) - 1, wanted).round().astype(int)]
        panel = panel.select([panel.nodes[j] for j in picked])
    return Task(panel, None, task.split, (task.horizons[len(task.horizons) // 2],), task.period)


def _try(family: Family, task: Task, plan: Plan) -> dict[str, float]:
    model = ModelConfig(
        recipe=plan.model.recipe,
        terms=plan.model.terms,
        omit=("usual", "pairs", "outages", "node_terms"),
    )
    training = plan.training.model_copy(
        update={"steps": _PILOT_STEPS, "members": 1, "batch": None, "learning_rate": 0.04}
    )
    fitted = Namlss.fit(
        task, replace(plan, model=model, training=training, family=family, progress=silent)
    )
    horizon = task.horizons[0]
    origins = task.origins("validation", horizon)
    origins = origins[~np.isnan(task.panel.values[origins + horizon]).all(axis=1)]
    origins = spread_evenly(origins, len(task.panel.nodes), _SCORED_CELLS)
    return score(fitted.forecast(task.panel, {horizon: origins}))
