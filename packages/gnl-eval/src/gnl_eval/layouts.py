"""From the layouts that models write to the one that gnl scores: a row for each cell."""

import re
from functools import partial
from itertools import chain

import polars as pl

from gnl_eval.checks import clean_level
from gnl_eval.columns import (
    KEYS,
    PARAMETERS,
    QUANTILE,
    as_matrix,
    as_numbers,
    describe_cell,
    naming_cells,
    need_columns,
    quantile_column,
    quantile_columns,
    typed_keys,
)
from gnl_eval.errors import CellError, EvalError
from gnl_eval.kinds.base import Kind
from gnl_eval.parallel import map_tasks

_DRAWS = ("draw", "sample", "sample_id")
_LEVELS = ("quantile_level", "quantile")
WIDE_SAMPLE = re.compile(r"sample_\d+")
# Where a column is absent, the first of these that is present stands in for it.
_ALIASES = {
    "y": ("observed", "observation", "oracle_value"),
    "time": ("target_end_date", "target_date"),
    "node": ("location",),
    "origin": ("reference_date", "origin_date"),
    "value": ("predicted",),
}
_KNOWN = {
    *(*KEYS, *PARAMETERS, *_DRAWS, *_LEVELS, *_ALIASES, *chain(*_ALIASES.values())),
    *("family", "mean", "median", "samples", "date", "target", "output_type", "output_type_id"),
}


def plain_name(name: str) -> str:
    """A header as gnl spells it: `Target End Date` is `target_end_date`, and `Q0,5` is `q0.5`."""
    plain = re.sub(r"^q0,", "q0.", name.strip().lower())
    return plain if QUANTILE.fullmatch(plain) else re.sub(r"[\s-]+", "_", plain)


def find_column(table: pl.DataFrame, name: str) -> str:
    """The column that `name` stands for, in any spelling or under another usual name."""
    plain = plain_name(name)
    standard = [key for key, aliases in _ALIASES.items() if plain in aliases]
    spelled = {plain_name(column): column for column in table.columns}
    choices = (plain, *standard, *_ALIASES.get(plain, ()))
    found = (spelled[choice] for choice in choices if choice in spelled)
    return name if name in table.columns else next(found, name)


def standard_names(table: pl.DataFrame) -> pl.DataFrame:
    """Known columns under gnl's names, whatever their case and padding, and with typed keys."""
    if table.width == 1 and re.search(r"[;\t|]", table.columns[0]):
        raise EvalError(
            "The columns are separated by semicolons, tabs or bars. Save the table with commas "
            "between the columns and a point in decimals."
        )
    for name in table.columns:
        if name in _KNOWN or (plain := plain_name(name)) in table.columns:
            continue
        if plain in _KNOWN or QUANTILE.fullmatch(plain) or WIDE_SAMPLE.fullmatch(plain):
            table = table.rename({name: plain})
    for name, aliases in _ALIASES.items():
        present = [alias for alias in aliases if alias in table.columns]
        if present and name not in table.columns:
            table = table.rename({present[0]: name})
    return typed_keys(table)


def one_row_a_cell(table: pl.DataFrame) -> tuple[pl.DataFrame, Kind]:
    """The table in the standard layout with typed columns, and the kind of forecast it holds."""
    table = standard_names(table)
    if not table.height:
        raise EvalError("The table has no rows.")
    table = _widen(table)
    kind = _kind(table)
    if kind == "point":
        given = [name for name in ("mean", "median", "value") if name in table.columns]
        table = table.with_columns(
            mean=pl.col(given[0]), median=pl.col("median" if "median" in given else given[0])
        )
    if "y" not in table.columns:
        table = table.with_columns(y=pl.lit(None, pl.Float64))
    numbers = {"y", "mean", "median", *quantile_columns(table).values()}
    if kind == "parametric":
        numbers |= set(PARAMETERS)
    with naming_cells(table):
        tasks = [partial(as_numbers, table[name]) for name in table.columns if name in numbers]
        typed = map_tasks(tasks, table.height)
        if kind == "samples":
            typed.append(as_matrix(table["samples"]))
    return table.with_columns(typed), kind


def _kind(table: pl.DataFrame) -> Kind:
    if "family" in table.columns:
        nested = any(table.schema[name].is_nested() for name in PARAMETERS if name in table.columns)
        return "mixture" if nested else "parametric"
    if "mu" in table.columns:
        raise EvalError("The table has mu but no family column. Add one that says, say, normal.")
    if "samples" in table.columns and table.schema["samples"].is_nested():
        return "samples"
    if quantile_columns(table):
        return "quantiles"
    if {"mean", "median", "value"} & set(table.columns):
        return "point"
    raise EvalError(
        "No forecast was found. The header, on the first line, must name family and its "
        "parameters; or sample and value; or quantiles such as q0.5; or mean. "
        f"It has: {', '.join(table.columns[:20])}."
    )


