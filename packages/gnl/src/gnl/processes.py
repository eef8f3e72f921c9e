"""Local worker processes. This module loads before a worker's numerical libraries do."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

# Each process holds the data and torch; more than this rarely fits a laptop's memory.
_MOST_JOBS = 4
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


@contextmanager
def processes(jobs: int | None) -> Iterator[Executor]:
    """Worker processes that share the cores out, and that do not outlive this one."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    jobs = jobs or min(cores, _MOST_JOBS)
    before, context = set(multiprocessing.active_children()), multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (max(cores // jobs, 1),))
    try:
        yield pool
    finally:
        for worker in set(multiprocessing.active_children()) - before:
            worker.terminate()
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        threads = max(min(threads, int(given)), 1)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    import torch

    torch.set_num_threads(threads)  # A user's script may have loaded it already.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
