"""CSV and its relatives."""

import csv
import gzip
import io
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.readers.cells import Table, tidy_name
from gnl_data.readers.layout import HEAD_ROWS, header_row, trim

# On a tie the earlier one wins: commas also occur inside numbers and names.
_SEPARATORS = "\t;|,"


def read_delimited(path: Path) -> Table:
    """Read UTF-8 text, perhaps gzipped, with every cell as text."""
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix.lower() == ".gz" else content
        if b"\0" in content[:4096]:
            raise UnicodeError
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return _parse(content, str(path))
    except UnicodeError:
        problem = "this is not UTF-8 text. Save it as 'CSV UTF-8', xlsx or Parquet"
    except (csv.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
        problem = f"the file is damaged ({error}). Export it again"
    raise DataError(f"{path}: {problem}.")


def _parse(content: bytes, source: str) -> Table:
    lines = list(islice(io.BytesIO(content), HEAD_ROWS))
    head = [line.decode("utf-8-sig") for line in lines]
    separator = max(_SEPARATORS, key=lambda each: _agreement(head, each))
    separator = separator if _agreement(head, separator) else " " if _spaced(head) else ","
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    parsed = [(row, reader.line_num) for row in reader]
    rows = [[] if separator.join(row).startswith("# ") else row for row, _ in parsed]
    at = header_row(rows)
    if at is None:
        raise DataError(f"{source}: the file is empty. Give a header and rows of data.")
    header, skipped = [tidy_name(name) for name in rows[at]], parsed[at][1]
    below = [row for row in rows[at + 1 :] if any(row)]
    if _has_row_names(below, len(header)):
        header.insert(0, "")
    # One spare column catches rows that are too long.
    names = separator.join(map(str, range(len(header) + 1))) + "\n"
    body = b"".join([names.encode(), memoryview(content)[sum(map(len, lines[:skipped])) :]])
    try:
        cells = pl.read_csv(
            body, separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        raise _bad_quote(source, content.decode(), separator) from None
    *columns, spare = cells.get_columns()
    numbered = np.arange(skipped + 1, skipped + 1 + len(cells))
    table = Table(source, header, columns, numbered, semicolons=separator == ";")
    trimmed = trim(table)
    kept = numbered if trimmed.lines is None else trimmed.lines
    overlong = spare.str.contains(r"\S").arg_true().to_numpy()
    for row in overlong[numbered[overlong] <= kept.max(initial=skipped + 1)][:1]:
        raise table.fault(
            f"the row has more cells than the header's {len(header)}. "
            f"Put quotes round a cell that holds {separator!r}, or mend the header.",
            row,
        )
    last = body[body.rfind(b"\n") + 1 :].decode()
    short = last.count(separator) + 1 < min(map(len, below[:-1]), default=0)
    if last and short and numbered[-1] in kept[-1:]:
        raise table.fault("the file ends in the middle of a row. Copy it again.", len(table) - 1)
    return trimmed


def _agreement(lines: list[str], separator: str) -> int:
    """How many lines this separator splits into the same number of cells, two at least."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(widths.values(), default=0)


def _spaced(lines: list[str]) -> bool:
    """Whether single spaces part every line alike, as in R's write.table and NetworkX's edges."""
    written = (line.rstrip() for line in lines if line.strip() and not line.startswith("# "))
    rows = list(csv.reader(written, delimiter=" "))
    if len(rows) < 2 or len(rows[0]) < 2 or not all(map(all, rows)):
        return False
    return {len(row) - len(rows[0]) for row in rows[1:]} in ({0}, {1})


def _has_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether each row starts with a cell that has no header, as R's write.table leaves them."""
    if not all(len(row) == width + 1 and row[0] for row in rows):
        return False
    return any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


def _bad_quote(source: str, text: str, separator: str) -> DataError:
    odd = (at for at, line in enumerate(text.split("\n"), 1) if line.count('"') % 2)
    place = "".join(f", line {at}" for at in islice(odd, 1))
    return DataError(
        f"{source}{place}: a quote is out of place. A quoted cell ends in a quote before the next "
        f"{separator!r}, and doubles the quotes inside it."
    )
