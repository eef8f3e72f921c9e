"""`--family auto`: choose among the families that fit the support, by a short pilot."""

from dataclasses import dataclass, replace

import numpy as np

from gnl_data.config.model import ModelConfig
from gnl_data.task.task import Task
from gnl_eval.families import FAMILIES
from gnl_eval.families.base import Family
from gnl_eval.scoring import score
from gnl_models.additive.model import Namlss
from gnl_models.base import Plan, silent
from gnl_models.batching import even_positions, scored_origins
from gnl_models.support import candidate_families

_PILOT_CELLS, _PILOT_NODES, _PILOT_STEPS, _SCORED_CELLS = 400_000, 16, 150, 40_000
# CRPS hardly sees the tails, so among families this close the likelihood decides.
_TIE = 0.01
_USUAL = ("negative_binomial", "normal")


@dataclass(frozen=True)
class Choice:
    """A family, the reason in a sentence or two, and each candidate's validation CRPS."""

    family: Family
    reason: str | None
    crps: dict[str, float]


def choose_family(task: Task, plan: Plan) -> Choice:
    """The family that the settings name, checked against the data; or the pilot's choice."""
    candidates, why = candidate_families(task, plan.model)
    if plan.model.family != "auto":
        return Choice(candidates[0], None, {})
    if task.is_cross_validated:
        # A pilot would choose by a handful of nodes, each of which is a test node of some fold.
        usual = next((each for each in candidates if each.name in _USUAL), candidates[0])
        reason = (
            f"With too few nodes to choose by, the family is {usual.name}; --family sets another."
        )
        return Choice(usual, f"{why} {reason}", {})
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


def _pilot_task(task: Task) -> Task:
    """The middle horizon, and on large data evenly spread nodes among those that can be scored."""
    panel = task.panel.window(0, task.split.validation.stop)
    wanted = max(_PILOT_CELLS // len(task.split.train), _PILOT_NODES)
    missing, stop = np.isnan(panel.values), task.split.train.stop
    usable = np.flatnonzero(~missing[:stop].all(axis=0) & ~missing[stop:].all(axis=0))
    if len(usable) > wanted:
        picked = usable[even_positions(len(usable), wanted)]
        panel = panel.select([panel.nodes[j] for j in picked])
    graph = task.graph and task.graph.select(panel.nodes)  # For terms that summarise neighbours.
    horizons = (task.horizons[len(task.horizons) // 2],)
    return Task(
        panel, graph, task.split, horizons, task.period, subsample=task.subsample, folds=task.folds
    )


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
    origins = scored_origins(task, horizon, _SCORED_CELLS)
    return score(fitted.forecast(task.panel, {horizon: origins}))
