"""Which readings are missing."""

import re
from dataclasses import replace

import numpy as np

from gnl_data.errors import DataError
from gnl_data.panel import Panel

_CODE = re.compile(r"-1|-9+(\.9+)?|9{3,}(\.9+)?")


def mask_missing(panel: Panel, missing_value: float | str | None) -> tuple[Panel, list[str]]:
    """Turn infinities and the stated value into NaN, with a note on the infinities."""
    masked = np.isinf(panel.values)
    notes = []
    if masked.any():
        row, column = divmod(int(masked.argmax()), len(panel.nodes))
        notes.append(
            f"Infinite readings count as missing: {masked.sum():,}, the first for node "
            f"{panel.nodes[column]!r} at {panel.timeline.label(row)}."
        )
    if isinstance(missing_value, float):
        # A file of float32 holds -999.9 as the nearest value that it can.
        with np.errstate(over="ignore"):
            for value in {missing_value, float(np.float32(missing_value))}:
                masked |= panel.values == value
    if masked.any():
        panel = replace(panel, values=np.where(masked, np.nan, panel.values))
    return panel, notes


def ask_about_codes(panel: Panel, source: str) -> None:
    """Refuse a usual code for "missing", such as -999, that lies apart from all other readings."""
    values = panel.values
    for extreme in (np.fmin, np.fmax):
        code = extreme.reduce(values, axis=None)
        if not _CODE.fullmatch(shown := f"{code:.7g}"):
            continue
        coded = values == code
        others = values[~coded & ~np.isnan(values)]
        # One -1 may be a correction, and one 999 an outbreak.
        if not len(others) or (coded.sum() < 3 and code > -99):
            continue
        low, high = others.min(), others.max()
        if code < 0 <= low or max(low - code, code - high) > high - low > 0:
            row, column = divmod(int(coded.argmax()), len(panel.nodes))
            raise DataError(
                f"{source}: {coded.sum():,} of the readings are {shown}, the first for node "
                f"{panel.nodes[column]!r} at {panel.timeline.label(row)}, and the rest lie from "
                f"{low:g} to {high:g}. If {shown} means missing say --missing-value {shown}, and "
                "if it is real say --missing-value none."
            )


def ask_about_zeros(values: np.ndarray, source: str) -> None:
    """Refuse exact zeros that stand apart from all other readings: they may or may not be real.

    Counts and rainfall have many values just above zero, and pass.
    """
    zeros = int((values == 0).sum())
    sizes = np.abs(values[np.isfinite(values) & (values != 0)]) if zeros else np.empty(0)
    if not len(sizes) or zeros < min(3, values.size / 100):
        return
    sample = sizes[:: len(sizes) // 100_000 + 1]
    typical = np.median(sample)
    whole = (sample == sample.round()).all()
    resolution = 1.0 if whole else np.diff(np.unique(sample)).min(initial=typical)
    if typical < 10 * resolution:  # On so coarse a scale zero is a value like any other.
        return
    low = (sizes <= max(typical / 10, 2 * resolution)).mean()
    nearest = (sizes <= max(typical / 50, resolution)).sum()
    if low < 0.02 and zeros > 3 * nearest:
        raise DataError(
            f"{source}: {zeros:,} of {zeros + len(sizes):,} readings are exactly 0, "
            f"apart from the rest, which lie around {typical:.3g}. Does 0 mean missing? "
            "If so say --missing-value 0, and if the zeros are real say --missing-value none."
        )
