"""Spreadsheets."""

import logging
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from gnl_data.errors import DataError
from gnl_data.readers.cells import Table, tidy_name
from gnl_data.readers.layout import HEAD_ROWS, header_row, trim

# Without a handler, its remarks on empty columns would reach the terminal.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(path: Path) -> Table:
    """Read the first visible sheet that holds a table, or else a single column."""
    try:
        book = fastexcel.read_excel(path)
        tables = (_read_sheet(book, name, path) for name in book.sheet_names)
        narrow = None
        for table in tables:
            if table is not None and len(table.header) > 1:
                return table
            narrow = table if narrow is None else narrow
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"{path}: not a readable workbook ({reason}). Save it again.") from None
    if narrow is None:
        raise DataError(f"{path}: the workbook is empty. Give a header and rows of data.")
    return narrow


def _read_sheet(book: fastexcel.ExcelReader, name: str, path: Path) -> Table | None:
    head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
    rows = [[cell or "" for cell in row] for row in pl.DataFrame(head).rows()]
    at = header_row(rows)
    if at is None or head.visible != "visible":
        return None
    # Read again with the cells' own types: as text, numbers would lose digits.
    sheet = book.load_sheet(name, header_row=None, skip_rows=at + 1, schema_sample_rows=None)
    columns = pl.DataFrame(sheet).get_columns()
    if any(cells.dtype == pl.String for cells in columns):
        # The typed pass takes the id NA for a missing value.
        text = book.load_sheet(name, header_row=None, skip_rows=at + 1, dtypes="string")
        pairs = zip(columns, pl.DataFrame(text), strict=True)
        columns = [spelled if typed.dtype == pl.String else typed for typed, spelled in pairs]
    header = [tidy_name(cell) for cell in rows[at]]
    return trim(Table(str(path), header, columns, np.arange(len(columns[0])) + at + 2))
