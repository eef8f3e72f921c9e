"""The groups by which scores are broken down."""

import polars as pl

_AGE_BANDS = {0: "0", 3: "1 to 3", 15: "4 to 15", 63: "16 to 63"}
_OLDEST, _NEVER = "64 or more", "no reading yet"


def age_band(cells: pl.DataFrame) -> pl.Expr | None:
    """Steps since the node's last reading, in ordered bands; None if the cells don't say."""
    if "input_age" not in cells.columns:
        return None
    bands = pl.Enum([*_AGE_BANDS.values(), _OLDEST, _NEVER])
    age = pl.col("input_age")
    within = (pl.when(age <= top).then(pl.lit(name, bands)) for top, name in _AGE_BANDS.items())
    rest = pl.when(age.is_null()).then(pl.lit(_NEVER, bands)).otherwise(pl.lit(_OLDEST, bands))
    return pl.coalesce(*within, rest)


def hour_of_day(cells: pl.DataFrame) -> pl.Expr | None:
    """The target's hour on the local clock; None if the times have no clock."""
    return pl.col("time").dt.hour() if cells.schema.get("time") == pl.Datetime else None
