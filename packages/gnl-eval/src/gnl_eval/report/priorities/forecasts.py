"""Figures of the forecast behind the priorities."""

import math

import numpy as np
from matplotlib.figure import Figure

from gnl_eval.priorities.accuracy import NAIVE
from gnl_eval.priorities.result import Priorities
from gnl_eval.report.canvas import BLUE, FAINT, ORANGE, name_ticks, short
from gnl_eval.report.figures.fans import draw_fan
from gnl_eval.report.priorities.sheet import plain, sheet

_FANS = 6


def fans(result: Priorities) -> Figure:
    """The series of the leading needs, and of the responses that they are paired with."""
    network, ranking, nodes = result.network, result.ranking, result.outlook.nodes["node"]
    panels = []
    for role, members, rest, colour in (
        ("need", network.needs, ranking.needs, ORANGE),
        ("response", network.responses, ranking.responses, BLUE),
    ):
        names = dict.fromkeys([*ranking.pairs[role], *rest[role]])
        panels += [(role, column, colour) for name in names for column in members[name]][:_FANS]
    across = min(len(panels), 3)
    down = math.ceil(len(panels) / across)
    figure = sheet(0.3 + 1.4 * down)
    for place, (role, column, colour) in enumerate(panels, 1):
        ax = figure.add_subplot(down, across, place)
        draw_fan(ax, result.outlook, column, colour)
        ax.set(title=short(plain(nodes[column]), 36), ylabel=role)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def horizon_errors(result: Priorities) -> Figure:
    """For each group, the test MAE of the model beside that of the last value."""
    groups, figure = result.errors.partition_by("group"), sheet(2.3)
    model = result.about["run"]["model"]
    for place, rows in enumerate(groups, 1):
        ax, x = figure.add_subplot(1, len(groups), place), np.arange(len(rows))
        ax.bar(x - 0.2 * (model != NAIVE), rows["mae"], 0.4, color=BLUE, label=model)
        if model != NAIVE:
            ax.bar(x + 0.2, rows["last_value_mae"], 0.4, color=FAINT, label=NAIVE)
        name_ticks(ax.xaxis, x.tolist(), rows["horizons"].to_list(), 12)
        ax.set(title=rows["group"][0], xlabel=f"steps ahead ({result.about['run']['step']} each)")
    figure.axes[0].set_ylabel("test MAE, in the data's units")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
