"""Rank needs against responses under a run's forecast past the end of its series."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from gnl_data.config.derived import DerivedGraph
from gnl_data.errors import DataError, listing
from gnl_data.groups import NEED_PREFIX, RESPONSE_PREFIX, Groups, groups_of, signed_log1p
from gnl_data.screening.links import read_links
from gnl_data.task.lagged import Span, lagged_links, pairs_tested
from gnl_data.timeline import Timeline
from gnl_eval.errors import EvalError
from gnl_eval.priorities import accuracy
from gnl_eval.priorities.draws import joint_draws, residual_paths
from gnl_eval.priorities.outlook import Outlook, refit_note, why_none
from gnl_eval.priorities.ranking import Choices, Network, rank
from gnl_eval.priorities.result import Priorities
from gnl_eval.runs.bundle import STUDY, Bundle
from gnl_eval.runs.layout import read_run
from gnl_eval.runs.publish import open_manifest
from gnl_eval.runs.record import RunRecord

if TYPE_CHECKING:
    from gnl.run import Run

Names = str | Sequence[str] | None


def rank_priorities(
    run: "Run | str | Path",
    output: str | Path | None = None,
    *,
    needs: Names = None,
    responses: Names = None,
    links: Any = None,
    threshold: str | None = None,
    gamma: float = Choices.gamma,
    top_k: int = Choices.top_k,
    quantile: float = Choices.quantile,
    force: bool = False,
) -> Priorities:
    """Compute BRGI, CISN and the decision map, and write them to `output` if it is given.

    `run` has several horizons; a study's folder stands for its production run. `needs` and
    `responses` are ids, prefixes or patterns with `*`. `links`, a path or a frame, limits the
    candidate pairs. `threshold` is "shifts" or "published", and by default the run's.
    """
    choices = Choices(gamma, top_k, quantile)
    path: Path | None = None
    if isinstance(run, str | Path):
        record = read_run(path := _production_run(Path(run)))
    else:
        record = run.record
    outlook = _outlook(record, path or "The run")
    nodes = outlook.nodes["node"].to_list()
    config = _link_settings(record, nodes, needs, responses, threshold)
    groups = groups_of(nodes, config.needs, config.responses)
    if not groups.needs:
        raise DataError(
            f"{path or 'The run'} has no ids that begin {NEED_PREFIX} and {RESPONSE_PREFIX}. Name "
            f"the two groups with --needs and --responses. The ids include {listing(nodes, 4)}."
        )
    notes = list(filter(None, [refit_note(record.fit)]))
    candidates = outlook.pairs_that_are("candidate") if config.candidates == "graph" else None
    if links is not None:
        timeline = Timeline.from_json(outlook.facts["timeline"])
        candidates, left_out = read_links(links, nodes, groups, timeline)
        notes += left_out
    groups, unread = _with_readings(groups, outlook)
    notes += unread
    network, counts = _network(outlook, groups, config, candidates)
    draws, coupling = _draws(record, outlook)
    forecast = _bounded(outlook, outlook.cells("mean"))
    ranking = rank(network, outlook.steps, forecast, outlook.readings("recent"), draws, choices)
    members = (*groups.needs, *groups.responses)
    labels = {nodes[at]: groups.labels[at] for member in members for at in member.columns}
    about = {
        "run": {"path": path and str(path), "origin": outlook.facts["origin"]}
        | {key: record.fit[key] for key in ("model", "seed", "refit", "fitted_until", "synthetic")}
        | {"step": record.fit["step"], "inputs": record.environment["inputs"]},
        "settings": asdict(choices) | config.model_dump(mode="json") | outlook.facts["span"],
        "pairs": counts,
        "draws": {"count": 0 if draws is None else len(draws), "coupled_by": coupling},
    }
    if links is not None:
        about["settings"]["candidates"] = str(links) if isinstance(links, str | Path) else "frame"
    result = Priorities(
        ranking,
        network,
        outlook,
        choices,
        accuracy.baselines(record, outlook, path),
        accuracy.block_errors(record, outlook, labels),
        about,
        tuple(notes),
    )
    if output is not None:
        from gnl_eval.report.priorities.folder import write_priorities  # matplotlib is slow.

        write_priorities(Path(output), result, force)
    return result


def _production_run(path: Path) -> Path:
    """A run's folder itself; for a study, the first seed of its one arm refitted on all rows."""
    if (open_manifest(path) or {}).get("gnl") != STUDY:
        return path
    bundle = Bundle.open(path)
    finished = (bundle.finished(arm).values() for arm in bundle.contract["arms"])
    firsts = [next(iter(runs)) for runs in finished if runs]
    refitted = [run for run in firsts if run.document("fit")["refit"] == "all"]
    if len(refitted) == 1:
        return refitted[0].path
    if not firsts:
        raise EvalError(f"{path} is a study with no finished run. Run it again first.")
    raise EvalError(
        f"{path} is a study in which {'several arms were' if refitted else 'no arm was'} refitted "
        f"on all rows. Name one of the runs in {path / 'runs'}: "
        f"{listing((run.path.name for run in refitted or firsts), 20)}."
    )


