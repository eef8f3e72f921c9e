"""CSV and its relatives."""

import csv
import gzip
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
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            head, rest = list(islice(file, HEAD_ROWS)), file.read()
        if "\0" in "".join(head):
            raise UnicodeError
        separator = max(_SEPARATORS, key=lambda each: _agreement(head, each))
        if not _agreement(head, separator):
            separator = ","
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        parsed = [(row, reader.line_num) for row in reader]
    except UnicodeError:
        raise DataError(
            f"{path}: this is not UTF-8 text. Save it as 'CSV UTF-8', xlsx or Parquet."
        ) from None
    except (csv.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path}: the file is damaged ({error}). Export it again.") from None
    rows = [[] if row and row[0].startswith("# ") else row for row, _ in parsed]
    at = header_row(rows)
    if at is None:
        raise DataError(f"{path}: the file is empty. Give a header and rows of data.")
    header, skipped = [tidy_name(name) for name in rows[at]], parsed[at][1]
    below = [row for row in rows[at + 1 :] if any(row)]
    if below and all(len(row) == len(header) + 1 for row in below) and _is_numbered(below):
        header.insert(0, "")  # R's write.table gives row names no header.
    # One spare column catches rows that are too long.
    names = separator.join(map(str, range(len(header) + 1)))
    body = "".join([names, "\n", *head[skipped:], rest])
    try:
        cells = pl.read_csv(
            body.encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        raise _bad_quote(path, body, separator, skipped) from None
    *columns, spare = cells.get_columns()
    table = Table(str(path), header, columns, np.arange(len(cells)) + skipped + 1, separator == ";")
    for row in spare.str.contains(r"\S").arg_true()[:1]:
        raise table.fault(
            f"the row has more cells than the header's {len(header)}. "
            f"Put quotes round a cell that holds {separator!r}, or mend the header.",
            row,
        )
    table = trim(table)
    last = body[body.rfind("\n") + 1 :]
    if len(table) and table.lines is not None and table.lines[-1] == len(cells) + skipped:
        widths = {len(row) for row in below[:-1]}
        if last and widths and last.count(separator) + 1 < min(widths):
            raise table.fault(
                "the file ends in the middle of a row. Copy it again.", len(table) - 1
            )
    return table


def _agreement(lines: list[str], separator: str) -> int:
    """How many lines this separator splits into the same number of cells, two at least."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(widths.values(), default=0)


def _is_numbered(rows: list[list[str]]) -> bool:
    """Whether the spare cell of each row is its first, and not one after a trailing separator."""
    return (
        all(row[0] for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _bad_quote(path: Path, body: str, separator: str, skipped: int) -> DataError:
    odd = (at for at, line in enumerate(body.split("\n")) if line.count('"') % 2)
    place = "".join(f", line {at + skipped}" for at in islice(odd, 1))
    return DataError(
        f"{path}{place}: a quote is out of place. A quoted cell ends in a quote before the next "
        f"{separator!r}, and doubles the quotes inside it."
    )
