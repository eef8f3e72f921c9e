"""The gate's answer, as data and as text."""

import textwrap
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import polars as pl

from gnl_eval.explain.text import Table, count, listing, number, percent, printable
from gnl_eval.gate.evidence import Contrast
from gnl_eval.gate.rules import LABELS, Finding, Thresholds, change_text, interval_text

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
_LATER = "the matrix, the Bayesian stream and the health track."
_GROUPINGS = {"node": "node", "time_of_day": "time of day", "input_age": "missingness"}
_GROUPS = {"node": "node", "time_of_day": "hour of the day", "input_age": "age of last reading"}
_EXTREMES = 5


@dataclass(frozen=True)
class Verdict:
    """Whether a probe's candidate has earned its graph stream.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        reasons: Why, in sentences.
        findings: What the rules make of each score.
        contrast: The differences, with their breakdown.
        thresholds: As the contract fixed them.
        unfinished: Each run that failed or has not been fitted, and why.
        contract_hash: Of the contract.
        is_replication: Whether the probe follows one that passed on other data.
    """

    verdict: str
    reasons: list[str]
    findings: dict[str, Finding]
    contrast: Contrast
    thresholds: Thresholds
    unfinished: dict[str, str]
    contract_hash: str
    is_replication: bool = False

    @property
    def exit_code(self) -> int:
        """0 for a pass, 1 for a fail, 3 if inconclusive."""
        return _EXIT_CODES[self.verdict]

    @property
    def next_step(self) -> str:
        """What the verdict asks for."""
        if self.verdict != "pass":
            where = f"see where it helps and hurts, by {groupings(self.contrast)}"
            return f"Diagnose before building on the graph: {where}."
        return (
            f"Run {_LATER}" if self.is_replication else f"Replicate on PEMS-BAY, then run {_LATER}"
        )

    def to_json(self) -> dict[str, Any]:
        """Plain values, with the whole breakdown under `diagnosis`."""
        return {
            "verdict": self.verdict,
            "reasons": self.reasons,
            "next": self.next_step,
            "seeds": self.contrast.seeds,
            "unfinished": self.unfinished,
            "scores": {name: finding.to_json() for name, finding in self.findings.items()},
            "thresholds": asdict(self.thresholds),
            "contract_hash": self.contract_hash,
            "diagnosis": {by: table.to_dicts() for by, table in self.contrast.breakdown.items()},
        }

    def format(self) -> str:
        """For a terminal. Anything but a pass comes with the diagnosis."""
        arms = printable(f"{self.thresholds.candidate} minus {self.thresholds.reference}")
        unfinished = [f"{name}: {why}" for name, why in self.unfinished.items()]
        blocks = [f"Verdict: {self.verdict}\n{_bullets(self.reasons)}"]
        if self.findings:
            heading = f"{arms}, on the test part, over {count(len(self.contrast.seeds), 'seed')}"
            blocks.append(f"{heading}\n{findings_table(self.findings).text()}")
        if unfinished:
            blocks.append(f"Unfinished runs\n{_bullets(unfinished)}")
        blocks.append(textwrap.fill(f"Next: {self.next_step}", 96))
        if self.verdict != "pass" and self.findings:
            blocks.append(_bullets(diagnosis(self.contrast)))
            blocks += [breakdown_table(self.contrast, by).text() for by in self.contrast.breakdown]
        return "\n\n".join(blocks)


def _bullets(sentences: list[str]) -> str:
    return "\n".join(
        textwrap.fill(printable(s), 96, initial_indent="  - ", subsequent_indent="    ")
        for s in sentences
    )


def findings_table(findings: dict[str, Finding]) -> Table:
    """A row a score: both arms, the change, its interval, and what the rules make of it."""
    rows = []
    for name, finding in findings.items():
        d = finding.difference
        better = f"{sum(value < 0 for value in d.by_seed)} of {len(d.by_seed)}"
        arms = (
            f"{s:.4f}" if 0 <= s < 1 else number(s, 5)
            for s in map(fmean, (d.candidate, d.reference))
        )
        rows.append(
            (
                LABELS[name],
                *arms,
                change_text(name, d),
                interval_text(name, d),
                better,
                finding.status,
            )
        )
    header = (
        "score",
        "candidate",
        "reference",
        "change",
        "95% interval",
        "seeds better",
        "reading",
    )
    return Table(header, rows)


def groupings(contrast: Contrast) -> str:
    """What a contrast is broken down by. Not all data have a time of day, or any times."""
    return listing([_GROUPINGS[by] for by in contrast.breakdown or ["node"]])


def diagnosis(contrast: Contrast) -> list[str]:
    """Where the candidate's NLL is lower than the reference's, in a sentence for each grouping."""
    plural = {
        "node": "nodes",
        "time_of_day": "hours of the day",
        "input_age": "bands of age of the last reading",
    }
    sentences = []
    for by, table in contrast.breakdown.items():
        if len(table) < 2:
            continue
        ranked = [
            f"{group} ({nll:+.3f})"
            for group, nll in table.sort("nll").select("group", "nll").iter_rows()
        ]
        sentences.append(
            f"The candidate's NLL is lower in {(table['nll'] < 0).sum():,} of {len(table):,} "
            f"{plural[by]}: best {ranked[0]}, worst {ranked[-1]}."
        )
    return sentences


def breakdown_table(contrast: Contrast, by: str) -> Table:
    """The changes in each group; of many nodes, the best and worst few."""
    table = contrast.breakdown[by]
    title = _GROUPS[by]
    if by == "node":
        table = table.sort("nll", maintain_order=True)
        if len(table) > 2 * _EXTREMES:
            table = pl.concat([table.head(_EXTREMES), table.tail(_EXTREMES)])
            title = f"best and worst {_EXTREMES} nodes"
    rows = [
        (
            str(row["group"]),
            f"{row['cells']:,}",
            f"{row['nll']:+.4f}",
            *(
                percent(row[name] / base if (base := row[f"reference_{name}"]) else None, 2, True)
                for name in ("crps", "mae")
            ),
        )
        for row in table.iter_rows(named=True)
    ]
    return Table((title, "cells", "NLL change", "CRPS change", "MAE change"), rows)
