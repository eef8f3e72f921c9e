"""Match the names and times in rules with a panel's."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from gnl_data.errors import DataError, listing, suggestion
from gnl_data.groups import NEED_PREFIX, RESPONSE_PREFIX, member_name
from gnl_data.panel import Panel
from gnl_data.readers.cells import tidy_name
from gnl_data.screening.rules import Forbid, Invalid, Rule, Rules
from gnl_data.timeline import Timeline

_PREFIX = re.compile(f"^({NEED_PREFIX}|{RESPONSE_PREFIX})", re.IGNORECASE)


def match_rules(rules: Rules, panel: Panel, source: str) -> tuple[Rules, list[str]]:
    """The rules with ids in place of their names, and the optional names that matched nothing."""
    named = [name for _, listed in rules for rule in listed for name in rule.series]
    named += [name for rule in rules.forbid for name in rule.partners]
    found = find_series(named, panel.nodes)
    unmatched: list[str] = []

    def ids(names: Sequence[str], rule: Rule, place: str) -> tuple[str, ...]:
        for name in (name for name in names if not found[name]):
            if not rule.optional:
                raise DataError(f"{place}: {_no_series(name, panel)}")
            unmatched.append(name)
        return tuple(dict.fromkeys(node for name in names for node in found[name]))

    matched: dict[str, list[Rule]] = {}
    for section, listed in rules:
        matched[section] = []
        for number, rule in enumerate(listed, 1):
            place = f"{source}, rule {number} of {section}"
            sides = {"series": ids(rule.series, rule, place)}
            if isinstance(rule, Forbid):
                sides["partners"] = ids(rule.partners, rule, place)
                if all(sides.values()) and len({*sides["series"], *sides["partners"]}) == 1:
                    raise DataError(f"{place}: both sides are the same series. Name two.")
            if all(sides.values()):
                if isinstance(rule, Invalid):
                    _check_times(rule, panel.timeline, place)
                matched[section].append(rule.model_copy(update=sides | {"optional": False}))
    return Rules.model_validate(matched), list(dict.fromkeys(unmatched))


def find_series(names: Iterable[str], nodes: Sequence[str]) -> dict[str, list[str]]:
    """The ids that each name stands for, which may be none."""
    spellings = {node: _spellings(node) for node in nodes}
    return {name: _find(name, spellings) for name in names}


def invalid_rows(rule: Invalid, timeline: Timeline) -> slice:
    """The rows of the timeline that a rule voids."""
    start = _row(rule.since, timeline) if rule.since else 0
    stop = _row(rule.before, timeline) if rule.before else timeline.length
    return slice(*(min(max(row, 0), timeline.length) for row in (start, stop)))


def _row(time: str, timeline: Timeline) -> int:
    is_year = timeline.kind != "integer" and re.fullmatch(r"\d{4}", time)
    return timeline.row(f"{time}-01-01" if is_year else time)


def _check_times(rule: Invalid, timeline: Timeline, place: str) -> None:
    rows = []
    for time in filter(None, (rule.since, rule.before)):
        try:
            rows.append(_row(time, timeline))
        except DataError:
            raise DataError(
                f"{place}: {time!r} is not a time of this series, or is ambiguous. "
                f"Write it like {timeline.label(0)}."
            ) from None
    if rows[0] > rows[-1]:
        raise DataError(f"{place}: 'since' is later than 'before'. Swap them, or write two rules.")


def _find(name: str, spellings: dict[str, set[str]]) -> list[str]:
    """The series with this very id or, failing that, all that the name describes."""
    if name in spellings:
        return [name]
    pattern = re.sub(r"[?\[]", r"[\g<0>]", _loose(name))  # Only * is special.
    return [node for node, own in spellings.items() if any(fnmatchcase(s, pattern) for s in own)]


def _spellings(node: str) -> set[str]:
    whole = (node, member_name(node))
    return {_loose(name) for each in whole for name in (each, _PREFIX.sub("", each))}


def _loose(name: str) -> str:
    return " ".join(tidy_name(name).casefold().replace("_", " ").split())


def _no_series(name: str, panel: Panel) -> str:
    if find_series([name], list(panel.covariates))[name]:
        return f"{listing([name])} is a covariate, not a series. Leave it out with --ignore."
    return (
        f"{listing([name])} matches no series. {suggestion(name, panel.nodes)} "
        "If these data may lack it, give the rule 'optional: true'."
    )
