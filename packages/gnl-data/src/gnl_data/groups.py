"""Two groups of nodes, needs and responses, and the scale on which they are compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gnl_data.errors import DataError, listing

NEED_PREFIX, RESPONSE_PREFIX = "RMD_", "PT_"
_COVARIATE_PREFIXES = ("global_", "war_")
_MEASURE = re.compile(r"(?<=.)_no[mp]$", re.IGNORECASE)


@dataclass(frozen=True)
class Member:
    """A need or a response: its id without `_NoM` or `_NoP`, and its series, mentions first."""

    name: str
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Groups:
    """Each node's group, and the needs and responses, of which there may be none."""

    labels: tuple[str, ...]
    needs: tuple[Member, ...] = ()
    responses: tuple[Member, ...] = ()


def groups_of(
    nodes: Sequence[str], needs: Sequence[str] | None = None, responses: Sequence[str] | None = None
) -> Groups:
    """Find the needs and responses, each given as ids, prefixes or patterns with `*`.

    By default they are the ids that begin `RMD_` and `PT_`, labelled `RMD`, `PT` and, for patient
    counts, `NoP`. Data without both have the one label `all`. If only one group is named, the
    other is its default or, failing that, the rest.
    """
    ours, theirs = _pick(nodes, needs, "needs"), _pick(nodes, responses, "responses")
    if both := sorted(ours & theirs):
        raise DataError(
            f"{listing(nodes[at] for at in both)} would be both needs and responses. "
            "Narrow one of the two."
        )
    rest = set(range(len(nodes))) - ours - theirs
    if not needs:
        ours = _starting(nodes, NEED_PREFIX) & rest or (rest if responses else set())
    if not responses:
        theirs = _starting(nodes, RESPONSE_PREFIX) & rest or (rest if needs else set())
    if not (ours and theirs):
        if needs or responses:
            raise DataError("Every node is in one group, so the other is empty. Narrow it.")
        return Groups(("all",) * len(nodes))
    labels = ["other"] * len(nodes)
    for side, prefix, word in (
        (ours, NEED_PREFIX, "needs"),
        (theirs, RESPONSE_PREFIX, "responses"),
    ):
        label = prefix.rstrip("_") if side <= _starting(nodes, prefix) else word
        for at in side:
            labels[at] = "NoP" if _is_patients(nodes[at]) else label
    return Groups(tuple(labels), _members(nodes, ours), _members(nodes, theirs))


def member_name(node: str) -> str:
    """The id without the suffix that tells mentions from patients."""
    return _MEASURE.sub("", node)


def layout_covariates(headers: Sequence[str]) -> list[str]:
    """The `GLOBAL_` and `WAR_` columns of a table that has `RMD_` and `PT_` columns."""
    if not (_starting(headers, NEED_PREFIX) and _starting(headers, RESPONSE_PREFIX)):
        return []
    return [name for name in headers if name.lower().startswith(_COVARIATE_PREFIXES)]


def signed_log1p(values: np.ndarray) -> np.ndarray:
    """`log1p`, mirrored below zero so that any series has one."""
    return np.sign(values) * np.log1p(np.abs(values))


def log_scales(training: np.ndarray) -> np.ndarray:
    """Each column's largest `log1p`, and at least 1. Scaled values are `log1p` over this."""
    return np.log1p(np.fmax.reduce(np.abs(training), axis=0, initial=0)).clip(min=1)


def _starting(nodes: Sequence[str], prefix: str) -> set[int]:
    return {at for at, node in enumerate(nodes) if node.lower().startswith(prefix.lower())}


def _pick(nodes: Sequence[str], patterns: Sequence[str] | None, role: str) -> set[int]:
    picked: set[int] = set()
    for pattern in patterns or ():
        found = {at for at, node in enumerate(nodes) if pattern in (node, member_name(node))}
        if not found and "*" in pattern:
            like = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
            found = {at for at, node in enumerate(nodes) if like.fullmatch(node)}
        if not (found := found or _starting(nodes, pattern)):
            raise DataError(
                f"No node matches {pattern!r} among the {role}. Give ids, a prefix, or a pattern "
                f"with *. The ids include {listing(nodes, 4)}."
            )
        picked |= found
    return picked


def _members(nodes: Sequence[str], chosen: set[int]) -> tuple[Member, ...]:
    columns: dict[str, list[int]] = {}
    for at in sorted(chosen):
        columns.setdefault(member_name(nodes[at]), []).append(at)
    return tuple(
        Member(name, tuple(sorted(found, key=lambda at: _is_patients(nodes[at]))))
        for name, found in columns.items()
    )


def _is_patients(node: str) -> bool:
    return node.lower().endswith("_nop")
