"""A user's list of the pairs of needs and responses that are plausible."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from gnl_data.config.data import DataConfig
from gnl_data.errors import DataError, listing, suggestion
from gnl_data.groups import Groups
from gnl_data.readers.cells import Table
from gnl_data.readers.edges import read_edges
from gnl_data.readers.table import open_table
from gnl_data.screening.matching import find_series
from gnl_data.timeline import Timeline

_ENDS = (("need", "rmd", "rmd_name", "source"), ("response", "pt", "pt_name", "target"))


def read_links(
    source: Any, nodes: Sequence[str], groups: Groups, timeline: Timeline
) -> tuple[list[tuple[str, str]], list[str]]:
    """The (need, response) ids that an edge list or a matrix joins, and notes on what was left out.

    Names are matched as those of screening rules are, and a pair may be in either order.
    """
    table, notes = _pair_columns(open_table(source, "links"))
    config = DataConfig(graph_kind="unweighted" if table.find("weight") is None else "weights")
    known = [name for name, found in find_series(table.header, nodes).items() if found]
    edges = read_edges(table, config, known, timeline, None)
    found = find_series(edges.nodes, nodes)
    needs, responses = (
        {nodes[column] for member in side for column in member.columns}
        for side in (groups.needs, groups.responses)
    )

    def joined(need: int, response: int) -> list[tuple[str, str]]:
        ours, theirs = (found[edges.nodes[end]] for end in (need, response))
        return list(product(needs.intersection(ours), responses.intersection(theirs)))

    listed = zip(edges.source[edges.value > 0], edges.target[edges.value > 0], strict=True)
    rows = [joined(one, other) or joined(other, one) for one, other in listed]
    unknown = [name for name in edges.nodes if not found[name]]
    if not any(rows):
        hint = f" {unknown[0]!r} is no series of the run. " if unknown else " "
        raise DataError(
            f"{table.source}: no row joins a need to a response.{hint}List pairs such as "
            f"{groups.needs[0].name!r}, {groups.responses[0].name!r} in two columns."
        )
    if unknown:
        notes.append(
            f"{table.source} names {listing(unknown)}, which the run has no series for. "
            f"{suggestion(unknown[0], nodes) if len(unknown) == 1 else 'Check the spelling.'}"
        )
    if idle := rows.count([]):
        notes.append(
            f"{idle:,} of the {len(rows):,} pairs in {table.source} do not join a need to a "
            "response, and were left out."
        )
    return sorted({pair for row in rows for pair in row}), notes


def _pair_columns(table: Table) -> tuple[Table, list[str]]:
    """An edge list with only its two ends and any weight, and a note on its other columns."""
    ends = [at for names in _ENDS if (at := table.find(*names)) is not None]
    if len(ends) < 2 and len(table.header) == 3 and not table.has_index():
        ends = [0, 1]
    if len(ends) < 2:
        return table, []
    kept = [*ends, *(at for at in [table.find("weight")] if at is not None)]
    rest = [at for at in table.others(*kept) if table.header[at]]
    note = f"Every row of {table.source} is a candidate, whatever {table.names(rest)} holds."
    return table.keep(kept), [note] if rest else []
