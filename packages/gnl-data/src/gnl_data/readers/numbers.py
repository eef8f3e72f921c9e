"""Numbers as people spell them."""

from typing import Literal

import polars as pl

from gnl_data.errors import CellError
from gnl_data.times import AmbiguousError

Decimal = Literal[".", ","]

MISSING = [
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "\\n",
    "-",
    "--",
    ".",
    "\u2014",
]
_TRUTH = {"true": "1", "false": "0"}


def _pattern(point: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)"
    number = rf"^[+-]?(({whole}([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?|inf(inity)?)$"
    return number.replace(r"\d", "[0-9]")


_WITH_POINT, _WITH_COMMA = _pattern(".", ","), _pattern(",", ".")


def _tidy(cells: pl.Series) -> pl.Series:
    """Lower case, plain signs and spaces, and null for every word that means missing."""
    text = cells.str.strip_chars().str.strip_chars('"').str.to_lowercase()
    text = text.str.replace_many({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})
    return text.replace({**dict.fromkeys(MISSING), **_TRUTH})


def numeric_share(cells: pl.Series) -> float:
    """The share of a text column's distinct, filled cells that are numbers; 1 if it is empty."""
    text = _tidy(cells.unique()).drop_nulls()
    numeric = text.str.contains(_WITH_POINT) | text.str.contains(_WITH_COMMA)
    return int(numeric.sum()) / len(text) if len(text) else 1.0


def blank_missing(cells: pl.Series) -> pl.Series:
    """Text with null for every word that means missing. `none` may be a category, and stays."""
    words = [word for word in MISSING if word != "none"]
    return cells.set(cells.str.to_lowercase().is_in(words).fill_null(False), None)


def parse_numbers(
    cells: pl.Series, decimal: Decimal | None, semicolons: bool
) -> tuple[pl.Series, Decimal | None]:
    """Read text as Float64, and say which decimal mark the cells prove, if any.

    One mark holds for all cells. Where no cell tells which it is, `decimal` does.
    """
    numbers = cells.cast(pl.Float64, strict=False)
    # In a file with semicolons 1.234 may mean 1234, so a clean cast proves nothing there.
    plain = not semicolons and decimal != ","
    if plain and numbers.null_count() > cells.null_count():
        plain = _tidy(cells.filter(numbers.is_null()).unique()).is_null().all()
    if plain:
        return numbers, None
    distinct = cells.drop_nulls().unique()
    text = _tidy(distinct)
    point, comma = (text.str.contains(each).fill_null(True) for each in (_WITH_POINT, _WITH_COMMA))

    def refuse(among: pl.Series, problem: str, flags: str = "") -> None:
        if among.any():
            at = cells.is_in(distinct.filter(among).implode()).arg_true()[0]
            message = f"{cells[at][:60]!r} {problem}"
            raise AmbiguousError(at, message, flags) if flags else CellError(at, message)

    refuse(
        ~point & ~comma, "is not a number. Correct it, or leave the cell empty if it is missing."
    )
    proved: Decimal | None = None
    if not (point & comma).all():
        proved = "." if point.sum() >= comma.sum() else ","
        refuse(
            ~(point if proved == "." else comma),
            f"does not use {proved!r} for decimals, as other cells do. Use one mark throughout.",
        )
    elif decimal is None:
        refuse(
            text.str.contains("[.,]" if semicolons else ",").fill_null(False),
            "is ambiguous: decimals or thousands? Remove the thousands separators, or show "
            "another number of decimals than three.",
            "which the decimal mark is, with --decimal",
        )
    if (proved or decimal) == ",":
        text = text.str.replace_all("[. ']", "").str.replace(",", ".", literal=True)
    parsed = text.str.replace_all("[, ']", "").cast(pl.Float64)
    return cells.replace_strict(distinct, parsed, default=None, return_dtype=pl.Float64), proved
