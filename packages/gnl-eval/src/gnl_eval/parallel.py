"""Row-wise array work in cache-sized chunks, spread over the cores."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

T = TypeVar("T")

# Temporaries of this many doubles stay in cache, and each NumPy call is long enough
# that threads seldom wait for the interpreter lock.
CHUNK = 65_536
_MOST_THREADS = 8


def map_rows(function: Callable[[slice], np.ndarray], rows: int, width: int = 1) -> np.ndarray:
    """One float a row, from `function(slice of rows)`; `width` is the values it holds per row.

    Floating-point warnings are off inside: callers check results instead.
    """
    chunks = max(1, math.ceil(rows * width / CHUNK))
    step = max(1, math.ceil(rows / chunks))
    result = np.empty(rows)

    def fill(start: int) -> None:
        part = slice(start, start + step)
        with np.errstate(all="ignore"):
            result[part] = function(part)

    map_tasks([partial(fill, start) for start in range(0, rows, step)], rows * width)
    return result


def map_tasks(tasks: Sequence[Callable[[], T]], size: int) -> list[T]:
    """The tasks' results; on threads, unless their arrays' `size` is too small to pay for it."""
    threads = min(_cores(), _MOST_THREADS, len(tasks))
    if threads < 2 or size <= CHUNK:
        return [task() for task in tasks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda task: task(), tasks))


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
