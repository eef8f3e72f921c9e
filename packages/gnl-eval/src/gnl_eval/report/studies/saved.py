"""What an arm's finished runs have saved, over its seeds."""

from statistics import fmean

import polars as pl

from gnl_eval.gate.evidence import Evidence
from gnl_eval.runs.layout import SavedRun


def first_run(evidence: Evidence, arm: str) -> SavedRun:
    """The first seed's run, of an arm that has finished one."""
    return next(iter(evidence.runs[arm].values()))


def mean_score(evidence: Evidence, arm: str, score: str) -> float:
    """A test score's mean over the seeds."""
    return fmean(run.document("metrics")[score] for run in evidence.runs[arm].values())


def extras(evidence: Evidence, name: str) -> dict[str, dict[int, pl.DataFrame]]:
    """One of the tables that only some runs have: by seed, for the arms that have it."""
    found = {
        arm: {seed: table for seed, run in runs.items() if (table := run.extra(name)) is not None}
        for arm, runs in evidence.runs.items()
    }
    return {arm: tables for arm, tables in found.items() if tables}
