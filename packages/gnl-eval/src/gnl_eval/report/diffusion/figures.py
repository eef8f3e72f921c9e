"""The diffusion study's figures."""

import numpy as np
import polars as pl
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from gnl_eval.report.canvas import BLUE, FAINT, INK, MUTED, ORANGE, grid, name_ticks

LABELS = {
    "linear": "Linear",
    "mlp": "MLP",
    "gcn": "GCN",
    "exact": "Exact layer",
    "exact_no_decay": "Exact, no decay",
}
# Errors below this are float32 rounding, and zero has no place on a log scale.
_FLOOR = 1e-16
_BULL = np.array([[0, -1.0], [-0.55, 0], [0.55, 0], [-1.1, 0.9], [1.1, 0.9]])
_OUTLINE = _BULL[[3, 1, 0, 2, 1, 2, 4]]


def errors_figure(errors: dict[str, np.ndarray], no_change: float) -> Figure:
    """Every run's final test error, beside that of predicting no change."""
    figure, (ax,) = grid(1, 1, 0.9 + 0.4 * len(errors), (1.4, 0.52, 0.2, 0.2))
    for row, own in enumerate(errors.values()):
        folds = np.repeat(np.linspace(-0.25, 0.25, len(own)), own.shape[1])
        ax.plot(own.ravel().clip(min=_FLOOR), row + folds, "o", color=BLUE, ms=3, alpha=0.6)
    ax.axvline(no_change, color=ORANGE, lw=0.9, ls="--")
    ax.set(xscale="log", xlabel="test MSE; lower is better", ylim=(len(errors) - 0.4, -0.6))
    name_ticks(ax.yaxis, range(len(errors)), [LABELS[model] for model in errors], 20)
    _powers(ax.xaxis)
    return figure


def curves_figure(curves: pl.DataFrame) -> Figure:
    """Every run's training and test error by epoch, a panel for each model."""
    models = curves.partition_by("model", maintain_order=True)
    figure, axes = grid(len(models), height=2.6)
    for ax, table in zip(axes, models, strict=True):
        for column, colour in (("train_mse", BLUE), ("test_mse", ORANGE)):
            runs = table.drop_nulls(column).sort("epoch").partition_by("fold", "replicate")
            lines = [run.select("epoch", pl.col(column).clip(_FLOOR)).to_numpy() for run in runs]
            ax.add_collection(LineCollection(lines, colors=colour, lw=0.6, alpha=0.4))
            ax.plot(*np.transpose([line[-1] for line in lines]), ".", color=colour, ms=2)
        ax.set(yscale="log", title=LABELS[table["model"][0]], xlabel="epoch")
        ax.autoscale_view()
        _powers(ax.yaxis)
    keys = [Line2D([], [], color=colour) for colour in (BLUE, ORANGE)]
    axes[0].legend(keys, ["training", "test"])
    return figure


def step_sizes_figure(sizes: np.ndarray) -> Figure:
    """How far one step moves the colours."""
    figure, (ax,) = grid(1, 1, 2.4, (0.72, 0.52, 0.2, 0.2))
    ax.stairs(*np.histogram(sizes, bins=80), fill=True, color=BLUE, alpha=0.75)
    ax.set(xlabel="Euclidean distance between a state and the next", ylabel="pairs")
    return figure


def colours_figure(colours: pl.DataFrame) -> Figure:
    """A row for each model: the input, the prediction at each checkpoint, and the target."""
    states = colours.partition_by("model", "epoch", as_dict=True)
    models = list(dict.fromkeys(model for model, _ in states if model in LABELS))
    epochs = sorted(colours["epoch"].drop_nulls().unique())
    titles = ["input", *(f"after epoch {e}" if e else "untrained" for e in epochs), "target"]
    figure, (ax,) = grid(1, 1, 0.4 + 1.1 * len(models), (1.3, 0.05, 0.1, 0.35), bare=True)
    for row, model in enumerate(models):
        keys = [("input", None), *((model, epoch) for epoch in epochs), ("target", None)]
        for column, key in enumerate(keys):
            centre = np.array([4 * column, -3 * row])
            rgba = states[key].select("red", "green", "blue", "alpha").to_numpy().clip(0, 1)
            x, y = (_BULL + centre).T
            ax.plot(*(_OUTLINE + centre).T, color=FAINT, lw=1.2, zorder=1)
            ax.scatter(x, y, s=190, c=rgba, edgecolors=MUTED, lw=0.5, zorder=2)
        ax.text(-2.1, -3 * row, LABELS[model], ha="right", va="center", color=INK)
    for column, title in enumerate(titles):
        ax.text(4 * column, 1.7, title, ha="center", color=INK)
    ax.set(xlim=(-2, 4 * len(titles) - 2), ylim=(1.5 - 3 * len(models), 1.5))
    return figure


def _powers(axis: Axis) -> None:
    """Label a log axis without math text, which the shared style turns off."""
    low, high = axis.get_view_interval()
    multiples = (1.0,) if high > 100 * low else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=multiples, numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
    axis.set_minor_locator(NullLocator())
