"""Numbers and tables as readers see them, in a terminal or on a page."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

ABSENT = "-"
_NUMERIC = re.compile(r"-$|[-+]?\d[\d,.]*(e[-+]\d+)?%?($| \(| to | of )")


def printable(text: object) -> str:
    """Text on one line, with control characters spelt out so that they stay text."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in str(text))


def number(value: float | None, digits: int = 4, sign: bool = False) -> str:
    """A number to so many significant digits, with an exponent only at the extremes."""
    if value is None:
        return ABSENT
    plus = "+" if sign else ""
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:{plus}.{digits - 1}e}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:{plus},.{decimals}f}"


def percent(share: float | None, decimals: int = 1, sign: bool = False) -> str:
    """A share of one as a percentage."""
    return ABSENT if share is None else f"{share:{'+' if sign else ''}.{decimals}%}"


def count(amount: int, noun: str) -> str:
    """Such as "1 seed" or "1,200 nodes"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def lead_time(horizons: Sequence[int]) -> str:
    """Such as "1 to 3 steps ahead". Horizon 0 is ahead of nothing."""
    if not max(horizons):
        return "from covariates alone"
    return f"{min(horizons)} to " * (len(horizons) > 1) + f"{count(max(horizons), 'step')} ahead"


def at_horizon(horizon: int | str) -> str:
    """Words to append, with their space; none for a regression, which has no other horizon."""
    return f" at horizon {horizon}" if int(horizon) else ""


def listing(items: Sequence[object], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 12 more"."""
    names = [str(item) for item in items[:most]]
    if len(items) > most:
        names.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


@dataclass(frozen=True)
class Table:
    """Plain text in rows and columns."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def trimmed(self) -> "Table":
        """The table without the columns that say nothing."""
        keep = [
            j for j in range(len(self.header)) if any(r[j] not in (ABSENT, "") for r in self.rows)
        ]
        return Table([self.header[j] for j in keep], [[r[j] for j in keep] for r in self.rows])

    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and so align right. The first one holds names."""
        return [
            j > 0 and all(not row[j] or _NUMERIC.match(row[j]) for row in self.rows)
            for j in range(len(self.header))
        ]

    def text(self) -> str:
        """The table for a terminal, indented by two spaces."""
        lines = [self.header, *self.rows] if any(self.header) else self.rows
        cells = [[printable(cell) for cell in line] for line in lines]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.rjust if right else str.ljust for right in self.numeric()]
        return "\n".join(
            "".join(f"  {pad(c, w)}" for c, w, pad in zip(line, widths, pads, strict=True)).rstrip()
            for line in cells
        )
