"""The tables that a fit's summary and its report share."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from gnl_eval.explain.decomposition import GRAPH_TERM, ONE_FEATURE_KINDS
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.importance import HIGH_CONCURVITY
from gnl_eval.explain.text import ABSENT, Table, count, listing, number, percent
from gnl_eval.explain.units import Units

SCORE_NAMES = {"nll": "NLL", "crps": "CRPS", "mae": "MAE", "rmse": "RMSE"}
GATE_READING = (
    "A gate is the standard deviation of the graph term on the training data, in link units. "
    "It is a size, not evidence that the graph helps, and gates on different links don't compare."
)
_MOST_HORIZONS = 12
_MOST_LEVELS = 40


def fit_facts(fit: dict[str, Any]) -> Table:
    """What was fitted, and how."""
    choice = fit.get("family_choice") or {}
    no_family = "none: calibrated quantiles" if fit.get("intervals") else "none: point forecasts"
    horizons = listing(fit.get("horizons") or (), 12)
    facts = {
        "Model": fit["model"],
        "Family": fit["family"] or no_family,
        "Validation CRPS by family": ", ".join(f"{f} {number(s)}" for f, s in choice.items()),
        "Loss": fit.get("loss"),
        "Horizons": "0: a regression, with no lags" if horizons == "0" else horizons,
        "Tested on": "folds" in fit and test_part(fit),
        "Step": fit.get("step"),
        "Rows needed to predict": horizons != "0" and fit.get("history_rows"),
        "Trainable parameters": fit.get("parameters") and f"{fit['parameters']:,}",
        "Seed": str(fit["seed"]),
        "Ensemble": (fit.get("members") or 1) > 1 and count(fit["members"], "seed"),
        "Refit": fit.get("refit"),
        "Time to fit": fit.get("seconds") and f"{number(fit['seconds'], 2)} s",
    }
    return Table(("", ""), [(name, str(value)) for name, value in facts.items() if value])


def test_part(fit: dict[str, Any]) -> str:
    """What the test scores are of."""
    test = fit["split"]["test"]
    if "folds" not in fit:
        return f"Test part, {test['start']} to {test['end']}"
    if fit["folds"] > 1:
        return f"All {fit['responses']:,} nodes with a response, held out in {fit['folds']} folds"
    return f"{test['cells']:,} held-out nodes of {fit['responses']:,}"


def split_table(fit: dict[str, Any]) -> Table:
    """Each part's span, size and missing rate; of a node table, its nodes."""
    if "folds" in fit:
        sizes = [(name, f"{part['cells']:,}") for name, part in fit["split"].items()]
        return Table(("part", "nodes in the first fold" if fit["folds"] > 1 else "nodes"), sizes)
    rows = [
        (name, str(p["start"]), str(p["end"]), f"{p['cells']:,}", percent(p["missing_rate"], 2))
        for name, p in (fit.get("split") or {}).items()
    ]
    return Table(("part", "from", "to", "cells", "missing"), rows)


def score_table(first: str, blocks: Iterable[tuple[str, dict[str, Any]]]) -> Table:
    """A row for each named block of scores, without the scores that none has."""
    rows = [
        (
            name,
            f"{block['n']:,}",
            *(number(block.get(key)) for key in SCORE_NAMES),
            percent((block.get("coverage") or {}).get("0.9")),
            percent((block.get("pit_coverage") or {}).get("0.9")),
            number((block.get("width") or {}).get("0.9"), 3),
            ABSENT if block.get("pit_ks") is None else f"{block['pit_ks']:.3f}",
        )
        for name, block in blocks
    ]
    header = (
        first,
        "cells",
        *SCORE_NAMES.values(),
        "90% coverage",
        "by PIT",
        "90% width",
        "PIT KS",
    )
    return Table(header, rows).trimmed()


def convergence(fit: dict[str, Any]) -> list[str]:
    """A sentence for each ensemble member on where its validation loss was lowest.

    A model that is fitted in another way brings sentences of its own.
    """
    members: dict[Any, list[dict[str, Any]]] = {}
    for check in fit.get("history") or ():
        if check["validation_loss"] is not None:
            members.setdefault(check["member"], []).append(check)
    sentences = list(fit.get("convergence") or ())
    if fit.get("folds", 1) > 1 and (sentences or members):
        sentences.insert(0, "This is the first fold's fit to its training nodes.")
    for member, checks in members.items():
        best = min(checks, key=lambda check: check["validation_loss"])
        whose = f"Member {member}: validation" if len(members) > 1 else "Validation"
        sentence = (
            f"{whose} loss was lowest, {number(best['validation_loss'])}, "
            f"at step {best['step']:,} of {checks[-1]['step']:,}."
        )
        if best is checks[-1] and len(checks) > 1:
            fall = checks[-2]["validation_loss"] - best["validation_loss"]
            sentence += f" It fell by {number(fall, 2)} since the check before."
        sentences.append(sentence)
    return sentences


