"""Row-wise array work in cache-sized chunks, spread over the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

# A dozen temporaries of this many doubles stay in cache, and each NumPy call is long enough
# that threads seldom wait for the interpreter lock.
CHUNK = 32_768
_MOST_THREADS = 8


def map_rows(function: Callable[[slice], np.ndarray], rows: int, width: int = 1) -> np.ndarray:
    """One float a row, from `function(slice of rows)`; `width` is the values it holds per row.

    Floating-point warnings are off inside: callers check results instead.
    """
    step = max(1, CHUNK // width)
    result = np.empty(rows)

    def fill(start: int) -> None:
        part = slice(start, start + step)
        with np.errstate(all="ignore"):
            result[part] = function(part)

    starts = range(0, rows, step)
    threads = min(_cores(), _MOST_THREADS, len(starts))
    if threads < 2:
        for start in starts:
            fill(start)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, starts))
    return result


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
