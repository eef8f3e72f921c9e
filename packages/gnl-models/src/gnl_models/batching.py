"""Which origins are read together: samples, pieces and shuffled batches. It needs no torch."""

from collections.abc import Iterator

import numpy as np

from gnl_data.task.subsample import spread_evenly
from gnl_data.task.task import Task

# Pieces of this size fit the processor's cache.
CHUNK_CELLS = 8_000


def sample_origins(origins: np.ndarray, nodes: int, cells: int) -> np.ndarray:
    """About `cells` cells' worth of origins, all of them if that is no more, or at least 32."""
    return spread_evenly(origins, max(cells // nodes, 32))


def scored_origins(task: Task, horizon: int, cells: int) -> np.ndarray:
    """A sample of the validation origins whose target row has a reading."""
    origins = task.with_readings(task.origins("validation", horizon), horizon)
    return sample_origins(origins, len(task.panel.nodes), cells)


def even_positions(length: int, most: int) -> np.ndarray:
    """At most so many positions in a sequence, evenly spaced from its first to its last."""
    return np.unique(np.linspace(0, length - 1, most).round().astype(int))


def chunks(origins: np.ndarray, nodes: int, cells: int | None = None) -> list[np.ndarray]:
    """Origins in pieces of about `cells`, or `CHUNK_CELLS`. None is dropped, and none padded."""
    size = max((cells or CHUNK_CELLS) // nodes, 1)
    return [origins[start : start + size] for start in range(0, len(origins), size)]


def shuffled(origins: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Batches without end, which work through the origins in one random order after another."""
    queue = origins[:0]
    while True:
        if len(queue) < size:
            queue = np.concatenate([queue, rng.permutation(origins)])
        batch, queue = np.split(queue, [size])
        yield batch
