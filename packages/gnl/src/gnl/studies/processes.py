"""Local worker processes. This module loads before a worker's numerical libraries do.

Each worker has a pipe of its own, which closes when it ends. Those of `ProcessPoolExecutor` share
one, so it waits for ever if a worker is stopped halfway through handing back a large run.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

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
    """Worker processes that share the cores out, and that do not outlive this one.

    If one dies, its job raises `BrokenExecutor`, and so does every job that has not begun.
    """
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    jobs = jobs or min(cores, _MOST_JOBS)
    with closing(_Pool(jobs, max(cores // jobs, 1))) as pool:
        yield pool


class _Pool(Executor):
    """A thread for each worker, which starts it, sends it a job and waits for the answer."""

    def __init__(self, jobs: int, cores_each: int) -> None:
        self._callers, self._cores_each = ThreadPoolExecutor(jobs), cores_each
        self._workers: dict[int, tuple[BaseProcess, Connection]] = {}
        self._lock, self._is_over = threading.Lock(), False

    def submit(self, job: Any, /, *arguments: Any, **keywords: Any) -> Future:
        return self._callers.submit(self._call, partial(job, *arguments, **keywords))

    def close(self) -> None:
        """End the workers, whatever they are doing."""
        with self._lock:
            self._is_over = True
        for worker, _ in self._workers.values():
            worker.kill()
        self._callers.shutdown(cancel_futures=True)
        for worker, pipe in self._workers.values():
            worker.join()
            pipe.close()

    def _call(self, job: Callable[[], Any]) -> Any:
        try:
            pipe = self._own_pipe()
            pipe.send(job)
            result, error = pipe.recv()
        except (EOFError, OSError):
            self._is_over = True
            raise BrokenExecutor from None
        if error:
            raise error
        return result

    def _own_pipe(self) -> Connection:
        with self._lock:
            if self._is_over:
                raise BrokenExecutor
            if (caller := threading.get_ident()) not in self._workers:
                context = multiprocessing.get_context("spawn")
                ours, theirs = context.Pipe()
                with theirs:
                    worker = context.Process(target=_serve, args=(theirs, self._cores_each))
                    worker.start()
                self._workers[caller] = worker, ours
            return self._workers[caller][1]


def _serve(pipe: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    threading.Thread(target=_follow_parent, daemon=True).start()
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        threads = max(min(threads, int(given)), 1)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(threads)))
    import torch

    torch.set_num_threads(threads)  # A user's script may have loaded it already.
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(_answer(pipe.recv()))


def _answer(job: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        return job(), None
    except Exception as error:
        return None, error


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
