"""A table before its columns have a meaning: a header, cells, and where each came from."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl

from gnl_data.errors import CellError, DataError, listing, suggestion
from gnl_data.readers.numbers import Decimal, parse_numbers
from gnl_data.times import SERIAL_PROBLEM, SERIALS, AmbiguousError, Times, is_date, parse_times

TIME_NAMES = (
    "time",
    "timestamp",
    "datetime",
    "date",
    "ds",
    "t",
    "monthyear",
    "yearmonth",
    "yearweek",
)
CALENDAR_NAMES = ("week", "isoweek", "month", "day", "year", "quarter", "hour", "weekday", "period")
NODE_NAMES = ("node", "nodeid", "sensor", "sensorid", "station", "stationid", "location",
              "locationid", "uniqueid", "region", "district", "county", "zone", "id")  # fmt: skip
EDGE_NAMES = (("source", "target"), ("from", "to"), ("origin", "destination"), ("src", "dst"))
ID_NAMES = {*NODE_NAMES, *(name for pair in EDGE_NAMES for name in pair)}

# What pandas, R and their readers call a column of row numbers.
_INDEX_NAME = re.compile(r"|unnamed0(\.\d)?|index|(index)?level0|x(\.\d)?|rownames|\.\.\.\d")
_WEEK_NAMES = ("week", "isoweek", "yearweek")
_INVISIBLE = "\ufeff\u200b"


@lru_cache(maxsize=65_536)  # A forecast every few minutes meets the same headers each time.
def name_key(name: str) -> str:
    """A header without its letter case, spaces and underscores."""
    return re.sub(r"[\s_:-]", "", name.casefold())


@lru_cache(maxsize=65_536, typed=True)
def tidy_name(name: object) -> str:
    """A header or id as text, without stray spaces and with its accents composed."""
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    text = "" if name is None else str(name).strip().strip(_INVISIBLE).strip()
    if len(text) > 1 and text[0] == text[-1] == '"':  # Quotes after ", " reach us unparsed.
        text = text[1:-1]
    return unicodedata.normalize("NFC", text)


@dataclass(eq=False)
class Table:
    """Columns are addressed by position, since a header may be blank or occur twice."""

    source: str
    header: list[str]
    columns: list[pl.Series]
    lines: np.ndarray | None = None
    """The line of the file that each row is on."""
    semicolons: bool = False
    decimal: Decimal | None = None
    day_first: bool | None = None
    """These two start as what the user said, and become what the cells prove."""
    has_flags: bool = True
    """Whether the user has a way to say them."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def fault(self, message: str, row: int | None = None, column: int | None = None) -> DataError:
        """An error that names the file and the place."""
        place = [self.source]
        if row is not None:
            place.append(self.line(row))
        if column is not None:
            place.append(f"column {self.header[column] or column + 1!r}")
        return DataError(f"{', '.join(place)}: {message}")

    def line(self, row: int) -> str:
        """Where a user finds this row."""
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    @contextmanager
    def blaming(self, *columns: int) -> Iterator[None]:
        """Add the place to a `CellError` about these columns, laid end to end."""
        try:
            yield
        except CellError as error:
            which, row = divmod(error.position, len(self))
            message = str(error)
            if isinstance(error, AmbiguousError) and self.has_flags:
                message += f" Or say {error.flags}."
            raise self.fault(message, row, columns[which]) from None

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that is there, in any letter case."""
        keys = list(map(name_key, self.header))
        present = set(keys)
        for name in map(tidy_name, names):
            if (wanted := name_key(name)) not in present:
                continue
            found = [at for at, each in enumerate(self.header) if each == name]
            found = found or [at for at, key in enumerate(keys) if key == wanted]
            if len(found) > 1:
                raise self.fault(f"two columns are named {name!r}. Rename or remove one.")
            return found[0]
        return None

    def require(self, name: str, option: str) -> int:
        """The column that the user named with `option`."""
        if (found := self.find(name)) is None:
            raise self.fault(f"no column {name!r} for {option}. {suggestion(name, self.header)}")
        return found

    def names(self, columns: Iterable[int]) -> str:
        """These columns' headers, for a message."""
        return listing(self.header[column] for column in columns)

    def others(self, *taken: int | None) -> list[int]:
        """All columns but these."""
        skipped = set(taken)
        return [column for column in range(len(self.header)) if column not in skipped]

    def keep(self, columns: Sequence[int]) -> "Table":
        """The table with only these columns."""
        header = [self.header[column] for column in columns]
        return replace(self, header=header, columns=[self.columns[column] for column in columns])

    def has_index(self) -> bool:
        """Whether the first column looks like the row numbers that pandas and R write."""
        if not any(self.header[1:]) or not _INDEX_NAME.fullmatch(name_key(self.header[0])):
            return False
        numbers = self.columns[0].cast(pl.String).str.strip_chars().cast(pl.Int64, strict=False)
        if self.header[0].casefold() == "x":  # As likely a coordinate or a node.
            return numbers.equals(pl.int_range(1, len(self) + 1, eager=True))
        return not numbers.has_nulls()

    def without_index(self) -> "Table":
        """The table without a column of row numbers."""
        return self.keep(self.others(0)) if self.has_index() else self

    def with_one_index(self) -> "Table":
        """The table without the further row numbers that each new reading and saving adds."""
        if not self.has_index() or not (rest := self.keep(self.others(0))).has_index():
            return self
        coordinate = rest.header[0].casefold() == "x" and not rest.text(0).equals(self.text(0))
        return self if coordinate else rest.with_one_index()

    def headerless(self) -> "Table":
        """The table whose header was really its first row."""
        columns = [
            pl.concat([pl.Series([name or None], dtype=pl.String), self.text(at)])
            for at, name in enumerate(self.header)
        ]
        lines = None if self.lines is None else np.r_[self.lines[:1] - 1, self.lines]
        return replace(self, header=[""] * len(columns), columns=columns, lines=lines)

    def text(self, column: int) -> pl.Series:
        """A column as tidy text, with null where it is empty. The number 1.0 is `1`."""
        cells = self.columns[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise self.fault(
                f"cells of type {cells.dtype} cannot be read. Remove them.", column=column
            )
        cells = cells.fill_nan(None) if cells.dtype.is_float() else cells.cast(pl.String)
        distinct = cells.drop_nulls().unique()
        tidied = pl.Series([tidy_name(each) or None for each in distinct], dtype=pl.String)
        if cells.dtype == pl.String and tidied.equals(distinct):
            return cells
        return cells.replace_strict(distinct, tidied, default=None, return_dtype=pl.String)

    def ids(self, column: int) -> tuple[tuple[str, ...], np.ndarray]:
        """The distinct ids of a column, sorted, and each row's position among them."""
        text = self.text(column)
        for row in text.is_null().arg_true()[:1]:
            raise self.fault("the id is empty. Fill it in or remove the row.", row, column)
        distinct = text.unique().sort()
        return tuple(distinct), text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).to_numpy()

    def is_typed(self, column: int) -> bool:
        """Whether the file itself holds this column as numbers."""
        dtype = self.columns[column].dtype
        return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns as float64 `[row, column]`, with NaN for missing."""
        plain, shape = [self.columns[at] for at in columns], (len(columns), len(self))
        if plain and all(isinstance(cells.dtype, pl.Float64) for cells in plain):
            return pl.concat(plain, rechunk=False).to_numpy().reshape(shape).T.copy()
        parsed = {at: self.columns[at] for at in columns if self.is_typed(at)}
        if spelled := [at for at in columns if at not in parsed]:
            numbers = self._parse(spelled)
            parsed |= {at: numbers.slice(n * len(self), len(self)) for n, at in enumerate(spelled)}
        values = np.empty(shape)
        for row, at in zip(values, columns, strict=True):
            column = parsed[at]
            row[:] = (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).to_numpy()
        return np.ascontiguousarray(values.T)

    def _parse(self, columns: Sequence[int]) -> pl.Series:
        """Text columns as numbers, laid end to end."""
        parts = (
            self.columns[at] if self.columns[at].dtype == pl.String else self.text(at)
            for at in columns
        )
        cells = pl.concat(parts, rechunk=False)
        with self.blaming(*columns):
            try:
                numbers, proved = parse_numbers(cells, self.decimal, self.semicolons)
            except AmbiguousError:
                if not (proved := self._decimal_shown()):
                    raise
                numbers, _ = parse_numbers(cells, proved, self.semicolons)
        self.decimal = proved or self.decimal
        return numbers

    def _decimal_shown(self) -> Decimal | None:
        """The mark that goes with the file's separator, if some other column plainly uses it."""
        mark: Decimal = "," if self.semicolons else "."
        for at, cells in enumerate(self.columns):
            if cells.dtype != pl.String or name_key(self.header[at]) in ID_NAMES:
                continue
            shown = cells.str.contains(rf"^\s*-?\d+[{mark}](\d\d?|\d{{4,}})\s*$").any()
            if shown and not self.looks_dated(at):
                return mark
        return None

    def times(self, column: int) -> Times:
        """A column as times."""
        cells, key = self.columns[column], name_key(self.header[column])
        if key in _WEEK_NAMES and cells.dtype == pl.String:  # Here 2024-05 is not May.
            cells = cells.str.replace(r"^\s*(\d{4})[-/_ ](\d\d?)\s*$", "${1}-W${2}")
        with self.blaming(column):
            plain = cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Date, pl.Datetime)
            times = parse_times(cells if plain else self.text(column), self.day_first)
        if times.day_first is not None:
            self.day_first = times.day_first
        dated = key in ("date", "datetime", "timestamp")
        if dated and times.values.dtype == pl.Int64 and times.values.is_between(*SERIALS).all():
            raise self.fault(f"{cells[0]} {SERIAL_PROBLEM}", 0, column)
        return times

    def looks_dated(self, column: int) -> bool:
        """Whether a column starts with a date or a timestamp."""
        cells = self.columns[column]
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.count() > 0
        return is_date(cells.drop_nulls().head(1))
