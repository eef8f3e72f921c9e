"""What this package raises, and helpers for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class DataError(ValueError):
    """Input that cannot be used. The message names the file, the place and the mend."""


class CellError(DataError):
    """A fault at one position of a column. Whoever knows the file adds the place."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


def listing(names: Iterable[object], most: int = 6) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    options = list(choices)
    close = get_close_matches(name, options, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {listing(options, 20)}."
