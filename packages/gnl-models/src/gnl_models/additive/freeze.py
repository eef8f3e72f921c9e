"""Turn trained members into identified tables, with constants from the training cells."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gnl_data.task.task import Task
from gnl_models.additive.graph_shapes import ShapeStream
from gnl_models.additive.identify import Identified, Usage, graph_spread, identify
from gnl_models.additive.network import AdditiveNetwork
from gnl_models.additive.settle import Measure, Settled, settle
from gnl_models.batching import chunks, sample_origins
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.design import Course, Design
from gnl_models.neural.workers import run_jobs

# Up to this many cells the constants are exact. Beyond it they come from evenly spread times.
_CELLS, _CELLS_A_HORIZON = 600_000, 150_000


@dataclass(frozen=True)
class Frozen:
    """One horizon: the members' mean terms, and the least and greatest among them.

    `share` is the training cells' share of each table row, and `gates` are in raw units.
    `graph_shapes` has an entry for each member, if the graph term is a sum of shapes.
    """

    terms: Identified
    lower: Identified | None
    upper: Identified | None
    share: np.ndarray
    gates: np.ndarray
    graph_shapes: list[Settled]


def freeze(
    networks: Sequence[AdditiveNetwork],
    task: Task,
    design: Design,
    course: Course,
    encoder: Encoder,
    position: int,
) -> Frozen:
    """Identify the terms at the horizon in this position."""
    layout, streams = networks[0].layout, (network.stream for network in networks)
    total = partial(_over_training, task, design, course, encoder, position)
    settled = [settle(s, layout, total, position) for s in streams if isinstance(s, ShapeStream)]
    usage = Usage(*total(partial(_usage, networks)))
    with torch.no_grad():
        tables = [network.tables(position)[0] for network in networks]
    nodes, none = design.nodes, torch.zeros(design.nodes, *layout.slopes.shape)
    shapes = np.stack([t.shapes.cpu().numpy() for t in tables])
    slopes = np.stack([(none if t.slopes is None else t.slopes).cpu().numpy() for t in tables])
    levels = np.stack([t.levels[:, 0].expand(nodes, -1).cpu().numpy() for t in tables])
    if settled:
        shapes = shapes + np.stack([member.shapes for member in settled])
        levels = levels + np.stack([member.levels for member in settled])
    members = identify(design, layout, usage, shapes, slopes, levels)
    mean, lower, upper = (
        Identified(*(reduce(array, axis=0).astype(np.float32) for array in astuple(members)))
        for reduce in (np.mean, np.min, np.max)
    )
    low, high = (lower, upper) if len(networks) > 1 else (None, None)
    gates = graph_spread(usage, members.graph_centres.mean(axis=0))
    return Frozen(mean, low, high, usage.rows / usage.cells.sum(), gates, settled)


def _over_training(
    task: Task, design: Design, course: Course, encoder: Encoder, position: int, measure: Measure
) -> list[np.ndarray]:
    horizon = design.horizons[position]

    @torch.inference_mode()
    def job(origins: np.ndarray) -> list[np.ndarray]:
        batch = encoder(design.features.compute(course.real, origins, horizon), position)
        seen = ~np.isnan(task.targets[origins + horizon].T[..., None])
        sums = measure(batch, torch.from_numpy(seen).to(encoder.device))
        return [each.cpu().numpy() for each in sums]

    cells = max(_CELLS // len(design.horizons), _CELLS_A_HORIZON)
    origins = sample_origins(course.origins[horizon], design.nodes, cells)
    parts = run_jobs(job, chunks(origins, design.nodes))
    return [np.sum(each, axis=0) for each in zip(*parts, strict=True)]


def _usage(networks: Sequence[AdditiveNetwork], batch: Batch, mask: Tensor) -> list[Tensor]:
    """One batch's part of a `Usage`."""
    layout = networks[0].layout
    rows, weights = layout.locate(batch)
    weights = (weights * mask.reshape(-1, 1)).double()
    nothing = batch.scaled.new_zeros(*mask.shape[:2], networks[0].outputs)
    streams = [nothing if n.stream is None else n.stream(batch) for n in networks]
    graph = (torch.stack(streams) * mask).double()
    return [
        weights.new_zeros(layout.size).scatter_add_(0, rows.view(-1).long(), weights.view(-1)),
        mask.sum(dim=(1, 2)),
        (batch.scaled * mask).sum(dim=1).double(),
        graph.sum(dim=2),
        graph.mean(dim=0).square().sum(dim=1),
    ]
