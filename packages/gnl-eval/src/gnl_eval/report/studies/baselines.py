"""The findings of the statistical baselines: neighbour summaries, R's accuracy and its cost."""

from dataclasses import dataclass
from statistics import fmean

import polars as pl

from gnl_eval.explain.text import ABSENT, Table, listing, number, percent
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import change_text, interval_text
from gnl_eval.report.page import Page
from gnl_eval.report.studies.effects import add_forest
from gnl_eval.report.studies.overlay import add_overlay
from gnl_eval.report.studies.words import (
    UNCLEAR,
    compare,
    is_too_short,
    main_score,
    outcome,
    reading,
    than,
)

_GRAPH, _LOCAL = "graph_namlss", "namlss"


@dataclass(frozen=True)
class _Arm:
    """An arm with a finished run. If R fitted it, `r_fits` has a row a seed and horizon."""

    name: str
    model: str
    method: str
    summaries: bool
    cells: int
    seconds: float
    r_fits: pl.DataFrame | None

    @property
    def doubt(self) -> str | None:
        """What did not converge, if anything."""
        if self.r_fits is None:
            return None
        if not self.r_fits["converged"].all():
            return "optimiser"
        return "chain" if False in self.r_fits["mixed"].to_list() else None


@dataclass(frozen=True)
class _Rows:
    """The arms that learned from the same targets."""

    label: str
    arms: list[_Arm]

    def find(self, model: str, summaries: bool, method: str = "optimiser") -> _Arm | None:
        """The first arm of that description."""
        wanted = (model, summaries, method)
        return next((a for a in self.arms if (a.model, a.summaries, a.method) == wanted), None)


def add_findings(page: Page, evidence: Evidence) -> None:
    """Answer whether summaries are enough, then set GraphNAMLSS beside R on equal rows."""
    groups = _groups(evidence)
    _add_summaries(page, evidence, groups)
    for rows in groups:
        if any(arm.r_fits is not None for arm in rows.arms):
            _add_against_r(page, evidence, rows)
    _add_fits(page, groups)
    for rows in groups[::-1]:
        local = [arm for arm in rows.arms if not arm.summaries]
        peers = [arm.name for arm in local if arm.r_fits is not None]
        if peers and (ours := rows.find(_LOCAL, False)):
            add_overlay(page, evidence, ours.name, peers)
            break


def _groups(evidence: Evidence) -> list[_Rows]:
    """The finished arms by the number of their training targets, most first."""
    arms, is_whole, in_r = [], {}, evidence.extras("r_fits")
    for name, runs in evidence.runs.items():
        if not runs:
            continue
        model = evidence.bundle.contract["arms"][name]["model"]
        fits = [run.document("fit") for run in runs.values()]
        cells, seconds = fits[0]["training_cells"], fmean(fit["fit_seconds"] for fit in fits)
        accounts = [table.with_columns(seed=seed) for seed, table in in_r.get(name, {}).items()]
        r_fits = pl.concat(accounts, how="diagonal_relaxed") if accounts else None
        method = "optimiser" if r_fits is None else model["r"]["method"]
        arms.append(_Arm(name, model["name"], method, model["summaries"], cells, seconds, r_fits))
        is_whole[cells] = cells >= fits[0]["split"]["train"]["cells"]
    return [
        _Rows(
            f"{'all' if is_whole[cells] else 'a subsample of'} {cells:,} training targets",
            [arm for arm in arms if arm.cells == cells],
        )
        for cells in sorted(is_whole, reverse=True)
    ]


def _add_summaries(page: Page, evidence: Evidence, groups: list[_Rows]) -> None:
    page.text(
        evidence.bundle.contract.get("question") or "Are simple neighbour summaries enough?",
        "They are the weighted mean of the neighbours' current values, its recent change and their",
        "spread, added as local features. They are enough unless GraphNAMLSS, with its learned",
        "graph stream, beats every model that has them, on the test part.",
    )
    judged = [(rows, *_judge(evidence, rows)) for rows in groups]
    answers = [f"On {rows.label}: {verdict}." for rows, verdict, _ in judged if verdict]
    if answers:
        page.answer(*answers)
    else:
        page.answer("This study cannot say: it has no two finished arms that would show it.")
    for rows, _, sentences in judged:
        if sentences:
            page.text(f"On {rows.label}:")
            page.bullets(sentences)


