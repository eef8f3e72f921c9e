"""Covariates and exposure, from the series' own table, a table beside it or the node table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.errors import listing
from gnl_data.grid import rows_on
from gnl_data.ids import mismatch_hint, positions, respell
from gnl_data.panel import Covariate, Panel, take_columns
from gnl_data.readers.cells import Table, name_key
from gnl_data.readers.nodes import NodeTable, read_nodes
from gnl_data.readers.numbers import blank_missing, numeric_share
from gnl_data.readers.timed import Timed, has_time, read_timed
from gnl_data.timeline import Timeline

MAX_LEVELS = 200


def spelled_as(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that this header stands for, whatever its letter case."""
    if name in names:
        return name
    return next((each for each in names if name_key(each) == name_key(name)), None)


def read_column(
    table: Table, column: int, like: Covariate | None = None
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """A column as numbers, or as codes with their levels. `like` fixes which, and the codes."""
    if like is not None:
        numeric = like.levels is None
    elif table.columns[column].dtype in (pl.Categorical, pl.Enum):
        numeric = False
    elif table.is_typed(column):
        numeric = True
    else:  # Typing errors, and numbers such as 12% or (3.5), must not pass as levels.
        bare = table.text(column).unique().str.strip_chars("%$€£()- ")
        numeric = numeric_share(bare) > 0.5
    if numeric:
        values = table.numbers([column])[:, 0]
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise table.fault("the value is infinite. Correct it, or leave it empty.", row, column)
        return values, None
    text = blank_missing(table.text(column))
    levels = like.levels if like and like.levels else tuple(text.drop_nulls().unique().sort())
    if len(levels) > MAX_LEVELS:
        raise table.fault(
            f"{len(levels):,} different texts are too many for a category (the limit is "
            f"{MAX_LEVELS}). Leave the column out with --ignore.",
            column=column,
        )
    spellings = {level.casefold(): level for level in levels}
    for level in levels:
        if (other := spellings[level.casefold()]) != level:
            problem = f"{level!r} and {other!r} differ only in letter case. Spell them alike."
            raise table.fault(problem, (text == level).arg_true()[0], column)
    codes = text.cast(pl.Enum(levels), strict=False).to_physical()
    for row in (codes.is_null() & text.is_not_null()).arg_true()[:1]:
        problem = (
            f"the model never saw {text[row]!r}. Use one of {listing(levels)}, or leave it empty."
        )
        raise table.fault(problem, row, column)
    return codes.cast(pl.Float64).to_numpy(), levels


def static_covariates(
    nodes: NodeTable, names: Sequence[str], ids: Sequence[str]
) -> dict[str, Covariate]:
    """The node table's columns that the user named."""
    read = {
        name: read_column(nodes.table, nodes.table.require(name, "--node-covariates"))
        for name in names
    }
    return {name: Covariate(nodes.arrange(v, ids), levels) for name, (v, levels) in read.items()}


def timed_covariates(
    timed: Timed,
    columns: Mapping[str, int],
    panel: Panel,
    config: DataConfig,
    like: Mapping[str, Covariate] | None = None,
) -> dict[str, Covariate]:
    """These columns on the panel's grid, under these names. In a wide table each is shared."""
    if not columns:
        return {}
    rows, places = _rows(timed, panel.timeline), _places(timed, panel.nodes)
    covariates = {}
    for name, column in columns.items():
        if name == config.exposure:
            values, levels = timed.table.numbers([column])[:, 0], None
        else:
            values, levels = read_column(timed.table, column, (like or {}).get(name))
        ahead = name == config.exposure or spelled_as(name, config.known_ahead) is not None
        grid = _reach(panel.timeline, rows) if ahead else panel.timeline
        if places is None or spelled_as(name, config.global_columns):
            # In a long table a shared value need be written only once for each time.
            stated = rows if places is None else np.where(np.isnan(values), -1, rows)
            laid = timed.spread(values[:, None], [column], stated, grid)
        else:
            laid = timed.spread(values[:, None], [column], rows, grid, places, len(panel.nodes))
        covariates[name] = Covariate(laid, levels, ahead)
    return covariates


def side_covariates(
    table: Table,
    panel: Panel,
    config: DataConfig,
    like: Mapping[str, Covariate] | None = None,
    found: Collection[str] = (),
) -> dict[str, Covariate]:
    """Read a table beside the series: long, of shared columns, or with a column for each node.

    The last kind is one covariate, named after its file or the one of `like` not yet `found`.
    """
    timed = read_timed(table, config, panel.timeline)
    if not timed.rest:
        raise table.fault("there is no column beside the time and the node.")
    if (wide := _by_node(timed, panel)) is None:
        columns = covariate_columns(table, timed.rest, config, like)
        return timed_covariates(timed, columns, panel, config, like)
    wanted = set(like or ()).difference(found, config.node_covariates)
    name = wanted.pop() if len(wanted) == 1 else Path(config.covariates or "covariate").stem
    ahead = spelled_as(name, config.known_ahead) is not None
    return {name: Covariate(wide if ahead else wide[: panel.timeline.length], None, ahead)}


def covariate_columns(
    table: Table, columns: Sequence[int], config: DataConfig, like: Collection[str] | None
) -> dict[str, int]:
    """Name each column as the settings or the model do. With `like`, others are left out."""
    said = [*(like or ()), *config.known_ahead, *config.global_columns, config.exposure or ""]
    named: dict[str, int] = {}
    for column in columns:
        if not table.header[column]:
            raise table.fault("the column has no name. Name it or remove it.", column=column)
        name = spelled_as(table.header[column], said) or table.header[column]
        if name in named:
            raise table.fault(f"two columns are named {name!r}. Rename or remove one.")
        if like is None or name in like or name == config.exposure:
            named[name] = column
    return named


def exposure_table(table: Table, panel: Panel, config: DataConfig) -> Covariate:
    """Read exposure from a table of its own: wide, long, or a value for each node."""
    if not has_time(table, config):
        static = read_nodes(table, panel.nodes)
        static = replace(static, ids=respell(static.ids, like=panel.nodes))
        index = 0 if static.table.has_index() else None
        column = _only(static.table, static.table.others(static.id_column, index))
        return Covariate(static.arrange(static.table.numbers([column])[:, 0], panel.nodes))
    timed = read_timed(table, config, panel.timeline)
    if (wide := _by_node(timed, panel)) is not None:
        return Covariate(wide, known_ahead=True)
    named = config.model_copy(update={"exposure": "exposure"})
    return timed_covariates(timed, {"exposure": _only(table, timed.rest)}, panel, named)["exposure"]


def _only(table: Table, columns: list[int]) -> int:
    named = table.find("exposure", "population", "value")
    if named is None and len(columns) != 1:
        raise table.fault("name the column that holds the exposure 'exposure'.")
    return columns[0] if named is None else named


def _rows(timed: Timed, timeline: Timeline) -> np.ndarray:
    with timed.table.blaming(timed.time_column):
        rows = rows_on(timeline, timed.times)
    if rows.max() < 0:
        raise timed.table.fault(
            f"every time is before the series' first, {timeline.label(0)}. Add rows for the "
            "series' times, or name a newer file with --covariates, --exposure or --future."
        )
    return rows


def _reach(timeline: Timeline, rows: np.ndarray) -> Timeline:
    """The timeline, continued over the rows known ahead, but never far beyond any horizon."""
    near = rows[rows < timeline.length + 10_000]
    # Two rows at least, or a value known for one time would pass as static.
    return timeline.window(0, max(timeline.length, int(near.max(initial=0)) + 1, 2))


def _places(timed: Timed, nodes: Sequence[str]) -> np.ndarray | None:
    """The panel's column for each row of a long table, or -1."""
    if timed.ids is None:
        return None
    ids = respell(timed.ids, like=nodes)
    places = positions(ids, among=nodes)
    lost = [node for node, place in zip(timed.ids, places, strict=True) if place < 0]
    absent = sorted(set(nodes).difference(ids))
    if lost and absent:
        raise timed.table.fault(
            f"the ids {listing(lost)} are not in the series, whose {listing(absent)} have no rows "
            f"here. {mismatch_hint(lost, absent)}"
        )
    return places[timed.codes]


def _by_node(timed: Timed, panel: Panel) -> np.ndarray | None:
    """The values of a wide table whose columns are nodes, or None if it is not one."""
    timeline, nodes = panel.timeline, panel.nodes
    headers = respell([timed.table.header[at] for at in timed.rest], like=nodes)
    if timed.ids is not None or not set(headers) & set(nodes):
        return None
    rows = _rows(timed, timeline)
    values = timed.table.numbers(timed.rest)
    for row, at in np.argwhere(np.isinf(values))[:1]:
        raise timed.table.fault("the value is infinite. Correct it.", row, timed.rest[at])
    absent, lost = sorted(set(nodes) - set(headers)), sorted(set(headers) - set(nodes))
    if absent and lost:
        raise timed.table.fault(
            f"no column for the nodes {listing(absent)}. {mismatch_hint(absent, lost)}"
        )
    laid = timed.spread(values, timed.rest, rows, _reach(timeline, rows))
    return take_columns(laid, positions(nodes, among=headers))
