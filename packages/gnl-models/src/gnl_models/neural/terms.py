"""Settle each parameter's terms: the user's or the defaults, checked against the data."""

from collections.abc import Sequence

from gnl_data.config.model import ModelConfig
from gnl_data.config.terms import Term, categorical, cyclic, linear, smooth
from gnl_data.task.defaults import default_terms, summary_features
from gnl_data.task.features import Feature, find_feature
from gnl_data.task.task import Task
from gnl_models.errors import ModelError

_NODES_FOR_A_SCALE = 500


def settle_terms(
    task: Task, config: ModelConfig, parameters: Sequence[str], counts: bool
) -> dict[str, tuple[Term, ...]]:
    """The terms of each parameter, with the main effects that its interactions need."""
    defaults = default_terms(task, config, counts)
    summaries = summary_features(task) if config.summaries else []
    # A small table can tell what moves the location, but hardly what moves a scale or a tail.
    few = task.folds is not None and task.folds.responses < _NODES_FOR_A_SCALE
    given = [config.terms.get(p, () if k and few else defaults) for k, p in enumerate(parameters)]
    return {
        p: _complete(terms, summaries, task) for p, terms in zip(parameters, given, strict=True)
    }


def _complete(terms: Sequence[Term], summaries: Sequence[str], task: Task) -> tuple[Term, ...]:
    settled = {term.name: term for term in terms}
    for name in summaries if terms else ():
        settled.setdefault(name, smooth(name))
    if "day_of_week" in settled:
        settled.pop("weekend", None)  # The days hold the weekend: the two cannot be told apart.
    for term in list(settled.values()):
        if task.folds and (term.kind.startswith("node_") or "steps_elapsed" in term.features):
            raise ModelError(
                f"The term {term.name!r} needs each node at several times, but a node table has "
                "one response a node. Leave it out."
            )
        for name in term.features:
            feature = find_feature(name, task.panel, task.period)
            if feature.reads_series and task.is_regression:
                raise ModelError(
                    f"{name} reads the series, which horizon 0 may not. Name covariates or the "
                    "calendar, or give a --horizon of 1 or more."
                )
            if feature.needs_graph and task.graph is None:
                raise ModelError(f"{name} summarises a node's neighbours. Give --graph.")
            _check(term, name, feature)
            settled.setdefault(name, _main_effect(term, name, feature))
    return tuple(settled.values())


def _main_effect(term: Term, name: str, feature: Feature) -> Term:
    if feature.levels is not None:
        return categorical(name)
    if term.kind == "node_slope":
        return linear(name)
    return smooth(name) if feature.period is None else cyclic(name)


def _check(term: Term, name: str, feature: Feature) -> None:
    if feature.levels is not None and term.kind not in ("categorical", "pair", "node_profile"):
        raise ModelError(f"{name} has levels, not amounts. Use categorical, not {term.kind}.")
    if term.kind == "cyclic" and feature.period is None:
        raise ModelError(f"{name} does not repeat as time_of_day and season do. Use smooth.")