def _judge(evidence: Evidence, rows: _Rows) -> tuple[str | None, list[str]]:
    """The answer on these rows, if they give one, and the comparisons behind it."""
    graph, local = rows.find(_GRAPH, False), rows.find(_LOCAL, False)
    summarised = [arm for arm in rows.arms if rows.find(arm.model, True, arm.method) is arm]
    twins = {
        arm.name: (arm.name, twin.name)
        for arm in summarised
        if (twin := rows.find(arm.model, False, arm.method))
    }
    added, problems = compare(evidence, twins)
    sentences = [f"With summaries, {twins[name][1]} is {outcome(c)}." for name, c in added.items()]
    if graph is None:
        return None, sentences + problems
    rivals = [*filter(None, [local]), *(arm for arm in summarised if arm.model != _GRAPH)]
    against, more = compare(evidence, {arm.name: (graph.name, arm.name) for arm in rivals})
    sentences += [f"Against {name}, {graph.name} is {outcome(c)}." for name, c in against.items()]
    whole = against.pop(local.name, None) if local else None
    helps = whole is not None and reading(whole) == "better"
    ours = rows.find(_LOCAL, True)
    matching = [name for name, c in against.items() if reading(c) != "better"]
    if not against:
        verdict = None
    elif is_too_short(*against.values()):
        verdict = "there is no answer, as the test part has too few times"
    elif not matching:
        verdict = "no, the graph stream does better"
    elif whole and not helps and all(reading(c) != "better" for c in added.values()):
        verdict = "neither summaries nor the graph stream clearly help"
    else:
        verdict = f"yes, the graph stream is not clearly better than {listing(matching)}"
    if verdict and whole and helps and ours and ours.name in added:
        share = _gain(added[ours.name]) / _gain(whole)
        if share > 0:
            verdict += f". Summaries give NAMLSS {percent(share, 0)} of the stream's gain"
    return verdict, sentences + problems + more


def _gain(contrast: Contrast) -> float:
    return -contrast.scores[main_score(contrast)].mean


def _add_against_r(page: Page, evidence: Evidence, rows: _Rows) -> None:
    graph, peers = rows.find(_GRAPH, False), [a for a in rows.arms if a.r_fits is not None]
    page.section(f"GraphNAMLSS against R, on {rows.label}")
    if graph is None:
        page.text("No GraphNAMLSS fit on the same targets finished, so there is no fair contest.")
        return
    compared, problems = compare(evidence, {arm.name: (graph.name, arm.name) for arm in peers})
    page.bullets(problems)
    if not compared:
        return
    ratios = {arm.name: arm.seconds / max(graph.seconds, 0.01) for arm in peers}
    readings = {name: reading(contrast) for name, contrast in compared.items()}
    standing = [
        f"{than(word)} {listing(names, len(names))}"
        for word in ("better", UNCLEAR, "worse")
        if (names := [name for name in readings if readings[name] == word])
    ]
    span = dict.fromkeys(number(end(ratios.values()), 2) for end in (min, max))
    doubtful = [f"{arm.name} ({arm.doubt})" for arm in peers if arm.doubt]
    page.answer(
        f"In CRPS, {graph.name} is {'; '.join(standing)}.",
        f"It was fitted in {number(graph.seconds, 2)} s, and R took {' to '.join(span)} times as",
        "long.",
        f"Read with care, since these did not converge: {listing(doubtful)}." if doubtful else "",
    )
    seconds = {arm.name: number(arm.seconds, 2) for arm in peers}
    header = ("against", "CRPS", "95% interval", "NLL", "R's seconds", "times as long")
    lines = [
        (name, *_differences(contrast), seconds[name], number(ratios[name], 2))
        for name, contrast in compared.items()
    ]
    page.table(Table(header, lines))
    title = f"{graph.name} minus each R model"
    add_forest(page, evidence, f"against_r_{graph.cells}", title, compared)


def _differences(contrast: Contrast) -> tuple[str, str, str]:
    crps, nll = contrast.scores["crps"], contrast.scores.get("nll")
    return (
        change_text("crps", crps),
        interval_text("crps", crps) if crps.interval else ABSENT,
        change_text("nll", nll) if nll else ABSENT,
    )


def _add_fits(page: Page, groups: list[_Rows]) -> None:
    arms = [arm for rows in groups for arm in rows.arms]
    if not arms:
        return
    fits = [arm.r_fits for arm in arms if arm.r_fits is not None]
    versions = sorted({version for table in fits for version in table["version"]})
    page.section("Fits")
    page.text(
        "Arms with the same number of training targets learned from the very same ones. Seconds",
        "are on the clock, for the fit alone, without forecasting or scoring: fit one arm at a",
        "time to compare them. Of R's, those inside the package's own call are shown too. Only",
        "the neural models read the validation part, to choose when to stop and whether to widen.",
        f"R ran as {'; '.join(versions)}." if versions else "",
    )
    header = ("arm", "training targets", "seconds", "in the package", "converged", "split R-hat")
    lines = [(a.name, f"{a.cells:,}", number(a.seconds, 2), *_r_columns(a)) for a in arms]
    page.table(Table(header, lines).trimmed())


def _r_columns(arm: _Arm) -> tuple[str, str, str]:
    if arm.r_fits is None:
        return ABSENT, ABSENT, ABSENT
    rhat = max(arm.r_fits["rhat"].drop_nulls(), default=None)
    return (
        number(sum(arm.r_fits["seconds"]) / arm.r_fits["seed"].n_unique(), 2),
        f"no: the {arm.doubt}" if arm.doubt else "yes",
        ABSENT if rhat is None else f"{rhat:.2f}",
    )
