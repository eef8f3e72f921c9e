"""Two findings on one model: what the graph is worth, and what being readable costs."""

from statistics import fmean
from typing import Any

from gnl_eval.explain.text import Table, listing
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import LABELS
from gnl_eval.report.page import Page
from gnl_eval.report.studies import effects
from gnl_eval.report.studies.calibration import (
    CALIBRATION,
    NOTICEABLE,
    calibration_reading,
    calibration_sentence,
)
from gnl_eval.report.studies.effects import agreeing, described, verdict
from gnl_eval.report.studies.readability import Readability
from gnl_eval.report.studies.words import TOO_SHORT, UNCLEAR, change, compare, is_too_short

_WORTH, _BEYOND, _CAPACITY = "graph against none", "graph against own lags", "own lags against none"
_COST = "graph against black box"
_PAIRS = {
    _WORTH: ("graph", "none"),
    _BEYOND: ("graph", "own lags"),
    _CAPACITY: ("own lags", "none"),
    _COST: ("graph", "black box"),
}
_SCORES = {
    "better": "It improves the forecasts as a whole",
    "worse": "It worsens the forecasts as a whole",
    "mixed": "NLL and CRPS disagree on the forecasts as a whole",
    UNCLEAR: "It makes no clear difference to the forecasts as a whole",
}
_CALIBRATED = {
    "better": "Yes: calibration is better with the graph.",
    "worse": "No: calibration is worse with the graph.",
    "mixed": "In part: one measure of calibration is better with the graph, and one worse.",
    "about the same": "No: calibration is about the same with the graph.",
}
_COSTS = {
    "better": "Being readable costs nothing here: the additive model beats the black box.",
    "worse": "Being readable has a cost: the black box scores better.",
    "mixed": "The cost depends on the score: NLL and CRPS disagree.",
    UNCLEAR: "Being readable has no clear cost.",
}


def add_findings(page: Page, evidence: Evidence) -> None:
    """Answer both questions, and then give the evidence for each."""
    arms = _roles(evidence.bundle.contract["arms"])
    pairs = {name: (arms[a], arms[b]) for name, (a, b) in _PAIRS.items() if {a, b} <= set(arms)}
    compared, problems = compare(evidence, pairs)
    measures = Readability(evidence, arms["graph"], arms.get("none")) if "graph" in arms else None
    cost = compared.get(_COST)

    page.text("Does the graph improve calibration beyond a strong local NAMLSS?")
    page.answer(*_graph_answer(compared))
    page.text("How much interpretability is kept, and at what cost, against a black box?")
    page.answer(*_cost_answer(cost, arms), *(measures.sentences() if measures else ()))
    page.text(effects.rule(evidence), effects.seed_caution(compared))
    page.bullets(problems)

    if worth := {name: contrast for name, contrast in compared.items() if name != _COST}:
        page.section("What the graph is worth")
        page.text(
            f"The arms are {listing([f'{role} ({arm})' for role, arm in arms.items()])}.",
            "The arm called own lags has the same stream, fed each node's own past in place of its",
            "neighbours'. What it gains is the stream's capacity, not the graph.",
        )
        page.table(effects.effect_table("", worth))
        title = "The graph, and the capacity that comes with it"
        effects.add_forest(page, evidence, "graph", title, worth)
        _add_calibration(page, worth)
    if cost or (measures and (measures.parameters or measures.surrogates)):
        page.section("What being readable costs")
        if cost:
            page.table(effects.effect_table("", {_COST: cost}))
            page.text(
                f"In point accuracy the gap is {change(cost, 'mae')}.",
                f"Calibration is {calibration_reading(cost)} in the additive model.",
                "The black box has the same features and trainer. It hears only the given edges,",
                f"at their given weights, and has {_weights(evidence, arms['black box'])}",
                f"trainable weights against {_weights(evidence, arms['graph'])}.",
                "A larger one may do better.",
            )
        if measures:
            measures.add_tables(page)


def _roles(arms: dict[str, Any]) -> dict[str, str]:
    """The first arm in each role, by its settings."""
    roles: dict[str, str] = {}
    for arm, settings in arms.items():
        model = settings["model"]
        streamed = "own lags" if model["stream"]["access"] == "own" else "graph"
        known = {"graph_namlss": streamed, "namlss": "none", "distributional_gnn": "black box"}
        if model["name"] in known:
            roles.setdefault(known[model["name"]], arm)
    return roles


def _weights(evidence: Evidence, arm: str) -> str:
    return f"{evidence.first_run(arm).document('fit')['parameters']:,}"


def _graph_answer(compared: dict[str, Contrast]) -> list[str]:
    if (worth := compared.get(_WORTH)) is None:
        return ["There is no answer: that needs a seed that finished with and without the graph."]
    if is_too_short(worth):
        return [TOO_SHORT]
    beyond, calibrated = compared.get(_BEYOND), calibration_reading(worth)
    lead = _CALIBRATED[calibrated]
    if calibrated == "better" and beyond and calibration_reading(beyond) != "better":
        lead = "No: calibration is better with a stream, but no better for hearing the neighbours."
    lead += f" {_SCORES[verdict(worth)]}"
    if beyond and verdict(worth) == "better":
        is_graph = verdict(beyond) == "better"
        lead += ", beyond" if is_graph else ", but not clearly beyond"
        lead += " what the stream's capacity gives"
    return [
        f"{lead}.",
        calibration_sentence(worth),
        f"Against no stream, the model is {described(worth)}.",
        f"Against the same stream on the node's own lags, it is {described(beyond)}."
        if beyond
        else "There is no capacity control, so a gain may be the stream's and not the graph's.",
    ]


def _cost_answer(cost: Contrast | None, arms: dict[str, str]) -> list[str]:
    if cost is None:
        return ["The cost is not known: that needs a seed that finished for both models."]
    if is_too_short(cost):
        return [TOO_SHORT]
    gap = f"Against {arms['black box']}, {arms['graph']} is {described(cost)}."
    return [_COSTS[verdict(cost)], gap]


def _add_calibration(page: Page, compared: dict[str, Contrast]) -> None:
    page.text(
        "NLL and CRPS reward sharpness as well as calibration. These two measures are of",
        "calibration alone, and zero is perfect. They have no interval: a change counts from",
        f"{NOTICEABLE:g}, if all seeds but one agree.",
    )
    rows = []
    for label, contrast in compared.items():
        row = [label]
        for name in CALIBRATION:
            found = contrast.scores[name]
            row += [
                f"{fmean(found.reference):.4f} to {fmean(found.candidate):.4f}",
                agreeing(found),
            ]
        rows.append([*row, calibration_reading(contrast)])
    columns = [text for name in CALIBRATION for text in (LABELS[name], "seeds agree")]
    page.table(Table(["", *columns, "reading"], rows))
