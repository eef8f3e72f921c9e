"""Times as people spell them."""

import calendar
import re
from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

import polars as pl

from gnl_data.errors import CellError

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
SERIALS = (20_000, 60_000)
"""The day numbers that spreadsheets give to the years 1954 to 2064."""
SERIAL_PROBLEM = "looks like a spreadsheet's day number. Format the column as dates and save again."

_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september",
           "october", "november", "december")  # fmt: skip
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_STAMP = (
    r"^(?<day>.+?)(?:(?:t|,? +(?:at )?)(?<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?)"
    r" ?(?<offset>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})"
_GAP = r"[-/., ]+"
_EITHER_ORDER = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?{_YEAR}")
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?|[a-z]{{3,9}})(?:{_GAP}{_DAY}\.?)?",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>\d{4})m(?P<month>\d\d?)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?",
        r"(?P<year>\d{4})[-/_ ]?k?w ?(?P<week>\d\d?)(?:-?(?P<day>[1-7]))?",
        r"(?:k?w|week) ?(?P<week>\d\d?)[-/, ]+(?P<year>\d{4})",
        r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[-/ ](?P<year>\d{4})",
        r"(?P<month>\d\d?)[-/.](?P<year>\d{4})",
        rf"{_DAY}(?:{_GAP})?{_NAME}(?:{_GAP})?{_YEAR}",
        rf"{_NAME}{_GAP}(?:{_DAY}{_GAP})?{_YEAR}",
    )
]


class AmbiguousError(CellError):
    """A cell with two readings. `flags` choose one, in the commands that have them."""

    def __init__(self, position: int, message: str, flags: str) -> None:
        super().__init__(position, message)
        self.flags = flags


class Times(NamedTuple):
    """Parsed times, and what their spelling showed."""

    values: pl.Series
    """Int64, Date or Datetime. Times written with a UTC offset are in UTC."""
    days: int = 0
    """How many days the first value names: 1 for a date, 7 for a week, 0 for an instant."""
    day_first: bool | None = None
    offsets: frozenset[int] = frozenset()
    """The UTC offsets that were written, in minutes."""


def parse_times(values: pl.Series, day_first: bool | None = None) -> Times:
    """Read integers, dates or timestamps. A `CellError` gives the first that is none of them.

    `day_first` settles dates such as 01/02/2024 where no other value in the column does.
    """
    if values.has_nulls():
        raise CellError(
            values.is_null().arg_true()[0], "the time is empty. Fill it in or remove the row."
        )
    if values.dtype == pl.Date:
        return Times(values, 1)
    if values.dtype == pl.Datetime:
        return Times(values.dt.cast_time_unit("us"))
    # A long table repeats each time for every node, so each spelling is parsed only once.
    distinct = values.unique(maintain_order=True)
    try:
        times = _parse_distinct(distinct, day_first)
    except CellError as error:
        error.position = (values == distinct[error.position]).arg_true()[0]
        raise
    if len(distinct) == len(values):
        return times
    rows = values.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    return times._replace(values=times.values.gather(rows))


def _parse_distinct(values: pl.Series, day_first: bool | None) -> Times:
    text = values.cast(pl.String).str.strip_chars().str.to_lowercase()
    whole = text.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
    # One stray word among numbers is the fault, not the numbers around it.
    if whole.null_count() * 2 < len(whole):
        if whole.has_nulls():
            raise _not_a_time(values, whole.is_null().arg_true()[0])
        spelled = _packed_dates(whole)
        if spelled is None:
            return Times(whole)
        text = spelled
    return _parse_text(values, text, day_first)


def is_date(cell: pl.Series) -> bool:
    """Whether a series of one cell holds a date or a timestamp."""
    if cell.is_empty() or cell.dtype not in (pl.String, pl.Date, pl.Datetime):
        return False
    if re.fullmatch(r"(?!(19|20)\d\d\.\d\d)\d+[.,]\d+", str(cell[0]).strip()):
        return False  # 1200.5 is a number, and not May 1200.
    try:
        return parse_times(cell, day_first=True).values.dtype.is_temporal()
    except CellError:
        return False


