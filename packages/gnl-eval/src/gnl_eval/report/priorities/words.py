"""What the priorities say, in sentences and small tables for a page or a terminal."""

import math

import polars as pl

from gnl_eval.explain.text import ABSENT, Table, count, listing, number, percent
from gnl_eval.priorities.accuracy import NAIVE
from gnl_eval.priorities.indices import CAVEAT, STRATEGIC
from gnl_eval.priorities.result import Priorities
from gnl_eval.report.priorities.sheet import plain

_SHOWN = 5
_BY_CHANCE = 0.05


def summary(result: Priorities) -> str:
    """The answer and the first few pairs, for a terminal."""
    first = result.pairs.filter(pl.col("priority") > 0).head(_SHOWN)
    table = [pair_table(result, first).text()] if len(first) else []
    return "\n\n".join([" ".join(answer(result)), *table, " ".join([*limits(result), CAVEAT])])


def answer(result: Priorities) -> list[str]:
    """Which pair leads, and how surely; or why none does."""
    pairs, network, top_k = result.pairs, result.network, result.choices.top_k
    sides = f"{count(len(network.needs), 'need')} and {count(len(network.responses), 'response')}"
    if pairs.is_empty():
        shifts = result.about["settings"]["threshold"] == "shifts"
        return [
            "No pair is linked, so there is nothing to rank.",
            f"Among {sides}, no candidate pair moves together "
            + ("more than chance would have it." if shifts else "at all."),
        ]
    gaps, first = int((pairs["brgi"] > 0).sum()), pairs.row(0, named=True)
    counted = (
        f"Of {count(len(pairs), 'linked pair')} among {sides}, {gaps:,} "
        f"{'has' if gaps == 1 else 'have'} a gap, and the decision map makes "
        f"{int((pairs['decision'] == STRATEGIC).sum()) or 'none'} a strategic priority."
    )
    if not gaps:
        return ["No need is forecast to exceed a response that it is linked to.", counted]
    if not first["priority"]:
        return [f"Every pair has a BRGI of {number(first['brgi'], 3)}, so none leads.", counted]
    tied = int((pairs["rank"] == 1).sum()) - 1
    sentences = [
        f"The highest priority is {plain(first['need'])} with {plain(first['response'])}"
        + (f", level with {count(tied, 'other pair')}." if tied else "."),
        f"Its BRGI is {_brgi(first)}.",
        counted,
    ]
    if result.about["draws"]["count"] and len(pairs) > top_k:
        sure = int((pairs.head(top_k)["top_probability"] >= 0.8).sum())
        sentences.append(
            f"Of the top {top_k}, {sure or 'none'} {'stay' if sure > 1 else 'stays'} there in at "
            "least 80% of the forecast's draws."
        )
    return sentences


def limits(result: Priorities) -> list[str]:
    """What weakens these priorities in particular."""
    about, needs = result.about, result.ranking.needs
    sentences = [_chance(result), skill(result)]
    if about["run"]["synthetic"]:
        sentences.append("The data are synthetic.")
    if not about["draws"]["count"]:
        sentences.append("The forecast is a point forecast, so the priorities have no intervals.")
    if alone := [plain(name) for name in needs.filter(links=0)["need"]]:
        sentences.append(
            f"No link means no BRGI, however great the need. That leaves {len(alone):,} unranked: "
            f"{listing(alone, 4)}."
        )
    return list(filter(None, sentences))


def _chance(result: Priorities) -> str:
    """The pairs that passed, against those that would if none were related."""
    tested, passed = (result.about["pairs"][key] for key in ("tested", "passed"))
    found = f"Of {count(tested, 'candidate pair')}, {passed:,} passed"
    if not passed:
        return ""
    if result.about["settings"]["threshold"] == "published":
        return f"{found} the published floor of 0.05, as nearly all would if they were noise."
    expected = _BY_CHANCE * tested
    chance = (
        f"{found} the test for a link, where chance alone would pass about {number(expected, 2)}"
    )
    if passed <= expected + 2 * math.sqrt(expected * (1 - _BY_CHANCE)):
        return f"{chance}: the links may all be chance, so trust the gaps more than the pairing."
    return f"{chance}."


def skill(result: Priorities) -> str:
    """The forecast against the last value, on the needs' and responses' test cells."""
    model, errors = result.about["run"]["model"], result.errors
    own, naive = (float((errors[name] * errors["n"]).sum()) for name in ("mae", "last_value_mae"))
    if model == NAIVE:
        return "The forecast only repeats each series' last value."
    if not naive:
        return ""
    if math.isclose(own, naive):
        return f"On the test part, {model} has the same MAE as the last value on these series."
    side = "lower" if own < naive else "higher"
    change = percent(abs(own / naive - 1))
    return (
        f"On the test part, {model} has a {change} {side} MAE than the last value on these series."
    )


def pair_table(result: Priorities, pairs: pl.DataFrame) -> Table:
    """Pairs with their priority, BRGI and decision."""
    interval = " (95% interval)" if result.about["draws"]["count"] else ""
    is_contested = len(result.pairs) > result.choices.top_k
    header = ["need", "response", "priority", f"in top {result.choices.top_k}", f"BRGI{interval}"]
    rows = [
        [
            *(plain(row[name]) for name in ("need", "response")),
            f"{row['priority']:.2f}",
            percent(row["top_probability"] if is_contested else None, 0),
            _brgi(row),
            f"{row['v']:.2f}",
            row["decision"],
        ]
        for row in pairs.iter_rows(named=True)
    ]
    return Table([*header, "v", "decision"], rows).trimmed()


def plain_table(table: pl.DataFrame, columns: dict[str, str]) -> Table:
    """These columns under these headings, with names plain and numbers short."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return number(value, 3)
        if isinstance(value, int):
            return f"{value:,}"
        return ABSENT if value is None else plain(str(value))

    rows = [[cell(value) for value in row] for row in table.select(*columns).rows()]
    return Table(list(columns.values()), rows).trimmed()


def _brgi(row: dict[str, float]) -> str:
    if row["brgi_lower"] is None:
        return f"{row['brgi']:.3f}"
    return f"{row['brgi']:.3f} ({row['brgi_lower']:.3f} to {row['brgi_upper']:.3f})"
