"""The findings of the structure study: the placebo, damaged graphs, and uncertain edges."""

from itertools import combinations
from statistics import fmean, mode
from typing import Any

import polars as pl

from gnl_eval.explain import damage, mixture
from gnl_eval.explain.text import listing, percent
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.report.figures.damage import damage_curves, without_refitting
from gnl_eval.report.page import Page
from gnl_eval.report.sections.robustness import GATES_AT_PREDICTION
from gnl_eval.report.studies.effects import add_forest
from gnl_eval.report.studies.twins import twin
from gnl_eval.report.studies.words import (
    TOO_SHORT,
    compare,
    is_too_short,
    main_score,
    outcome,
    reading,
)
from gnl_eval.runs.layout import SavedRun
from gnl_eval.runs.record import fair_coverage

_ENDS = ["source", "target"]
_MODEL = "graph_namlss"


def add_findings(page: Page, evidence: Evidence) -> None:
    """Say first whether the graph effect shrinks under the placebo."""
    configs = evidence.bundle.contract["arms"]
    own = [arm for arm, config in configs.items() if config["model"]["name"] == _MODEL]
    origins = {arm: twin(evidence, arm, task={"perturb": None}) for arm in own}
    # The intact arm is the one that most of the others are a damaged copy of.
    intact = mode(found) if (found := list(filter(None, origins.values()))) else None
    damaged = {
        arm: how
        for arm in own
        if (how := configs[arm]["task"]["perturb"]) and intact and origins[arm] == intact
    }
    local = twin(evidence, intact, "namlss") if intact else None
    page.text(
        evidence.bundle.contract.get("question") or "",
        "Does the graph's effect shrink when its edges are shuffled, with every degree kept?",
    )
    _add_placebo(page, evidence, intact, local, damaged)
    if intact and evidence.runs[intact]:
        no_graph = _no_graph(evidence, intact, local)
        _add_refits(page, evidence, intact, damaged, no_graph)
        _add_predictions(page, evidence.extras(damage.ROBUSTNESS).get(intact, {}), no_graph)
    _add_edges(page, evidence, intact)


def _add_placebo(
    page: Page,
    evidence: Evidence,
    intact: str | None,
    local: str | None,
    damaged: dict[str, dict[str, Any]],
) -> None:
    shuffles = [arm for arm, how in damaged.items() if how["kind"] == damage.PLACEBO]
    if not (intact and local and shuffles):
        needs = f"{_MODEL} on the graph and on its shuffle, and namlss, with the same settings."
        page.answer("There is no placebo test.", f"That takes three arms: {needs}")
        return
    placebo = max(shuffles, key=lambda arm: damaged[arm]["level"])
    pairs = {
        "Against no graph, the real one": (intact, local),
        "Against no graph, the shuffled one": (placebo, local),
        "Against the real graph, the shuffled one": (placebo, intact),
    }
    compared, problems = compare(evidence, pairs)
    if problems:
        page.answer("The placebo test is incomplete.")
    else:
        page.answer(*_verdict(*compared.values()))
        real, shuffled = (evidence.first_run(arm) for arm in (intact, placebo))
        problems = _cautions(real, shuffled, damaged[placebo]["level"])
    page.bullets([*(f"{n} is {outcome(c)}." for n, c in compared.items()), *problems])


def _verdict(real: Contrast, placebo: Contrast, gap: Contrast) -> list[str]:
    if is_too_short(real):
        return [TOO_SHORT]
    if reading(real) != "better":
        return ["There is no graph effect to shrink.", "The real graph is no clear gain over none."]
    name = main_score(real)
    left = placebo.scores[name].mean / real.scores[name].mean
    if left > 0:
        kept = f"The shuffled graph gains {percent(left, 0)} as much as the real one."
    else:
        kept = "The shuffled graph gains nothing over having none."
    if reading(gap) != "worse":
        return ["No: the graph effect does not clearly shrink under the placebo.", kept]
    rest = "So some of the gain needs only other nodes' data, whichever they are."
    lead = "Yes: the graph effect shrinks under the placebo."
    return [lead, kept, rest if reading(placebo) == "better" else ""]


def _cautions(intact: SavedRun, placebo: SavedRun, level: float) -> list[str]:
    """What could make the placebo no placebo."""
    real, shuffled = _given_edges(intact), _given_edges(placebo)
    if not len(real):
        return []
    common = len(real.join(shuffled, on=_ENDS)) / len(real)
    cautions = [f"The shuffled graph still has {percent(common, 0)} of the real edges."]
    if 1 - common < level / 2:  # Most of the edges that were to move could not.
        cautions[0] += " The graph is too dense for a shuffle to change much but its weights."
    if "learned" in placebo.table("edges")["kind"]:
        cautions.append(
            "These models also learn long-range neighbours, which can find the real edges again "
            "and undo the placebo. Use recipe: plain, or --long-range 0."
        )
    return cautions


def _given_edges(run: SavedRun) -> pl.DataFrame:
    return run.table("edges").filter(pl.col("kind") != "learned").select(_ENDS)


def _no_graph(evidence: Evidence, intact: str, local: str | None) -> dict[str, float]:
    """The changes that doing without the graph makes."""
    scores = compare(evidence, {"": (local, intact)} if local else {})[0]
    return {
        f"{name}_change": each.mean if name == "nll" else each.relative(each.mean)
        for contrast in scores.values()
        for name, each in contrast.scores.items()
    }


