"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

from gnl_adapters.errors import AdapterError
from gnl_data.extras import missing_extra

_CONNECT_SECONDS = 10


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """Send jobs to the scheduler at this address. Leaving withdraws those that are unfinished."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise AdapterError(missing_extra("--scheduler", "cluster")) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AdapterError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client:
        yield _Jobs(client.get_executor(pure=False))


class _Jobs(Executor):
    """Dask's executor, whose errors are those of a pool of processes, or our own."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, job: Any, /, *arguments: Any, **keywords: Any) -> Future:
        from distributed import KilledWorker

        outer: Future = Future()

        def relay(inner: Future) -> None:
            if inner.cancelled():
                lost = "The Dask scheduler was lost. Run the same command again to resume."
                outer.set_exception(AdapterError(lost))
            elif isinstance(error := inner.exception(), KilledWorker):
                outer.set_exception(BrokenExecutor())
            elif error:
                outer.set_exception(error)
            else:
                outer.set_result(inner.result())

        self._executor.submit(job, *arguments, **keywords).add_done_callback(relay)
        return outer
