"""A task as R's regressions: NAMLSS's own features, offset, unit, links and knots."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gnl_adapters.r.regression import Effect, Kind, Regression
from gnl_data.config.terms import Term
from gnl_data.task.task import Task
from gnl_eval.explain.text import listing
from gnl_models.base import Plan
from gnl_models.batching import chunks
from gnl_models.errors import ModelError
from gnl_models.neural.design import Course, Design, fit_design
from gnl_models.neural.terms import settle_terms

# bamlss inverts a matrix with a row a node many times in each cycle.
_MOST_NODE_LEVELS = 500
_KINDS: dict[str, Kind] = {
    "smooth": "smooth",
    "linear": "linear",
    "cyclic": "cyclic",
    "categorical": "categorical",
    "node_intercept": "random",
}


def design_for_r(task: Task, plan: Plan) -> tuple[Design, Course, list[str]]:
    """The design, less the default terms that R is not given, and notes on those."""
    assert plan.family
    config, family = plan.model, plan.family
    for term in (term for terms in config.terms.values() for term in terms):
        if term.kind not in _KINDS:
            raise ModelError(
                f"{config.name} takes {listing(list(_KINDS))} terms, but {term.name!r} is a "
                f"{term.kind} term. Leave it out, or fit namlss."
            )
    settled = settle_terms(task.original, config, family.names, family.support == "count")
    few_nodes = len(task.panel.nodes) <= _MOST_NODE_LEVELS
    kinds = [kind for kind in _KINDS if kind != "node_intercept" or few_nodes]
    terms = {
        name: tuple(term for term in listed if term.kind in kinds or name in config.terms)
        for name, listed in settled.items()
    }
    dropped = sorted({t.kind for name in terms for t in settled[name] if t not in terms[name]})
    notes = [f"{config.name} was not given the default {listing(dropped)} terms."] * bool(dropped)
    config = config.model_copy(update={"terms": terms, "omit": (*config.omit, "outages")})
    return *fit_design(task, replace(plan, model=config), with_state=False), notes


def effects_of(design: Design) -> Iterator[tuple[int, Term]]:
    """Each term with the position of its parameter, in the order of R's effects."""
    return ((k, term) for k, terms in enumerate(design.terms.values()) for term in terms)


def knots_of(design: Design, term: Term) -> np.ndarray:
    """The knots of a term's feature, in standard units; for a node intercept, the positions."""
    if term.kind == "node_intercept":
        return np.arange(design.nodes)
    return np.array(design.axes[design.features.names.index(term.features[0])].knots)


def coordinate(design: Design, term: Term, x: np.ndarray) -> np.ndarray:
    """A feature's values as R gets them, held within the training range.

    A smooth's is its place among NAMLSS's knots, which crowd where the data are. R's evenly spaced
    splines then do so too, and are not spent on the tails.
    """
    knots = knots_of(design, term)
    if term.kind == "linear":
        return x.clip(knots[0], knots[-1])
    place = np.interp(x, knots, np.arange(len(knots)))
    return {"cyclic": place / (len(knots) - 1), "smooth": place}.get(term.kind, place.round())


def effect_values(design: Design, features: np.ndarray) -> list[np.ndarray]:
    """Each effect's values `[origin, node]`, from features `[feature, origin, node]`."""
    nodes = np.broadcast_to(np.arange(design.nodes), features.shape[1:])
    columns = dict(zip(design.features.names, features, strict=True))
    values = {
        term: coordinate(design, term, columns[term.features[0]]) if term.features else nodes
        for term in {term for _, term in effects_of(design)}
    }
    return [values[term] for _, term in effects_of(design)]


def regression(task: Task, design: Design, course: Course, horizon: int) -> Regression:
    """One horizon's training targets, a row each. A real one is measured as the network's is."""
    parts, head = [], design.head
    for origins in chunks(course.origins[horizon], design.nodes):
        features, offset = design.read(course.practice, origins, horizon)
        y = task.targets[origins + horizon]
        columns = np.stack([y, offset + head.base, *effect_values(design, features)])
        parts.append(columns[:, ~np.isnan(y)])
    y, offset, *values = np.hstack(parts)
    if head.is_real:
        y, offset = (y - offset) / head.unit(0, design.horizons.index(horizon)), np.zeros(len(y))
    effects = [
        Effect(k, _KINDS[term.kind], x)
        for (k, term), x in zip(effects_of(design), values, strict=True)
    ]
    assert head.family_name
    return Regression(head.family_name, y, offset, effects)