def _add_refits(
    page: Page,
    evidence: Evidence,
    intact: str,
    damaged: dict[str, dict[str, Any]],
    no_graph: dict[str, float],
) -> None:
    if not damaged:
        return
    page.section("Refitted on a damaged graph")
    names = {f"{how['kind']} {how['level']:g}": (arm, intact) for arm, how in damaged.items()}
    compared, problems = compare(evidence, names)
    if compared:
        worse = [name for name, contrast in compared.items() if reading(contrast) == "worse"]
        others = [name for name in compared if name not in worse]
        page.text(
            f"The fit is clearly worse after {listing(worse, 12)}." if worse else "",
            f"It is not clearly worse after {listing(others, 12)}." if others else "",
            "Each seed damages the graph differently.",
        )
        arms = {intact: {"kind": damage.INTACT, "level": 0.0}}
        arms |= {names[name][0]: damaged[names[name][0]] for name in compared}
        rows = [
            {**how, "seed": seed, **_refit_row(run)}
            for arm, how in arms.items()
            for seed, run in evidence.runs[arm].items()
        ]
        gates = "A gate is a size, not evidence: even useless neighbours leave it above zero."
        _add_curves(page, "refit", "Damage before the fit", pl.from_dicts(rows), no_graph, gates)
        add_forest(page, evidence, "differences", "Each damaged graph minus the real one", compared)
    page.bullets(problems)


def _refit_row(run: SavedRun) -> dict[str, Any]:
    metrics, gates = run.document("metrics"), run.document("graph_gates")
    return {
        "edges": len(_given_edges(run)),
        **{name: metrics[name] for name in ("nll", "crps", "mae")},
        "coverage": fair_coverage(metrics),
        **{damage.GATE + name: row[min(row, key=int)] for name, row in gates.items()},
    }


def _add_predictions(
    page: Page, tables: dict[int, pl.DataFrame], no_graph: dict[str, float]
) -> None:
    if not tables:
        return
    seeds = (table.with_columns(seed=seed) for seed, table in tables.items())
    rows = pl.concat(seeds, how="diagonal_relaxed")
    page.section("Damaged after the fit")
    page.text(
        without_refitting(damage.changes(rows)),
        f"The model that was fitted to the real graph forecast the same {rows['n'][0]:,} test",
        "cells on each damaged one.",
        "Above the dashed line, a model with no graph does better." if no_graph else "",
    )
    _add_curves(page, "prediction", "Damage at prediction", rows, no_graph, GATES_AT_PREDICTION)


def _add_curves(
    page: Page, name: str, title: str, rows: pl.DataFrame, no_graph: dict[str, float], gates: str
) -> None:
    rows = damage.changes(rows)
    page.figure(
        f"damage_{name}",
        damage_curves(rows, no_graph),
        title,
        "Lines are means over the seeds, and ticks the seeds.",
        damage.LEVEL_READING,
        gates,
    )
    page.table(damage.damage_table(rows))


def _add_edges(page: Page, evidence: Evidence, intact: str | None) -> None:
    """The arms that learn a probability for each edge."""
    learned = evidence.extras(mixture.EDGE_PROBABILITIES)
    if not learned:
        return
    page.section("A probability for each edge")
    real = next((_given_edges(run) for run in evidence.runs.get(intact or "", {}).values()), None)
    for arm, by_seed in learned.items():
        tables = list(by_seed.values())
        # Choosing among edges is a way of weighing them, so learned weights are a fair rival.
        rivals = (twin(evidence, arm, _MODEL, stream=s) for s in ({}, {"learn_weights": True}))
        compared, problems = compare(evidence, {rival: (arm, rival) for rival in rivals if rival})
        page.subsection(arm)
        page.bullets(
            [
                *(f"Against {n}, it is {outcome(c)}." for n, c in compared.items()),
                *problems,
                f"{mixture.edge_reading(tables[0])} That is the first seed.",
                *_agreement(tables),
                *([] if real is None else _planted(tables, real)),
            ]
        )


def _agreement(tables: list[pl.DataFrame]) -> list[str]:
    """Whether seeds that had the same edges agree on them."""
    pairs = [a.join(b, on=_ENDS) for a, b in combinations(tables, 2)]
    if not pairs or any(len(pair) != len(tables[0]) for pair in pairs):
        return []
    correlation = pl.corr("probability", "probability_right", method="spearman").fill_nan(0)
    mean = fmean(pair.select(correlation).item() or 0 for pair in pairs)
    return [f"Between seeds, the probabilities have a rank correlation of {mean:.2f}."]


def _planted(tables: list[pl.DataFrame], real: pl.DataFrame) -> list[str]:
    """Whether the edges that the damage made up were found out."""
    edges = pl.concat(tables).join(real.with_columns(real=True), on=_ENDS, how="left")
    edges = edges.with_columns(pl.col("real").fill_null(False), rank=pl.col("probability").rank())
    true, false = edges.filter(real=True), edges.filter(real=False)
    if not (len(true) and len(false)):
        return []
    above = (fmean(true["rank"]) - (len(true) + 1) / 2) / len(false)
    means = [percent(fmean(part["probability"]), 0) for part in (true, false)]
    return [
        f"Real edges have a mean probability of {means[0]}, and made-up ones of {means[1]}. A real "
        f"one is the likelier in {percent(above, 0)} of the pairs, where chance would give 50%."
    ]