def _packed_dates(whole: pl.Series) -> pl.Series | None:
    """Spell out 20240131, 202401 or 202452, which would leave false gaps as plain integers."""
    low, high = whole.to_numpy().min(), whole.to_numpy().max()
    text = whole.cast(pl.String)
    if low > 1800_00_00 and high < 2200_00_00:
        is_date = text.str.contains(r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$")
        return text if is_date.all() else None
    if low > 1800_00 and high < 2200_00 and low // 100 < high // 100:
        parts = (whole % 100).to_numpy()
        if parts.min() >= 1 and parts.max() <= 53:
            return text.str.replace(r"(\d\d)$", "-${1}" if parts.max() <= 12 else "-w${1}")
    return None


def _parse_text(values: pl.Series, text: pl.Series, day_first: bool | None) -> Times:
    parts = text.str.replace_all(r"\s+", " ").str.extract_groups(_STAMP).struct.unnest()

    def position(part: str, spelling: str | None) -> int:
        return parts[part].eq_missing(spelling).arg_true()[0]

    def convert(part: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        parsed = {}
        for spelling in parts[part].drop_nulls().unique(maintain_order=True):
            try:
                parsed[spelling] = parse(spelling)
            except ValueError:
                raise _not_a_time(values, position(part, spelling)) from None
        return parsed

    def column(part: str, parsed: dict[str, int]) -> pl.Series:
        return parts[part].replace_strict(parsed, default=0, return_dtype=pl.Int64)

    if parts["day"].has_nulls():
        raise _not_a_time(values, position("day", None))
    day_first, doubtful = _day_order(parts["day"].unique(maintain_order=True).to_list(), day_first)
    if doubtful:
        raise AmbiguousError(
            position("day", doubtful),
            f"{doubtful!r} is ambiguous: day first or month first? Write dates as YYYY-MM-DD.",
            "--day-first or --month-first",
        )
    days = convert("day", lambda spelling: _parse_day(spelling, day_first))
    clocks, offsets = convert("clock", _parse_clock), convert("offset", _parse_offset)
    if offsets and parts["offset"].has_nulls():
        at = position("offset", None)
        raise CellError(at, f"{values[at]!r} has no UTC offset, but other times do. Add it.")
    epoch = date(1970, 1, 1)
    ticks = column("day", {key: (day - epoch).days * DAY for key, (day, _) in days.items()})
    ticks += column("clock", clocks) - column("offset", offsets) * 60 * SECOND
    stamps = ticks.cast(pl.Datetime("us", "UTC" if offsets else None))
    if clocks:
        return Times(stamps, 0, day_first, frozenset(offsets.values()))
    return Times(stamps.cast(pl.Date), next(iter(days.values()))[1], day_first)


def _day_order(spellings: list[str], said: bool | None) -> tuple[bool | None, str | None]:
    """Whether the day comes first, and a date that stays ambiguous if nothing tells."""
    found = [match for text in spellings if (match := _EITHER_ORDER.fullmatch(text))]
    for_day = sum(int(match[1]) > 12 for match in found)
    for_month = sum(int(match[3]) > 12 for match in found)
    if for_day or for_month:
        return for_day >= for_month, None
    if said is not None or not found:
        return said, None
    if all(match[2] == "." for match in found):  # No country writes month.day.year.
        return True, None
    return None, next((match[0] for match in found if int(match[1]) != int(match[3])), None)


def _parse_day(text: str, day_first: bool | None) -> tuple[date, int]:
    """The first day of the period that the text names, and its length in days."""
    text = _WEEKDAY.sub("", text)
    if match := _EITHER_ORDER.fullmatch(text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        return date(_year(match["year"]), int(month), int(day)), 1
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _SPELLINGS)), None)
    if match is None:
        raise ValueError(text)
    parts = match.groupdict()
    year, given = _year(parts["year"]), parts.get("day")
    if "week" in parts:
        return date.fromisocalendar(year, int(parts["week"]), int(given or 1)), 1 if given else 7
    first = 3 * int(parts["quarter"]) - 2 if "quarter" in parts else _month(parts["month"])
    start = date(year, first, int(given or 1))
    months = range(first, first + (3 if "quarter" in parts else 1))
    return start, 1 if given else sum(calendar.monthrange(year, each)[1] for each in months)


def _year(text: str) -> int:
    year = int(text)
    return year if len(text) == 4 else year + (1900 if year >= 50 else 2000)


def _month(text: str) -> int:
    return int(text) if text.isdigit() else [name[: len(text)] for name in _MONTHS].index(text) + 1


def _parse_clock(text: str) -> int:
    hour, minute, second = map(float, [*text.rstrip(" apm").replace(",", ".").split(":"), "0"][:3])
    twelve = text.endswith("m")
    if (
        minute >= 60
        or second >= 60
        or (hour > 12 if twelve else (hour, minute, second) > (24, 0, 0))
    ):
        raise ValueError(text)
    if twelve:
        hour = hour % 12 + 12 * text.endswith("pm")
    return round((hour * 3600 + minute * 60 + second) * SECOND)


def _parse_offset(text: str) -> int:
    if text[0] not in "+-":
        return 0
    digits = text[1:].replace(":", "")
    return (int(digits[:2]) * 60 + int(digits[2:] or 0)) * (-1 if text[0] == "-" else 1)


def _not_a_time(values: pl.Series, position: int) -> CellError:
    spelled = str(values[position]).strip()
    if re.fullmatch(r"\d{5}[.,]\d+", spelled) and SERIALS[0] < int(spelled[:5]) < SERIALS[1]:
        return CellError(position, f"{spelled} {SERIAL_PROBLEM}")
    if re.fullmatch(r"\d{4}-?[wW]53|\d{4}53", spelled):
        return CellError(
            position,
            f"{spelled!r} is not a time: {spelled[:4]} has no ISO week 53. For weeks of another "
            "kind, such as MMWR weeks, give each week's date.",
        )
    return CellError(
        position,
        f"{spelled[:60]!r} is not a time. Write a date (2024-01-31), a timestamp "
        "(2024-01-31 08:05), a week (2024-W05) or a whole number, or remove the row.",
    )
