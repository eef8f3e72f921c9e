"""Putting a set of files in a folder, whole or not at all, beside whatever else is there.

Files are first written to a staging folder. If the target is new, that folder is renamed to it.
If it exists (it may be the working directory, a mount, or hold a user's notes), the staging folder
is renamed to `.gnl-ready` inside it, and that rename is the commit: whoever next opens the
folder completes the moves, should this process die among them.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gnl_eval.errors import EvalError
from gnl_eval.runs.manifest import LOCK, MANIFEST, files_under, find_manifest, owned_files

_STAGING = ".gnl-staging"
_READY = ".gnl-ready"
# Among the staged files, this one says that the folder's other files stay.
_KEEP = ".gnl-keep"


@contextmanager
def locked(folder: Path, shown: Path | None = None) -> Iterator[None]:
    """Keep other writers out of an existing folder. The lock dies with its process."""
    # One lock object per path and thread, so that a holder may take it again.
    lock = FileLock(folder.resolve() / LOCK, timeout=0.2, is_singleton=True)
    try:
        lock.acquire()
    except (Timeout, FileNotFoundError):  # The holder may remove the folder as it finishes.
        raise EvalError(
            f"Another gnl command is writing to {shown or folder}. "
            "Wait for it, or choose another --output."
        ) from None
    try:
        yield
    finally:
        lock.release()


def open_manifest(folder: Path) -> dict[str, Any] | None:
    """A folder's manifest, after completing a commit that was cut short."""
    if (folder / _READY).is_dir():
        with locked(folder):
            _move_in(folder)
    return find_manifest(folder)


def check_target(
    folder: Path, kind: str, names: Iterable[str], force: bool, spare: Iterable[str] = ()
) -> None:
    """Refuse a folder where writing `names` would cost anything but what `force` gives up.

    Files named in `spare` may be replaced although no manifest lists them.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise EvalError(f"{nearest} is a file, not a folder. Choose another --output.")
    if not os.access(nearest, os.W_OK):
        raise EvalError(f"You may not write to {nearest}. Choose another --output.")
    manifest = open_manifest(folder)
    if manifest and manifest["gnl"] != kind:
        raise EvalError(
            f"{folder} holds a {manifest['gnl']}, not a {kind}. Choose another --output."
        )
    if manifest and not force:
        raise EvalError(
            f"{folder} already holds a {kind}. Choose another --output, or replace it with --force."
        )
    ours = {*owned_files(folder), *spare}
    for name in (*names, MANIFEST):
        parents = [folder / parent for parent in Path(name).parents]
        in_the_way = [path for path in parents if path.is_file()]
        if name not in ours and (folder / name).exists():
            in_the_way.append(folder / name)
        if in_the_way:
            raise EvalError(
                f"{in_the_way[0]} is in the way, and is no part of a gnl {kind}, so it is never "
                "overwritten. Move it, or choose another --output."
            )


@contextmanager
def publishing(folder: Path, kind: str, force: bool, spare: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder to fill and `describe`; on success its files become `folder`'s."""
    check_target(folder, kind, (), force)
    is_new = not folder.exists()
    work = folder.with_name(f".{folder.name}.partial") if is_new else folder
    work.mkdir(parents=True, exist_ok=True)
    staging = work / _STAGING
    with locked(work, shown=folder):
        try:
            shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
            staging.mkdir()
            yield staging
            check_target(folder, kind, files_under(staging), force, spare)
            if is_new and not folder.exists():
                staging.rename(folder)
            else:
                _commit(staging, folder)
        except OSError as error:
            error.filename = error.filename or str(folder)  # A full disk names no file.
            raise
        finally:
            shutil.rmtree(work if is_new else staging, ignore_errors=True)


@contextmanager
def amending(folder: Path) -> Iterator[Path]:
    """Like `publishing`, but the new files replace only their namesakes, and the rest stay."""
    staging = folder / _STAGING
    with locked(folder):
        try:
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            yield staging
            (staging / _KEEP).touch()
            _commit(staging, folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _commit(staging: Path, folder: Path) -> None:
    with locked(folder):
        staging.rename(folder / _READY)
        try:
            _move_in(folder)
        except KeyboardInterrupt:
            _move_in(folder)  # a few renames: better finished than left for the next command
            raise


def _move_in(folder: Path) -> None:
    """Swap the committed files in. It can be cut off at any point, and run again."""
    ready = folder / _READY
    if (ready / MANIFEST).exists():
        # The old manifest goes last and the new one comes last, so one never lists a mixture.
        for name in () if (ready / _KEEP).exists() else owned_files(folder):
            _remove(folder, name)
        for name in sorted(set(files_under(ready)) - {_KEEP}, key=lambda name: name == MANIFEST):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (ready / name).replace(folder / name)
    shutil.rmtree(ready, ignore_errors=True)


def _remove(folder: Path, name: str) -> None:
    path = folder / name
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        return  # reached through a link to somewhere else
    path.unlink(missing_ok=True)
    with suppress(OSError):  # a folder that still holds something stays
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
