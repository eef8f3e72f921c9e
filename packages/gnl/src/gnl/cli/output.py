"""Results go to standard output; progress and notes go to standard error."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import typer

from gnl_eval.printing import printable


def say(text: object) -> None:
    """Print a result."""
    typer.echo(printable(str(text)))


def note(notes: Iterable[str]) -> None:
    """Print what the user should know, but did not ask for."""
    for text in notes:
        typer.echo(printable(text), err=True)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A callback that draws a bar for each stage or, without a terminal, names each stage once."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskID,
        TaskProgressColumn,
        TextColumn,
        TimeElapsedColumn,
    )

    console, lock = Console(stderr=True), threading.Lock()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(
        *columns, console=console, refresh_per_second=4, disable=not console.is_terminal
    )
    stages: dict[str, TaskID] = {}

    def update(stage: str, done: int, total: int) -> None:
        with lock:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
                if bars.disable:
                    note([f"{stage} ..."])
            bars.update(stages[stage], completed=done, total=total or None)

    if bars.disable:
        yield update
    else:
        with bars:
            yield update
