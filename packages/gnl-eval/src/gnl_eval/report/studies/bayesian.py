"""The findings of the Bayesian study: what a posterior gains, and how wide it is."""

from statistics import fmean
from typing import Any

import polars as pl

from gnl_eval.explain import mixture
from gnl_eval.explain.text import Table, listing, number
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.kinds.mixture import VARIANCE_PARTS
from gnl_eval.report.page import Page
from gnl_eval.report.sections.uncertainty import EPISTEMIC_READING
from gnl_eval.report.studies.effects import add_forest
from gnl_eval.report.studies.twins import twin
from gnl_eval.report.studies.words import TOO_SHORT, compare, is_too_short, outcome, reading
from gnl_eval.runs.layout import SavedRun


def add_findings(page: Page, evidence: Evidence) -> None:
    """Each mixture against the same model with point weights, and against no graph."""
    drawn = evidence.extras(mixture.GATE_DRAWS)
    pairs = {
        f"{arm} against {other}": (arm, other)
        for model in ("graph_namlss", "namlss")
        for arm in drawn
        if (other := twin(evidence, arm, model))
    }
    compared, problems = compare(evidence, pairs)
    against_point = {
        arm: compared[name]
        for name, (arm, other) in pairs.items()
        if name in compared and other == twin(evidence, arm, "graph_namlss")
    }
    page.text(
        evidence.bundle.contract.get("question") or "",
        "Does averaging over draws of the graph term beat one estimate of it, on the test part?",
    )
    splits = {arm: _split(list(evidence.runs[arm].values())) for arm in drawn}
    shares = [f"{mixture.share_text(split['share'])} for {arm}" for arm, split in splits.items()]
    page.answer(
        _lead(against_point),
        f"The epistemic share of the variance is {listing(shares)}." if shares else "",
    )
    page.bullets([*(_sentence(*pairs[n], c) for n, c in compared.items()), *problems])
    title = "Each mixture minus the same model with one estimate of the graph term"
    add_forest(page, evidence, "differences", title, against_point)
    if drawn:
        _add_variance(page, splits)
        _add_gates(page, drawn)


def _lead(against_point: dict[str, Contrast]) -> str:
    if not against_point:
        return "There is no mixture to compare with its point estimate."
    if is_too_short(*against_point.values()):
        return TOO_SHORT
    better = [arm for arm, contrast in against_point.items() if reading(contrast) == "better"]
    if not better:
        return "No: no mixture has a clearly better CRPS."
    others = [arm for arm in against_point if arm not in better]
    return f"Only for {listing(better)}, not for {listing(others)}." if others else "Yes, by CRPS."


def _sentence(arm: str, other: str, contrast: Contrast) -> str:
    sentence = f"Against {other}, {arm} is {outcome(contrast)}."
    if "nll" in contrast.scores:
        sentence += f" In likelihood it is {outcome(contrast, 'nll')}."
    return sentence


def _split(runs: list[SavedRun]) -> dict[str, Any]:
    each = [mixture.variance_split(run.table("forecast", [*VARIANCE_PARTS])) for run in runs]
    means = {name: fmean(split[name] for split in each) for name in each[0]}
    fit = runs[0].document("fit")
    return means | {"cells": fit["training_cells"], "model": fit["model"]}


def _add_variance(page: Page, splits: dict[str, dict[str, Any]]) -> None:
    page.section("Aleatoric and epistemic variance")
    ordered = sorted(splits.items(), key=lambda item: item[1]["cells"])
    few, trend = ordered[0][1], ""
    many = next(split for _, split in reversed(ordered) if split["model"] == few["model"])
    if few["cells"] < many["cells"]:
        verb = "shrinks" if many["epistemic"] < few["epistemic"] else "does not shrink"
        trend = (
            f"The epistemic variance {verb} as the data grow: it is {number(few['epistemic'], 3)} "
            f"with {few['cells']:,} training cells, and {number(many['epistemic'], 3)} with "
            f"{many['cells']:,}."
        )
    page.text(trend, "These are means over the test cells and the seeds.", EPISTEMIC_READING)
    rows = [
        (
            arm,
            f"{split['cells']:,}",
            *(number(split[part], 3) for part in ("aleatoric", "epistemic")),
            *(mixture.share_text(split[share]) for share in ("share", "high")),
        )
        for arm, split in ordered
    ]
    header = ("arm", "training cells", "aleatoric", "epistemic", "epistemic share")
    page.table(Table((*header, "its 99th percentile"), rows))


def _add_gates(page: Page, drawn: dict[str, dict[int, pl.DataFrame]]) -> None:
    page.section("Gates")
    rows, apart, groups = [], 0, 0
    cautions: dict[str, None] = {}
    for arm, tables in drawn.items():
        ranges = []
        for seed, table in tables.items():
            first = table.filter(pl.col("horizon") == pl.col("horizon").min())
            gates = mixture.gate_intervals(first)
            rows += [(arm, str(seed), *row) for row in gates.rows]
            cautions |= dict.fromkeys(f"{arm}: {line}" for line in mixture.gate_reading(first))
            ranges.append(mixture.gate_ranges(first))
        if len(tables) > 1:
            gaps = (
                pl.concat(ranges).group_by("parameter").agg(gap=pl.max("lower") > pl.min("upper"))
            )
            apart, groups = apart + int(gaps["gap"].sum()), groups + len(gaps)
    agreement = "The seeds' intervals overlap for every gate." if groups else ""
    if apart:
        agreement = (
            f"For {apart} of {groups} gates, the seeds' intervals have no value in common. An "
            "interval covers one fit's doubt about its stream, not how another fit would share "
            "the effect between the local and the graph terms."
        )
    page.text(
        "A gate is the spread of the graph term on the training cells, here in each draw.",
        agreement,
        "For a run's maps with their intervals, call gnl report on its folder.",
    )
    page.table(Table(("arm", "seed", *gates.header), rows))
    page.bullets(cautions)
