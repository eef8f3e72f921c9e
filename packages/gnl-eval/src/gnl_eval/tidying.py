"""What saving by hand does to a table: row numbers, blank rows, padding and repeated rows."""

import re
import unicodedata

import polars as pl

from gnl_eval.columns import PARAMETERS, describe_cell, quantile_columns
from gnl_eval.errors import EvalError
from gnl_eval.files import unmarked
from gnl_eval.layouts import WIDE_SAMPLE, find_column, standard_names

_INDEX = re.compile(r"|Unnamed: 0(\.\d)?|__index_level_0__")
_WORDS = ("family", "output_type")
_LABELS = ("time", "date", "origin", "node", "horizon", "target")


def tidy_table(table: pl.DataFrame) -> pl.DataFrame:
    """The table under gnl's names, without row numbers, blank rows or spaces round its keys."""
    if table.width > 1 and all(cells.has_nulls() for cells in table.get_columns()[1:]):
        empty = pl.all_horizontal(pl.nth(range(1, table.width)).is_null())
        opening = pl.first().cast(pl.String, strict=False).str.contains(r"\S").fill_null(False)
        table = table.filter(~empty | opening)
    numbered = [n for n in table.columns if _INDEX.fullmatch(n) and table[n].is_unique().all()]
    table = table.drop(numbered)
    for name in (*_LABELS, *_WORDS):
        if table.schema.get(column := find_column(table, name)) == pl.String:
            table = table.with_columns(_respelled(table[column], lower=name in _WORDS))
    return standard_names(table)


def once_each(table: pl.DataFrame) -> pl.DataFrame:
    """Drop exact repeats of a forecast of one time and node, and refuse those that disagree."""
    if "time" not in table.columns or "node" not in table.columns:
        return table
    if table["node"].count() and table["node"].has_nulls():
        place = describe_cell(table, table["node"].is_null().arg_true()[0])
        raise EvalError(
            f"At {place}: the node is empty. Name it, or remove a row of totals or notes."
        )
    values = {"y", "mean", "median", "value", "samples", "family", *PARAMETERS}
    values |= {*quantile_columns(table).values(), *filter(WIDE_SAMPLE.fullmatch, table.columns)}
    cell = [name for name in table.columns if name not in values]
    if table.select(cell).hash_rows().n_unique() == table.height:
        return table
    table = table.unique(maintain_order=True)
    for row in table.select(cell).is_duplicated().arg_true()[:1]:
        raise EvalError(
            f"At {describe_cell(table, row)}: two rows disagree. Keep one, or add the column that "
            "tells them apart, such as horizon or model."
        )
    return table


def _respelled(cells: pl.Series, lower: bool) -> pl.Series:
    changed = {}
    for written in cells.drop_nulls().unique():
        text = unicodedata.normalize("NFC", unmarked(written.strip()))
        if (tidy := (text.lower() if lower else text) or None) != written:
            changed[written] = tidy
    return cells.replace(changed) if changed else cells