def _outlook(record: RunRecord, name: object) -> Outlook:
    if outlook := Outlook.from_tables(record.tables):
        return outlook
    if list(record.fit["horizons"]) == [0]:
        problem = "is a regression, and forecasts nothing ahead. Priorities need a series in time."
    elif len(record.fit["horizons"]) < 2:
        problem = "has one horizon. Fit it with several, as in --horizon 1-36 --refit all."
    elif reason := why_none(record.tables):
        problem = f"has no forecast past the end of its series. {reason}"
    else:
        problem = "was saved by an earlier gnl, without its forecast past the end. Fit it again."
    raise EvalError(f"{name} {problem}")


def _link_settings(
    record: RunRecord, nodes: list[str], needs: Names, responses: Names, threshold: str | None
) -> DerivedGraph:
    """The run's own settings for a derived graph, under those given now."""
    if threshold not in (None, "shifts", "published"):
        raise DataError(f"--threshold is {threshold!r}. Give shifts or published.")
    given: dict[str, Any] = {"needs": needs, "responses": responses, "threshold": threshold}
    # An id may itself hold the comma that separates several.
    given = {key: [v] if v in nodes else v for key, v in given.items() if v is not None}
    return DerivedGraph.model_validate((record.config["task"]["derive"] or {}) | given)


def _with_readings(groups: Groups, outlook: Outlook) -> tuple[Groups, list[str]]:
    """Leave out the members whose forecast rests on no reading, and name the stale ones."""
    seen = ~np.isnan(outlook.readings("recent"))
    ever = seen.any(axis=0) | ~np.isnan(outlook.readings("window")).all(axis=0)
    lately = seen[-len(outlook.steps) :].any(axis=0)
    members = (*groups.needs, *groups.responses)
    empty = [member.name for member in members if not ever[member.columns[0]]]
    stale = [m.name for m in members if m.name not in empty and not lately[list(m.columns)].all()]
    needs, responses = (
        tuple(member for member in side if member.name not in empty)
        for side in (groups.needs, groups.responses)
    )
    if not needs or not responses:
        raise DataError(f"There is nothing to rank: {listing(empty)} have no readings.")
    notes = [f"Left out for want of readings: {listing(empty)}."] if empty else []
    if stale:
        notes.append(
            f"Ranked on old readings, with none in the last {len(outlook.steps)} steps: "
            f"{listing(stale)}."
        )
    return replace(groups, needs=needs, responses=responses), notes


def _network(
    outlook: Outlook, groups: Groups, config: DerivedGraph, candidates: list[tuple[str, str]] | None
) -> tuple[Network, dict[str, int]]:
    """The derived links, and how many pairs were tested and how many passed."""
    nodes, scales = outlook.nodes["node"].to_list(), outlook.nodes["scale"].to_numpy()
    forbidden = outlook.pairs_that_are("forbidden")

    def scale(values: np.ndarray) -> np.ndarray:
        return signed_log1p(values) / scales

    passed = lagged_links(
        nodes,
        scale(outlook.readings("window")),
        groups,
        Span(**outlook.facts["span"]),
        config.model_copy(update={"keep": len(groups.responses)}),
        forbidden,
        candidates,
    )
    links = passed.filter(pl.col("rank") <= config.keep).select(
        "lag", "correlation", need="leader", response="follower", link_rank=pl.col("rank")
    )
    needs, responses = (
        {member.name: member.columns for member in side}
        for side in (groups.needs, groups.responses)
    )
    counts = {"tested": pairs_tested(nodes, groups, forbidden, candidates), "passed": len(passed)}
    return Network(needs, responses, links, config.keep, scale), counts


def _draws(record: RunRecord, outlook: Outlook) -> tuple[np.ndarray | None, str | None]:
    """Joint draws of the forecast, and what couples them."""
    if len(outlook.quantiles) < 2:
        return None, None
    template, coupling = outlook.model_paths(), "the model's own paths"
    if template is None:
        template = residual_paths(record.validation_forecast.table, outlook.nodes["node"])
        coupling = "the ranks of validation residuals"
    return _bounded(outlook, joint_draws(outlook.quantiles, template)), coupling


def _bounded(outlook: Outlook, values: np.ndarray) -> np.ndarray:
    """Amounts that were never negative will not be."""
    return values if outlook.facts["signed"] else values.clip(min=0)
