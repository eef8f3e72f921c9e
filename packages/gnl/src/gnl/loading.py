"""Read a run's data, and pose its task."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gnl.models import MODELS
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset, load_dataset
from gnl_data.errors import DataError
from gnl_data.groups import groups_of
from gnl_data.readers.inputs import Inputs, resolve
from gnl_data.readers.node_table import node_table_role
from gnl_data.screening.apply import apply_rules
from gnl_data.task.features import OF_NEIGHBOURS, is_built_in
from gnl_data.task.folds import MANY_NODES
from gnl_data.task.lagged import derive_graph
from gnl_data.task.perturb import perturb
from gnl_data.task.split import split_timeline
from gnl_data.task.task import Task
from gnl_eval.families import FAMILIES
from gnl_eval.runs.manifest import find_manifest
from gnl_models.registry import check_horizons

DEMO_SERIES = Path("data/series.csv")


def load_task(config: RunConfig, frames: Mapping[str, Any] | None = None) -> tuple[Dataset, Task]:
    """`frames` stand in for files, by role: series, graph, nodes, covariates or exposure."""
    check_horizons(config.model.name, config.task.horizon, MODELS)
    dataset, settings = read_dataset(config, frames), config.task
    if config.rules:
        dataset = apply_rules(dataset, config.rules)
    task = Task.build(dataset.panel, dataset.graph, settings)
    if config.calibration.enabled and task.is_cross_validated:
        raise DataError(
            "Calibration needs nodes that are not tested, and cross-validation tests them all. "
            f"Leave --calibrate out, or give at least {MANY_NODES:,} nodes."
        )
    if dataset.nearby:
        task = replace(task, nearby=dataset.nearby.select(task.panel.nodes))
    if settings.derive:
        task = replace(task, graph=derive_graph(task, settings.derive, dataset.forbidden))
        groups = groups_of(task.panel.nodes, settings.derive.needs, settings.derive.responses)
        task = replace(task, groups=groups.labels)
    if settings.perturb:
        task = replace(task, graph=perturb(task.graph, settings.perturb, config.training.seed))
        note = f"The graph was damaged on purpose before the fit: {settings.perturb}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return dataset, task


def read_dataset(config: RunConfig, frames: Mapping[str, Any] | None = None) -> Dataset:
    """The data as a fit reads them, before any screening."""
    data, family = config.data, FAMILIES.get(config.model.family)
    if data.known_ahead and config.task.horizon == (0,):
        raise DataError(
            "At horizon 0 every covariate is read at the target time. Leave --known-ahead out; "
            "--global names a wide table's covariates."
        )
    update: dict[str, Any] = {}
    counts = MODELS[config.model.name].counts or (family and family.support == "count")
    if counts and data.missing_value is None and not data.name:
        update["missing_value"] = "none"  # Zero is a count like any other.
    if columns := _named_node_columns(config, frames or {}):
        update["node_covariates"] = tuple(dict.fromkeys([*data.node_covariates, *columns]))
    dataset = load_dataset(
        data.model_copy(update=update),
        frames,
        graph_until=lambda timeline: split_timeline(timeline, config.task).train.stop,
    )
    return replace(dataset, synthetic=True) if _is_demo_series(dataset.config.series) else dataset


def _is_demo_series(path: str | None) -> bool:
    """The demo's series is simulated, which a CSV cannot say of itself."""
    if path is None or Path(path).parts[-2:] != DEMO_SERIES.parts:
        return False
    return (find_manifest(Path(path).parents[1]) or {}).get("gnl") == "demo"


def _named_node_columns(config: RunConfig, frames: Mapping[str, Any]) -> list[str]:
    """A term that names a column of the node table brings it into the model."""
    terms = (term for listed in config.model.terms.values() for term in listed)
    names = [name for term in terms for name in term.features if not is_built_in(name)]
    if not names:
        return []
    inputs = Inputs.given(resolve(config.data, frames), frames)
    role = (
        "nodes" if inputs.has("nodes") else config.task.horizon == (0,) and node_table_role(inputs)
    )
    header = inputs.table(role).header if role else []
    wanted = (name if name in header else name.removesuffix(OF_NEIGHBOURS) for name in names)
    return [name for name in wanted if name in header]


def split_sources(sources: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tell names of files or columns from frames, and drop what was not given."""
    names = {role: s for role, s in sources.items() if isinstance(s, str | os.PathLike)}
    return names, {role: s for role, s in sources.items() if s is not None and role not in names}
