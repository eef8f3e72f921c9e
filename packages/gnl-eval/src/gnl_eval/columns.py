"""The columns of a forecast table: their names, their types, and the way to name a row."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from gnl_eval.checks import clean_level
from gnl_eval.errors import CellError, EvalError
from gnl_eval.families import FAMILIES

KEYS = ("time", "node", "horizon")
PARAMETERS = tuple(dict.fromkeys(name for family in FAMILIES.values() for name in family.names))
QUANTILE = re.compile(r"q(0?\.\d+|\d(?:\.\d+)?e-\d+)")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?P<clock>[T ][\d:.]+(?P<zone>Z|[+-][\d:]+)?)?")


def quantile_column(level: float) -> str:
    """The name of a quantile's column, such as q0.05."""
    return f"q{np.format_float_positional(clean_level(level))}"


def quantile_columns(table: pl.DataFrame) -> dict[float, str]:
    """The table's quantile columns, by rising level."""
    found: dict[float, str] = {}
    for name in table.columns:
        if match := QUANTILE.fullmatch(name):
            level = clean_level(float(match[1]))
            if level in found:
                raise EvalError(f"{found[level]} and {name} are the same quantile. Keep one.")
            found[level] = name
    return dict(sorted(found.items()))


def need_columns(table: pl.DataFrame, names: list[str] | tuple[str, ...], purpose: str) -> None:
    """Refuse a table that lacks any of `names`."""
    if absent := [name for name in names if name not in table.columns]:
        raise EvalError(
            f"{purpose} needs the column {' and '.join(map(repr, absent))}. "
            f"The table has: {', '.join(table.columns[:20])}."
        )


def describe_cell(table: pl.DataFrame, row: int) -> str:
    """A row by its keys or, where it has none, by its number."""
    keys = [f"{name} {table[name][row]}" for name in KEYS if name in table.columns]
    return ", ".join(keys) or f"row {row + 1}"


@contextmanager
def naming_cells(table: pl.DataFrame) -> Iterator[None]:
    """Put the keys of the row in the message of a CellError."""
    try:
        yield
    except CellError as error:
        raise EvalError(f"At {describe_cell(table, error.row)}: {error.problem}") from None


def as_numbers(column: pl.Series) -> pl.Series:
    """Float64. Text that is no number is a CellError; blank text is null."""
    if column.dtype == pl.Float64:
        return column
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64)
    if column.dtype.is_nested():
        raise EvalError(f"The column {column.name} must hold one number a row.")
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        text = text.str.strip_chars()
        numbers = text.cast(pl.Float64, strict=False)
        bad = (numbers.is_null() & (text != "")).arg_true()
        if len(bad):
            raise CellError(
                bad[0],
                f"{column.name} is {text[bad[0]]!r}, which is no number. Write decimals with a "
                "point, and leave what is missing empty.",
            )
    return numbers


def as_matrix(column: pl.Series) -> pl.Series:
    """A column of equally long lists of numbers, as an Array of Float64."""
    lists = column.cast(pl.List(pl.Float64))
    lengths = lists.list.len().fill_null(0)
    size = lengths[0] if len(lengths) else 1
    if len(bad := ((lengths != size) | (lengths == 0)).arg_true()):
        raise CellError(
            bad[0],
            f"{column.name} has {lengths[bad[0]]} values. Every forecast needs at least one, "
            f"and as many as the first, which has {size}.",
        )
    return lists.list.to_array(size)


def _as_whole(column: pl.Series) -> pl.Series:
    """Int64 where that loses nothing."""
    numbers = column.cast(pl.Float64, strict=False)
    whole = numbers.cast(pl.Int64, strict=False)
    exact = whole.null_count() == column.null_count() and (whole == numbers).all()
    return whole if exact else column


def _as_time(column: pl.Series) -> pl.Series:
    """Integers, ISO dates or ISO timestamps. Other spellings stay text: none is guessed at."""
    match = _ISO_TIME.fullmatch(next(iter(column.drop_nulls().head(1)), ""))
    if match is None:
        return _as_whole(column)
    # Parsing is slow, and each time is written once for every node.
    texts = column.unique(maintain_order=True)
    try:
        if match["clock"]:
            times = texts.str.to_datetime(time_zone="UTC" if match["zone"] else None)
        else:
            times = texts.str.to_date("%Y-%m-%d")
    except pl.exceptions.PolarsError:
        return column
    return column.replace_strict(texts, times)


def _local_hours(texts: pl.Series, times: pl.Series) -> list[pl.Series]:
    """The hours as written, as `time_of_day`, if turning the times into UTC changed them."""
    if not getattr(times.dtype, "time_zone", None):
        return []
    hours = texts.str.slice(len("2024-03-01T"), 2).cast(pl.Int64, strict=False)
    return [] if (hours == times.dt.hour()).all() else [hours.alias("time_of_day")]


def typed_keys(table: pl.DataFrame) -> pl.DataFrame:
    """Node ids as text; times and horizons as what their text stands for."""
    typed = []
    for name, dtype in table.schema.items():
        if name in ("time", "origin") and dtype == pl.String and table.height:
            typed.append(times := _as_time(table[name]))
            if name == "time" and "time_of_day" not in table.columns:
                typed.extend(_local_hours(table[name], times))
        elif name in ("horizon", "time_of_day") and not dtype.is_integer():
            typed.append(_as_whole(table[name]))
        elif name == "node" and dtype.is_numeric():
            typed.append(_as_whole(table[name]).cast(pl.String))
    return table.with_columns(typed) if typed else table


def with_derived(table: pl.DataFrame, names: list[str], purpose: str) -> pl.DataFrame:
    """The table with those columns, of which `time_of_day` may come from the timestamps."""
    if "time_of_day" in names and "time_of_day" not in table.columns:
        if not isinstance(table.schema.get("time"), pl.Datetime):
            raise EvalError("time_of_day needs a time column of timestamps, as 2024-03-01 17:30.")
        table = table.with_columns(time_of_day=pl.col("time").dt.hour().cast(pl.Int64))
    need_columns(table, names, purpose)
    return table


def comparable(first: pl.Series, second: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Two key columns in one type, so that equal keys match."""
    if first.dtype == second.dtype:
        return first, second
    if first.dtype.is_temporal() and second.dtype.is_temporal():
        zones = [getattr(column.dtype, "time_zone", None) for column in (first, second)]
        if any(zones) and not all(zones):
            raise EvalError(
                f"One table's {first.name} has a time zone and the other's has none. "
                "Give both a zone, or neither."
            )
        common: pl.DataType = pl.Datetime("us", "UTC" if zones[0] else None)
    elif first.dtype.is_temporal() or second.dtype.is_temporal():
        raise EvalError(
            f"One table's {first.name} holds dates, but the other's is written as "
            f"{_odd_time(second if first.dtype.is_temporal() else first)!r}. Write every time as "
            "2024-03-01 or 2024-03-01 17:30."
        )
    elif first.dtype.is_integer() and second.dtype.is_integer():
        common = pl.Int64()
    else:
        common = pl.String()
    return first.cast(common), second.cast(common)


def _odd_time(column: pl.Series) -> str:
    """The first of these times that is not written in ISO's way."""
    texts = column.drop_nulls().unique(maintain_order=True).cast(pl.String)
    return next((text for text in texts if not _ISO_TIME.fullmatch(text)), next(iter(texts), ""))
