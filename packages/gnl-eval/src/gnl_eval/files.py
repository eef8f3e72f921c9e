"""Reading tables, and writing files so that a reader sees the old one or the whole new one."""

from __future__ import annotations

import io
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gnl_eval.errors import EvalError

if TYPE_CHECKING:
    import polars as pl

_FORMULA = re.compile(r"(?!-[\d.]+$)[=+\-@\t\r]")  # A negative number is harmless.
_IDS = ("node", "location")  # Here NA is Namibia.


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, which replaces it if the block ends without error."""
    path = Path(path)
    if path.is_dir():
        raise EvalError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A full disk names no file.
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: str | Path, value: Any) -> None:
    """Write strict JSON atomically. A NaN or an infinity in `value` is a ValueError."""
    text = json.dumps(value, indent=2, allow_nan=False, ensure_ascii=False)
    with atomic_path(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def is_parquet(path: str | Path) -> bool:
    """Whether the suffix says Parquet rather than CSV. Any other suffix is an error."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".parquet", ".pq", ".csv"):
        raise EvalError(f"{path}: a table's name must end in .parquet or .csv.")
    return suffix != ".csv"


def write_table(path: str | Path, table: pl.DataFrame) -> None:
    """Write Parquet or CSV, by suffix, atomically."""
    content = parquet_bytes(table) if is_parquet(path) else spreadsheet_csv(table).encode()
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def parquet_bytes(table: pl.DataFrame) -> memoryview:
    """A table in memory, so that a full disk is an OSError and not one of polars' own."""
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression="zstd", compression_level=1)
    return buffer.getbuffer()


def spreadsheet_csv(table: pl.DataFrame) -> str:
    """CSV in which an apostrophe marks the text that a spreadsheet would run as a formula."""
    import polars as pl

    for cells in table.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)):
        if risky := {t: f"'{t}" for t in cells.drop_nulls().unique() if _FORMULA.match(t)}:
            table = table.with_columns(cells.replace(risky))
    return table.rename(lambda name: f"'{name}" if _FORMULA.match(name) else name).write_csv()


def unmarked(text: str) -> str:
    """Undo the mark of `spreadsheet_csv`."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text[1:]) else text


def read_table(path: str | Path) -> pl.DataFrame:
    """Read Parquet, or comma-separated UTF-8 with one header row, as programs write them."""
    import polars as pl

    path = Path(path).expanduser()
    if not path.is_file():
        raise EvalError(f"{path}: no such file.")
    try:
        if is_parquet(path):
            return pl.read_parquet(path, glob=False)
        # All as text, so that the id 03401 keeps its zero. Forecast converts what it needs.
        header = _header(path)
        missing = {name: "NA" for name in header if name.strip().lower() not in _IDS}
        return pl.read_csv(path, infer_schema=False, null_values=missing, glob=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0][:120]
        if "more fields" in reason:
            reason = "a row has more cells than the first line, which must be the header"
        raise _unreadable(path, reason) from error


def _header(path: Path) -> list[str]:
    """A CSV's column names, unless its first line shows that it was saved in another way."""
    import polars as pl

    with path.open("rb") as file:
        line = file.readline(1 << 16).rstrip()
    if b"\0" in line:
        raise _unreadable(path, "it is not UTF-8 text")
    if b"\r" in line:
        raise _unreadable(path, "its lines end in a bare carriage return")
    if max(map(line.count, b";\t|")) > line.count(b","):
        raise _unreadable(path, "its columns are separated by semicolons, tabs or bars")
    return pl.scan_csv(path, infer_schema=False, glob=False).collect_schema().names()


def _unreadable(path: Path, reason: str) -> EvalError:
    return EvalError(
        f"{path} can't be read: {reason}. Save it as Parquet, or as comma-separated UTF-8 with "
        "one header row and a point in decimals."
    )