def formula(explanation: Explanation, units: Units, most: int = 12) -> str:
    """A parameter's predictor, such as "log(mu) = offset + intercept + f(lag_1) + graph"."""
    key: dict[str, Any] = {"parameter": units.parameter, "horizon": explanation.horizons[0]}
    effects = explanation.importance.filter(**key)["term"].to_list()
    shapes = [f"f({term})" for term in effects if term != GRAPH_TERM]
    terms = [*explanation.fixed.filter(**key)["term"], *shapes[:most]]
    if len(shapes) > most:
        terms.append(f"{len(shapes) - most} more")
    if GRAPH_TERM in effects:
        terms.append(GRAPH_TERM)
    return f"{units.parameter} = {units.inverse(' + '.join(terms))}"


def term_table(ranking: pl.DataFrame) -> Table:
    """Terms with their importance and concurvity; "!" marks one that can't be read alone."""
    rows = [
        (
            row["term"],
            row["kind"].replace("_", " "),
            number(row["sd"], 3),
            percent(row["share"]),
            ABSENT if row["concurvity"] is None else f"{row['concurvity']:.2f}",
            f"! overlaps {row['closest']}" if (row["concurvity"] or 0) >= HIGH_CONCURVITY else "",
        )
        for row in ranking.iter_rows(named=True)
    ]
    return Table(("term", "kind", "sd", "share", "concurvity", ""), rows).trimmed()


def feature_table(explanation: Explanation) -> Table:
    """The feature behind each one-feature term whose name doesn't already say it."""
    named = explanation.shapes.filter(
        pl.col("kind").is_in(ONE_FEATURE_KINDS), pl.col("term") != pl.col("feature")
    )
    return Table(
        ("term", "feature"), named.select("term", "feature").unique(maintain_order=True).rows()
    )


def linear_effects(explanation: Explanation, units: Units) -> Table:
    """The slope of each linear term at the first horizon, and its ratio under a log link."""
    lines = explanation.shapes.filter(
        parameter=units.parameter, kind="linear", horizon=explanation.horizons[0]
    )
    rows = []
    for line in lines.partition_by("term"):
        low, high = (line.sort("x").row(end, named=True) for end in (0, -1))
        slope = (high["value"] - low["value"]) / ((high["x"] - low["x"]) or math.inf)
        # A feature in tiny units can have a slope whose exponential overflows.
        ratio = number(math.exp(slope)) if units.ratio and abs(slope) < 700 else ABSENT
        rows.append((low["term"], low["feature"] or "", number(slope, sign=True), ratio))
    return Table(("linear term", "per unit of", "slope", units.ratio or ""), rows).trimmed()


def level_effects(explanation: Explanation, units: Units) -> list[str]:
    """A line for each categorical term at the first horizon, with each level's effect."""
    terms = explanation.shapes.filter(
        parameter=units.parameter, kind="categorical", horizon=explanation.horizons[0]
    )
    lines = []
    for levels in terms.partition_by("term"):
        effects = [
            f"{label} {number(math.exp(value), 3) if units.ratio else number(value, 2, sign=True)}"
            for label, value in levels.select("label", "value").iter_rows()
        ]
        name = levels["term"][0] + (f" ({units.ratio}s)" if units.ratio else "")
        lines.append(f"{name}: {listing(effects, _MOST_LEVELS)}")
    return lines


def some_horizons(horizons: Iterable[int]) -> list[int]:
    """All of a few horizons; of many, an even dozen with the first and the last."""
    ordered = sorted(set(horizons))
    return sorted({*ordered[:: math.ceil(len(ordered) / _MOST_HORIZONS)], ordered[-1]})


def gate_table(gates: dict[str, dict[int, float]]) -> Table:
    """A row a horizon and a column a parameter."""
    rows = [
        (str(horizon), *(number(row.get(horizon), 3) for row in gates.values()))
        for horizon in some_horizons(horizon for row in gates.values() for horizon in row)
    ]
    if [row[0] for row in rows] == ["0"]:
        return Table(("parameter", "gate"), list(zip(gates, rows[0][1:], strict=True)))
    return Table(("horizon", *gates), rows)