def _widen(table: pl.DataFrame) -> pl.DataFrame:
    columns = table.columns
    draw = next((name for name in _DRAWS if name in columns), None)
    level = next((name for name in _LEVELS if name in columns), None)
    if "output_type" in columns:
        return _from_hub(table)
    if draw and "family" in columns:
        table = table.drop("mean", "median", strict=False)
        return _gather_draws(table, draw, [name for name in PARAMETERS if name in columns])
    if draw and "value" in columns:
        return _gather_draws(table.rename({"value": "samples"}), draw, ["samples"])
    if level and "value" in columns:
        return _spread_quantiles(table, level)
    if wide := [name for name in columns if WIDE_SAMPLE.fullmatch(name)]:
        with naming_cells(table):
            table = table.with_columns(as_numbers(table[name]) for name in wide)
        return table.with_columns(samples=pl.concat_list(wide)).drop(wide)
    return table


def _gather(table: pl.DataFrame, label: str, values: list[str]) -> pl.DataFrame:
    """A row for each cell, with lists of `label` and `values`. The other columns name the cell."""
    cell = [name for name in table.columns if name not in (label, *values)]
    with naming_cells(table):
        table = table.with_columns(as_numbers(table[name]) for name in values)
    lists = [pl.col(name) for name in (label, *values)]
    if cell:
        cells = table.group_by(cell, maintain_order=True).agg(lists)
    else:
        cells = table.select(column.implode() for column in lists)
    sizes = cells[label].list.len()
    if len(repeated := (cells[label].list.n_unique() < sizes).arg_true()):
        raise EvalError(
            f"At {describe_cell(cells, repeated[0])}: the same {label} appears twice. Remove the "
            "repeats, or add the columns that tell the forecasts apart, such as time and node."
        )
    if sizes.max() == 1 and table[label].n_unique() > 1:
        raise EvalError(
            f"No two rows agree in all of {', '.join(cell)}, so each {label} would be a forecast "
            f"of its own. Drop the columns that change with {label}."
        )
    return cells


def _gather_draws(table: pl.DataFrame, draw: str, values: list[str]) -> pl.DataFrame:
    return _gather(table, draw, values).drop(draw)


def _spread_quantiles(table: pl.DataFrame, label: str) -> pl.DataFrame:
    with naming_cells(table):
        written = as_numbers(table[label])
        if written.null_count():
            raise CellError(written.is_null().arg_true()[0], f"{label} is empty. Give the level.")
    cleaned = {level: clean_level(level) for level in written.unique()}
    levels = sorted(set(cleaned.values()))
    cells = _gather(table.with_columns(written.replace_strict(cleaned)), label, ["value"])
    if len(short := (cells[label].list.len() < len(levels)).arg_true()):
        absent = sorted(set(levels) - set(cells[label][short[0]]))
        raise EvalError(
            f"At {describe_cell(cells, short[0])}: the {absent[0]} quantile is missing. "
            "Give every forecast the same levels."
        )
    order = pl.col(label).list.eval(pl.element().arg_sort())
    cells = cells.with_columns(pl.col("value").list.gather(order))
    return cells.with_columns(
        pl.col("value").list.get(place).alias(quantile_column(level))
        for place, level in enumerate(levels)
    ).drop(label, "value")


def _from_hub(table: pl.DataFrame) -> pl.DataFrame:
    """A hub's quantiles, else its samples, else its points; its means come along."""
    need_columns(table, ("output_type_id", "value"), "A hubverse table")
    table = table.with_columns(pl.col("output_type").cast(pl.String))
    parts = table.partition_by("output_type", as_dict=True, include_key=False)
    points = [
        parts[name,].drop("output_type_id").rename({"value": name})
        for name in ("mean", "median")
        if (name,) in parts
    ]
    if ("quantile",) in parts:
        cells = _spread_quantiles(parts["quantile",], "output_type_id")
    elif ("sample",) in parts:
        samples = parts["sample",].rename({"value": "samples"})
        return _gather_draws(samples, "output_type_id", ["samples"])
    elif points:
        cells = points.pop(0)
    else:
        raise EvalError("output_type is never quantile, sample, mean or median: nothing to score.")
    keys = [
        name for name in table.columns if name not in ("output_type", "output_type_id", "value")
    ]
    for point in points:
        joined = cells.join(point, on=keys, how="left", nulls_equal=True, maintain_order="left")
        if joined.height == cells.height and not joined[:, -1].null_count():
            cells = joined
    return cells


def row_a_draw(table: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """The long layout of a mixture or of samples, for files that can't hold lists."""
    if not set(KEYS) <= set(table.columns) and "cell" not in table.columns:
        table = table.with_row_index("cell")
    lists = [name for name, dtype in table.schema.items() if dtype.is_nested()]
    table = table.with_columns(pl.col(lists).cast(pl.List(pl.Float64)))
    size = pl.max_horizontal(pl.col(lists).list.len())
    empty = pl.lit(None, pl.Float64).repeat_by(size)
    table = table.with_columns(pl.col(lists).fill_null(empty), draw=pl.int_ranges(size))
    table = table.explode(*lists, "draw")
    return table.rename({"samples": "value", "draw": "sample"}) if kind == "samples" else table
