"""How large a stream a task can afford, and over which neighbourhoods."""

from collections.abc import Iterator

from gnl_data.config.stream import ROLES
from gnl_data.config.terms import node_intercept
from gnl_data.task.defaults import RICH
from gnl_data.task.task import Task
from gnl_models.base import Plan
from gnl_models.errors import ModelError
from gnl_models.neural.design import Course, Design
from gnl_models.streams.neighbourhoods import Neighbourhoods, find_neighbourhoods
from gnl_models.streams.stream import StreamShape

_LONG_RANGE, _HEADS = 32, 2
# Picking a node's neighbours by correlation, or weighing them, takes many rows of its own.
_ROWS_TO_LEARN_EDGES = 1_000


def plan_stream(
    task: Task, plan: Plan, design: Design, course: Course
) -> tuple[Neighbourhoods, StreamShape]:
    """Fill in the stream's settings that the user left open."""
    given, full = plan.model.stream, plan.model.recipe == "full"
    rich = task.original.training_cells >= RICH
    can_learn = full and task.original.training_cells / design.nodes >= _ROWS_TO_LEARN_EDGES
    long_range = _LONG_RANGE * can_learn if given.long_range is None else given.long_range
    if task.is_regression:
        if given.long_range:
            raise ModelError(
                "Long-range neighbours are found from the series, which horizon 0 may not read. "
                "Leave --long-range out."
            )
        long_range = 0
    second = not (long_range or task.is_regression)
    edges = find_neighbourhoods(task, design, course, long_range, _HEADS, second)
    chosen = [name for name, terms in design.terms.items() if terms]
    if given.parameters is not None:
        roles = dict(zip(design.terms, ROLES, strict=False))
        chosen = [name for name in design.terms if {name, roles.get(name)} & set(given.parameters)]
    shape = StreamShape(
        width=given.width or (64 if rich and full else 32),
        learn_weights=can_learn if given.learn_weights is None else given.learn_weights,
        # With no node intercept to take them, a node's own biases would pass for a graph effect.
        embed=can_learn and all(node_intercept() in design.terms[name] for name in chosen),
        sees_self=given.access == "self",
        outputs=tuple(name in chosen for name in design.terms),
        is_active=bool(chosen) and len(edges.source) > 0 and design.shared > 0,
        sees_neighbours=given.access != "own",
        separate=given.sharing == "separate" and len(chosen) > 1,
        as_shapes=given.injection == "shapes",
    )
    return edges, shape


def regression_notes(task: Task, design: Design) -> Iterator[str]:
    """Why a regression makes no use of neighbours, if it does not."""
    if task.is_regression and task.graph is None:
        yield "No graph was given, and horizon 0 derives none, so neighbours play no part."
    elif task.is_regression and not design.shared:
        yield (
            "At horizon 0 neighbours pass on only their covariates. None differs between nodes, so "
            "the graph plays no part. Name some with --node-covariates."
        )


def stream_notes(plan: Plan, shape: StreamShape) -> Iterator[str]:
    """Where the graph term is not what its name or the settings suggest."""
    if not shape.sees_neighbours:
        yield (
            "The stream saw only each node's own past. Its graph term holds nothing from other "
            "nodes, and shows what the stream's capacity alone is worth."
        )
    if len(shape.outputs) == 1 and "scale" in (plan.model.stream.parameters or ()):
        yield "The family has a single parameter, so there is no scale to give a graph term."
