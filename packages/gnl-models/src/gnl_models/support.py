"""Which families can describe the readings at all."""

import numpy as np

from gnl_data.config.model import ModelConfig
from gnl_data.panel import Panel
from gnl_data.task.folds import is_node_table
from gnl_data.task.task import Task
from gnl_eval.families import FAMILIES
from gnl_eval.families.base import Family
from gnl_models.errors import ModelError
from gnl_models.registry import named_parameters


def candidate_families(task: Task, config: ModelConfig) -> tuple[list[Family], str]:
    """The named family, checked against the data; or those that `auto` may try, and why."""
    if config.family != "auto":
        return [checked(FAMILIES[config.family], task)], ""
    counts, why = are_counts(task)
    # What can be observed at all is a fact of the measurement, so every row bears on it.
    positive = not (task.panel.values <= 0).any()
    supports = ("count",) if counts else ("real", "positive") if positive else ("real",)
    possible = [family for family in FAMILIES.values() if family.support in supports]
    wanted = named_parameters(config)
    if "pi" not in wanted and not (task.training.values == 0).any():
        # There are no zeros to inflate.
        possible = [family for family in possible if "pi" not in family.names]
    if not counts and not positive and not (task.training.values <= 0).any():
        why += " Positive families were not tried, since held-out readings reach zero."
    candidates = [checked(family, task) for family in possible if wanted <= set(family.names)]
    if not candidates:
        raise ModelError(
            f"{why} None of {', '.join(f.name for f in possible)} has the parameters "
            f"{', '.join(sorted(wanted))}. Change their names, or give --family."
        )
    return candidates, why


def are_counts(task: Task) -> tuple[bool, str]:
    """Whether the readings are counts, and why."""
    if task.panel.exposure is not None:
        return True, "The readings are counts, since they have an exposure."
    if FAMILIES["poisson"].first_outside(task.panel.values) is not None:
        return False, "The readings are continuous: not all are whole numbers of zero or more."
    values = (task.folds.table if task.folds else task.training).values
    if np.nanmedian(values) < 10 and np.nanmin(values) == 0:
        return True, "The readings are counts: small whole numbers, down to zero."
    if task.folds:
        mean = np.nanmean(values)
        if np.nanvar(values) >= 0.8 * mean and mean > 1.05 * np.nanmedian(values):
            return True, "The readings are counts: whole numbers, with a long tail of high ones."
        return False, (
            "The readings are taken as continuous: they are whole numbers, but unlike counts they "
            "have no long tail of high ones."
        )
    # Counts vary more where they are higher, and never much less than a Poisson variable.
    level, change = (values[1:] + values[:-1]) / 2, np.square(np.diff(values, axis=0)) / 2
    level, change = level[~np.isnan(level)], change[~np.isnan(level)]
    if len(level) >= 8:
        order = np.argsort(level, kind="stable")
        low, high = order[: len(order) // 3], order[-(len(order) // 3) :]
        if change[high].mean() >= max(0.5 * level[high].mean(), 0.8 * change[low].mean()):
            return (
                True,
                "The readings are counts: whole numbers that vary more where higher.",
            )
    return False, (
        "The readings are taken as continuous: they are whole numbers, but unlike counts they do "
        "not vary more where they are higher."
    )


def checked(family: Family, task: Task, flag: str = "--family") -> Family:
    """The family, if every reading is possible under it. `flag` is the setting that chose it."""
    panel = task.folds.table if task.folds else task.panel
    if panel.exposure is not None and family.support != "count":
        raise ModelError(f"An exposure needs a count family, not {family.name}. Drop one of them.")
    check_readings(family, panel, f"unscaled, name a --missing-value, or change {flag}")
    return family


def check_readings(family: Family, panel: Panel, mend: str) -> None:
    """Name the first reading that the family rules out. `mend` follows "Give the readings"."""
    if (cell := family.first_outside(panel.values)) is not None:
        row, node = divmod(cell, len(panel.nodes))
        needs = (
            "positive numbers" if family.support == "positive" else "whole numbers of zero or more"
        )
        when = "" if is_node_table(panel) else f" at {panel.timeline.label(row)}"
        raise ModelError(
            f"Node {panel.nodes[node]!r} has {panel.values[row, node]:g}{when}, but the "
            f"{family.name} family needs {needs}. Give the readings {mend}."
        )
