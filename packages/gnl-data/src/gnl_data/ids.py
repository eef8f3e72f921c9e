"""Node ids, which are text and are never matched by position."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from gnl_data.errors import DataError, listing


def check_ids(nodes: Iterable[object]) -> tuple[str, ...]:
    """The ids as text, each of which must occur once."""
    ids = tuple(map(str, nodes))
    if len(set(ids)) < len(ids):
        repeated = [node for node, count in Counter(ids).items() if count > 1]
        raise DataError(f"Node ids occur more than once: {listing(repeated)}. Give each its own.")
    return ids


def positions(nodes: Iterable[str], among: Sequence[str]) -> np.ndarray:
    """Where each id stands in `among`, or -1."""
    place = {node: position for position, node in enumerate(among)}
    return np.array([place.get(node, -1) for node in nodes], dtype=np.int64)


def respell(nodes: Sequence[str], like: Iterable[str]) -> tuple[str, ...]:
    """Give an id the spelling that it has in `like`, where only letter case tells them apart."""
    known = set(like)
    unused = known.difference(nodes)
    if not unused:
        return tuple(nodes)
    theirs, ours = (Counter(node.casefold() for node in side) for side in (known, nodes))
    spelling = {
        key: node for node in unused if theirs[key := node.casefold()] == 1 and ours[key] == 1
    }
    return tuple(spelling.get(node.casefold(), node) for node in nodes)


def near_miss(nodes: Sequence[str], known: Sequence[str]) -> tuple[str, str] | None:
    """An id and a known one that look like two spellings of the same."""

    def loose(node: str) -> str:
        # Spreadsheets drop leading zeros, pandas adds ".0", and R puts an X before a digit.
        bare = re.sub(r"^x?0*(?=\d)|\.0$", "", node.casefold())
        return "".join(filter(str.isalnum, bare))

    near = {loose(node): node for node in known}
    return next(((node, near[loose(node)]) for node in nodes if loose(node) in near), None)


def mismatch_hint(nodes: Sequence[str], known: Sequence[str]) -> str:
    """A sentence on why ids do not match: a near miss if there is one, or else what is known."""
    if pair := near_miss(nodes, known):
        return f"Ids are compared as text, so {pair[0]!r} is not {pair[1]!r}."
    return f"The ids there include {listing(known[:3])}." if known else "No ids are listed there."
