"""One forecast, term by term, with the neighbours that moved it."""

import math
from statistics import fmean
from typing import Any

import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.explain.decomposition import FIXED_KINDS, Decomposition
from gnl_eval.explain.text import ABSENT, Table, count, lead_time, number, printable
from gnl_eval.explain.units import Units, parameter_units
from gnl_eval.forecast import Forecast

_LEVELS = (0.05, 0.5, 0.95)
_MOST_TERMS = 12
_MOST_NEIGHBOURS = 6


def explain_cell(
    decomposition: Decomposition,
    node: str,
    forecast: Forecast,
    inputs: dict[str, str],
    neighbours: pl.DataFrame,
) -> dict[str, Any]:
    """Every term of one node's forecast, as plain JSON values. The terms sum to `eta`.

    Args:
        decomposition: Of one target time.
        node: The node's id.
        forecast: That node's row at that time.
        inputs: For each term, or "parameter:term", the value of its feature as text.
        neighbours: Columns parameter, node, relation, value (its last reading) and effect (how
            much the graph term falls when that neighbour is replaced by an average one).
    """
    if node not in decomposition.nodes:
        raise EvalError(f"There is no node {node!r}. The first ids are {decomposition.nodes[:3]}.")
    column = decomposition.nodes.index(node)
    row = forecast.table.row(0, named=True)
    parameters, mixed = {}, forecast.kind == "mixture"
    for name, units in parameter_units(row["family"]).items():
        parameters[name] = {
            "role": units.role,
            "link": units.link,
            "eta": float(decomposition.eta(name)[0, column]),
            "value": fmean(row[name]) if mixed else row[name],
            **({"draws": row[name]} if mixed else {}),
            "terms": _terms(decomposition, column, units, inputs),
            "neighbours": _neighbours(neighbours, name),
        }
    return {
        "node": node,
        "time": str(decomposition.time[0]),
        "horizon": int(decomposition.horizon),
        **{key: row.get(key) for key in ("family", "y", "mean", "median", "input_age")},
        **{key: row[key] for key in ("aleatoric_variance", "epistemic_variance") if key in row},
        "quantiles": {str(level): float(forecast.quantile(level)[0]) for level in _LEVELS},
        "parameters": parameters,
    }


def _terms(
    decomposition: Decomposition, column: int, units: Units, inputs: dict[str, str]
) -> list[dict[str, Any]]:
    terms: list[dict[str, Any]] = [
        {
            "term": term,
            "kind": decomposition.kinds[term],
            "input": inputs.get(f"{units.parameter}:{term}", inputs.get(term)),
            "value": float(decomposition.term(units.parameter, term)[0, column]),
        }
        for term in decomposition.terms[units.parameter]
    ]
    return sorted(terms, key=lambda t: -math.inf if t["kind"] in FIXED_KINDS else -abs(t["value"]))


def _neighbours(neighbours: pl.DataFrame, parameter: str) -> list[dict[str, Any]]:
    if neighbours.is_empty():
        return []
    rows = neighbours.filter(parameter=parameter).sort(
        pl.col("effect").abs(), descending=True, maintain_order=True
    )
    return rows.select(
        "node", "relation", pl.col("value", "effect").cast(pl.Float64).fill_nan(None)
    ).to_dicts()


def format_cell(cell: dict[str, Any]) -> str:
    """The result of `explain_cell` for a terminal, with the smallest terms pooled."""
    low, _, high = (number(value) for value in cell["quantiles"].values())
    observed = "not known" if cell["y"] is None else number(cell["y"])
    when = "" if cell["time"] is None else f" at {cell['time']}"
    lines = [
        f"Node {printable(cell['node'])}{when}, {lead_time([cell['horizon']])}",
        f"  {cell['family']}: median {number(cell['median'])}, mean {number(cell['mean'])}, "
        f"90% interval {low} to {high}; observed {observed}",
    ]
    if cell["input_age"]:
        lines.append(f"  Its last reading was {count(int(cell['input_age']), 'step')} old.")
    if "epistemic_variance" in cell:
        lines += [
            f"  It is a mixture of draws, with aleatoric variance "
            f"{number(cell['aleatoric_variance'])} and epistemic variance "
            f"{number(cell['epistemic_variance'])}.",
            "  The graph term, eta and the neighbours' effects are means over the draws.",
        ]
    blocks = ["\n".join(lines)]
    for name, units in parameter_units(cell["family"]).items():
        parameter = cell["parameters"][name]
        value = number(parameter["value"])
        result = f"in each draw, {value} on average" if "draws" in parameter else f"= {value}"
        heading = f"{name} = {units.inverse('eta')} {result}: {units.role}"
        blocks.append(f"{heading}\n{_term_table(parameter, units).text()}")
        if _is_moved(parameter):
            blocks.append(_neighbour_table(parameter["neighbours"]).text())
        elif parameter["neighbours"]:
            blocks.append(f"  No neighbour moved {name}.")
    if any(map(_is_moved, cell["parameters"].values())):
        blocks.append(
            "A neighbour's effect is how much the graph term would fall if it were an average\n"
            "neighbour. Neighbours interact, so their effects need not sum to the graph term."
        )
    return "\n\n".join(blocks)


def _is_moved(parameter: dict[str, Any]) -> bool:
    return any(neighbour["effect"] for neighbour in parameter["neighbours"])


def _term_table(parameter: dict[str, Any], units: Units) -> Table:
    terms = parameter["terms"]
    entries = [(term["term"], term["input"] or "", term["value"]) for term in terms]
    if len(terms) > _MOST_TERMS + 1:
        rest = entries[_MOST_TERMS:]
        entries[_MOST_TERMS:] = [(f"{len(rest)} smaller terms", "", sum(e[2] for e in rest))]
    entries.append(("sum (eta)", "", parameter["eta"]))
    # Decimals by the largest learned effect, so that the column lines up and visibly sums.
    largest = max((abs(t["value"]) for t in terms if t["kind"] not in FIXED_KINDS), default=0) or 1
    decimals = max(0, 3 - math.floor(math.log10(largest)))
    rows = [
        (
            name,
            shown,
            f"{value:+,.{decimals}f}",
            number(math.exp(min(value, 700))) if units.ratio else ABSENT,
        )
        for name, shown, value in entries
    ]
    return Table(("term", "input", "effect", "multiplies by"), rows).trimmed()


def _neighbour_table(neighbours: list[dict[str, Any]]) -> Table:
    rows = [
        (n["node"], n["relation"], number(n["value"]), number(n["effect"], 3, sign=True))
        for n in neighbours[:_MOST_NEIGHBOURS]
    ]
    shown = f" (top {len(rows)} of {len(neighbours)})" if len(rows) < len(neighbours) else ""
    return Table((f"neighbour{shown}", "relation", "last reading", "effect"), rows).trimmed()
