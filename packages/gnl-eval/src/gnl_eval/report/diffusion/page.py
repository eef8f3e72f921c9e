"""Whether simple models beat the GCN, in words computed from the saved runs."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain.text import ABSENT, Table, count, listing, number, percent
from gnl_eval.report.canvas import styled
from gnl_eval.report.diffusion import figures
from gnl_eval.report.diffusion.figures import LABELS
from gnl_eval.report.diffusion.statistics import FoldDifference, fold_difference, variance_parts
from gnl_eval.report.page import Page
from gnl_eval.runs.layout import SavedRun
from gnl_eval.runs.publish import open_manifest

DIFFUSION = "diffusion"
NEAR_ZERO = 0.01
"""The exact layer passes its check below this share of the error of predicting no change."""

_SIMPLE = {"linear": "the linear model", "mlp": "the MLP"}
_PAIRS = (("linear", "gcn"), ("mlp", "gcn"), ("exact", "gcn"), ("linear", "mlp"))

Errors = dict[str, np.ndarray]


@styled()
def diffusion_page(folder: Path | str) -> Page:
    """The report of a diffusion study, from its saved files alone."""
    folder = Path(folder)
    manifest = open_manifest(folder)
    if manifest is None or manifest["gnl"] != DIFFUSION:
        raise EvalError(f"{folder} is not a diffusion study. Give the --output folder of one.")
    saved = SavedRun(folder, manifest["files"])
    config, results = saved.document("resolved_config"), pl.read_csv(saved.content("results.csv"))
    runs = {
        own["model"][0]: own.sort("fold", "replicate")
        for own in results.partition_by("model", maintain_order=True)
    }
    errors = {
        model: own["test_mse"].to_numpy().reshape(config["folds"], -1)
        for model, own in runs.items()
    }
    differences = {
        (a, b): fold_difference(errors[a], errors[b]) for a, b in _PAIRS if {a, b} <= set(errors)
    }
    no_change = float(results["no_change_mse"].to_numpy().mean())
    page = Page("Diffusion study")
    page.answer(*_answer(errors, differences))
    curves = saved.table("curves")
    page.text(_check(errors, curves, no_change))
    _add_scores(page, runs, errors, no_change)
    _add_differences(page, errors, differences)
    _add_variance(page, errors)
    _add_tuning(page, config, runs)
    _add_training(page, curves, saved.table("colours"))
    _add_process(page, config, saved.table("step_sizes")["size"].to_numpy())
    return page


def _answer(errors: Errors, differences: dict[tuple[str, str], FoldDifference]) -> list[str]:
    simple = {
        model: differences[model, "gcn"] for model in _SIMPLE if (model, "gcn") in differences
    }
    if not simple:
        return ["Not tested.", "The question needs the GCN, and the linear model or the MLP."]
    clauses = {
        -1: ("beats the GCN", "beat the GCN"),
        1: ("loses to the GCN", "lose to the GCN"),
        0: ("cannot be told from the GCN",) * 2,
    }
    parts = []
    for sign, verbs in clauses.items():
        if names := [_SIMPLE[model] for model, own in simple.items() if own.sign == sign]:
            parts.append(f"{listing(names)} {verbs[len(names) > 1]}")
    won = [own.sign < 0 for own in simple.values()]
    lead = f"{'Yes' if all(won) else 'In part' if any(won) else 'No'}: {'; '.join(parts)}."
    if any(own.interval is None for own in simple.values()):
        lead = "Undecided: there are too few folds for an interval."
    return [
        lead,
        f"The GCN's test MSE is {number(errors['gcn'].mean(), 3)}.",
        *(
            f"That of {_SIMPLE[model]} is {number(errors[model].mean(), 3)}: a difference of "
            f"{number(own.mean, 3, True)}"
            f"{f' (95% interval {_interval(own)})' if own.interval else ''}, and lower in "
            f"{own.wins} of {errors[model].size} runs."
            for model, own in simple.items()
        ),
    ]


def _check(errors: Errors, curves: pl.DataFrame, no_change: float) -> str:
    if "exact_no_decay" not in errors:
        return "The exact layer was not run without weight decay, so the study has no check."
    error = errors["exact_no_decay"].mean()
    stated = (
        f"Without weight decay the exact layer's test MSE is {number(error, 3)}, against "
        f"{number(no_change, 3)} for predicting no change."
    )
    exact = curves.filter(model="exact_no_decay").drop_nulls("test_mse")
    epoch, lowest = exact.group_by("epoch").agg(pl.mean("test_mse")).sort("test_mse").row(0)
    if lowest < error / 10:
        stated += f" After epoch {epoch} it was {number(lowest, 3)}: at a fixed rate, Adam drifts."
    if error < NEAR_ZERO * no_change:
        return (
            f"The study passes its own check. {stated} The process can be learned, by a "
            "layer that weighs a node apart from its neighbours. A GCN mixes them in fixed shares."
        )
    return (
        f"The study fails its own check. {stated} It should be under {percent(NEAR_ZERO, 0)} of "
        "that, so the training has not converged, and the comparison may not hold when it has."
    )


def _add_scores(
    page: Page, runs: dict[str, pl.DataFrame], errors: Errors, no_change: float
) -> None:
    page.section("Errors after the last epoch")
    rows = [
        [
            LABELS[model],
            *(number(own[column].to_numpy().mean(), 3) for column in ("train_mse", "test_mse")),
            f"{number(errors[model].min(), 3)} to {number(errors[model].max(), 3)}",
            number(own["least_squares_mse"].to_numpy().mean(), 3),
            f"{(own['dead_channels'] > 0).sum()} of {len(own)}",
        ]
        for model, own in runs.items()
    ]
    header = ("Model", "Training MSE", "Test MSE", "Range", "Least squares", "Dead channel")
    page.table(Table(header, rows))
    page.text(
        "Least squares is the test MSE of the closed-form fit to the same features, with no ReLU:",
        "a model close to it is limited by its form, not by its training. A run has a dead channel",
        "if one output is zero on its whole test fold.",
    )
    page.figure(
        "errors",
        figures.errors_figure(errors, no_change),
        "Every run's test error",
        "Folds run from top to bottom in each row. The dashed line is predicting no change.",
    )


def _add_differences(
    page: Page, errors: Errors, differences: dict[tuple[str, str], FoldDifference]
) -> None:
    if not differences:
        return
    page.section("Paired differences in test MSE")
    rows = [
        [
            f"{LABELS[a]} minus {LABELS[b]}",
            number(own.mean, 3, True),
            percent(own.mean / errors[b].mean(), sign=True),
            _interval(own),
            number(own.p, 2),
            f"{own.wins} of {errors[a].size}",
        ]
        for (a, b), own in differences.items()
    ]
    page.table(Table(("Pair", "Difference", "Change", "95% interval", "p", "Runs lower"), rows))
    page.text(
        "Paired runs have the same fold, random draws and batch order. Replicates share their",
        "fold's data, so the interval is a t interval on the folds' means, widened because folds",
        "share training data. It needs four folds.",
    )


def _add_variance(page: Page, errors: Errors) -> None:
    page.section("Folds and replicates")
    if next(iter(errors.values())).shape[1] < 2:
        page.text("With one replicate, the variance cannot be split into folds and replicates.")
        return
    rows = []
    for model, own in errors.items():
        folds, replicates = variance_parts(own)
        share = folds / (folds + replicates) if folds + replicates else None
        spreads = (number(math.sqrt(part), 3) for part in (folds, replicates))
        rows.append([LABELS[model], *spreads, percent(share, 0)])
    header = ("Model", "SD between folds", "SD between replicates", "Folds' share of variance")
    page.table(Table(header, rows))
    page.text(
        "Folds differ in their data; replicates in their initial weights and batch order.",
        "A negative estimate for folds is shown as zero.",
    )


def _add_tuning(page: Page, config: dict[str, Any], runs: dict[str, pl.DataFrame]) -> None:
    page.section("Settings")
    if not (grid := config["tuning"]):
        page.text(
            f"No model was tuned: Adam ran at rate {config['learning_rate']:g} with weight decay",
            f"{config['weight_decay']:g}. Set 'tuning: true' to give each the same tuning budget.",
        )
        return
    size = len(grid["learning_rates"]) * len(grid["weight_decays"])
    page.text(
        f"Every run tried the same {count(size, 'setting')}, chose on a validation fold, and was",
        "trained again with that fold included. The test fold played no part. The choices:",
    )
    rows = [
        [LABELS[model], f"{rate:g}", f"{decay:g}", str(times)]
        for model in config["models"]
        for rate, decay, times in runs[model]
        .group_by("learning_rate", "weight_decay")
        .len()
        .sort(pl.all())
        .rows()
    ]
    page.table(Table(("Model", "Rate", "Weight decay", "Runs"), rows))


def _add_training(page: Page, curves: pl.DataFrame, colours: pl.DataFrame) -> None:
    page.section("Training")
    page.figure(
        "curves",
        figures.curves_figure(curves),
        "Every run's training and test MSE",
        "The training error is the mean over an epoch's batches. Each panel has its own scale.",
    )
    page.figure(
        "colours",
        figures.colours_figure(colours),
        "Predicted colours",
        "The first run, on the first pair of its test fold. Channels are clipped to [0, 1].",
    )


def _add_process(page: Page, config: dict[str, Any], sizes: np.ndarray) -> None:
    page.section("The process")
    kept = "" if config["conserving"] else "(1 - a) "
    page.formula(f"X' = {kept}X + a (A - D) X,  a = {config['alpha']:g}")
    page.text(
        "Simulated colours on the five-node bull graph, with the alpha channel held at 1.",
        "Each channel's total is conserved." if config["conserving"] else "They also decay.",
        f"They restart from uniform RGB every {config['restart']} steps, which gives",
        f"{count(len(sizes), 'pair')} in {config['folds']} folds of whole trajectories, each",
        f"with {count(config['replicates'], 'replicate')} of {count(config['epochs'], 'epoch')},",
        f"in batches of {config['batch_size']}. Every model is one layer with no bias: linear;",
        "linear and a ReLU (MLP); a graph convolution and a ReLU (GCN); and separate weights for X",
        "and (A - D) X (exact).",
    )
    page.figure(
        "step_sizes",
        figures.step_sizes_figure(sizes),
        "Step sizes",
        f"The median is {number(float(np.median(sizes)), 3)}.",
    )


def _interval(difference: FoldDifference) -> str:
    ends = difference.interval
    return " to ".join(number(end, 3, True) for end in ends) if ends else ABSENT
