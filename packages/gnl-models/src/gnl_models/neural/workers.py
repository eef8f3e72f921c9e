"""Devices and threads.

These networks' operations are too small to share out well among cores. Whole jobs, a member or a
chunk of origins, go to a thread each instead, since torch lets go of the interpreter as it works.
"""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from gnl_data.config.model import DEVICES
from gnl_models.batching import CHUNK_CELLS
from gnl_models.errors import ModelError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Smaller jobs are mostly interpreter time, and smaller operations are slowed by a second thread.
_CELLS_A_JOB, _CELLS_A_THREAD = 2_000, 3_000


def choose_device(name: str) -> torch.device:
    """`auto` takes a CUDA device where there is one."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(DEVICES, name):
        raise ModelError(
            f"There is no device {name!r}. Give auto, cpu, cuda or one such as cuda:1."
        )
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f"torch {torch.__version__} finds no device {name!r}. Use --device cpu.")
    return device


def run_jobs(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    cells: int = CHUNK_CELLS,
    stop: threading.Event | None = None,
) -> list[Result]:
    """Map `job`, which works on `cells` cells at a time, over `items` on the cores torch may use.

    An error or Ctrl-C sets `stop`.
    """
    threads = torch.get_num_threads()
    workers = max(min(len(items), threads), 1) if cells >= _CELLS_A_JOB else 1

    def start() -> None:
        torch.get_num_threads()  # Makes torch set this thread up now, and not over our choice.
        torch.set_num_threads(max(min(threads // workers, cells // _CELLS_A_THREAD), 1))
        # Weights that decay to nothing would otherwise slow every product that they enter.
        torch.set_flush_denormal(True)

    pool = ThreadPoolExecutor(workers, initializer=start)
    try:
        return list(pool.map(job, items))
    finally:
        if stop is not None:
            stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
