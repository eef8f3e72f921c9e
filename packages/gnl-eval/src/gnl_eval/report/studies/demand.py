"""The findings of the demand study: whether flows between zones help to forecast pickups."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import polars as pl

from gnl_eval.explain.text import ABSENT, Table, count, listing, number, percent
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.report.figures.diagnostics import calibration_panels
from gnl_eval.report.page import Page
from gnl_eval.report.studies.demand_pairs import Reduction, reduction_figure, reduction_table
from gnl_eval.report.studies.words import (
    TOO_SHORT,
    UNCLEAR,
    change,
    compare,
    is_too_short,
    reading,
    than,
)
from gnl_eval.runs.bundle import LEVELS
from gnl_eval.runs.record import fair_coverage

_ENCODERS = {"graphsage": "GraphSAGE", "gat": "GAT"}
_VERBS = {"better": "help", "worse": "do harm", UNCLEAR: "make no clear difference"}
# A feature's group, by how its name begins.
_GROUPS = {"nearest nodes": "^nearest_", "messages": "^(in|out)_", "embedding": "^embedding_"}
# The distance from a uniform PIT, and from 90% coverage, that still counts as calibrated.
_KS_SLACK, _COVERAGE_SLACK = 0.05, 0.02

Pair = tuple[str, str]


@dataclass(frozen=True)
class _Roles:
    """The arms by what their settings make them. `steps` names what each pair of trees tests."""

    trees: list[str]
    steps: dict[Pair, str]
    graph_namlss: str | None
    namlss: str | None

    @classmethod
    def of(cls, arms: dict[str, Any]) -> "_Roles":
        def first(model: str) -> str | None:
            return next((arm for arm in arms if arms[arm]["model"]["name"] == model), None)

        trees = {
            a: _inputs(c["model"]) for a, c in arms.items() if c["model"]["name"] == "lightgbm"
        }
        by_inputs = {inputs: arm for arm, inputs in reversed(trees.items())}
        steps = {}
        for arm, (messages, encoder) in trees.items():
            without = by_inputs.get((messages and encoder is not None, None))
            if without and (messages or encoder):
                steps[arm, without] = f"{_ENCODERS[encoder]} embeddings" if encoder else "Messages"
        return cls(list(trees), steps, first("graph_namlss"), first("namlss"))


def _inputs(model: dict[str, Any]) -> tuple[bool, str | None]:
    messages = model["trees"]["messages"]
    return model["summaries"] if messages is None else messages, model["trees"]["embedding"]


def add_findings(page: Page, evidence: Evidence) -> None:
    """Say whether messages and embeddings help the trees, and how GraphNAMLSS compares."""
    roles = _Roles.of(evidence.bundle.contract["arms"])
    finished = [arm for arm in roles.trees if evidence.runs[arm]]
    best = min(finished, key=lambda arm: evidence.mean_score(arm, "mae"), default=None)
    plain = next(
        (without for (_, without), what in roles.steps.items() if what == "Messages"), None
    )
    ours = roles.graph_namlss
    wanted = [
        *roles.steps,
        *((arm, plain) for arm, _ in roles.steps),
        (ours, best),
        (ours, roles.namlss),
    ]
    pairs = {f"{a} over {b}": (a, b) for a, b in wanted if a and b}
    compared, problems = compare(evidence, pairs)
    contrasts = {pairs[name]: contrast for name, contrast in compared.items()}

    question = "Do messages along the graph, or embeddings of it, improve LightGBM's forecasts?"
    page.text(evidence.bundle.contract.get("question") or question)
    page.answer(_lead(roles, contrasts, plain))
    sentences = [
        f"{what} {_VERBS[reading(contrasts[pair])]}: {pair[0]} against {pair[1]} has "
        f"{change(contrasts[pair])}."
        for pair, what in roles.steps.items()
        if pair in contrasts
    ]
    page.bullets([*sentences, *_namlss_sentences(evidence, roles, best, contrasts), *problems])
    _add_errors(page, evidence)
    _add_reductions(page, [r for name, c in compared.items() if (r := Reduction.of(name, c))])
    _add_calibration(page, evidence, roles)
    _add_graph(page, evidence, finished)


def _lead(roles: _Roles, contrasts: dict[Pair, Contrast], plain: str | None) -> str:
    tested = {pair: what for pair, what in roles.steps.items() if pair in contrasts}
    if not tested:
        return "There is nothing to compare."
    if is_too_short(*contrasts.values()):
        return TOO_SHORT
    better = [pair for pair, contrast in contrasts.items() if reading(contrast) == "better"]
    names = {pair: what.replace("Messages", "messages") for pair, what in tested.items()}
    gains = listing([name for pair, name in names.items() if pair in better])
    rest = listing([name for pair, name in names.items() if pair not in better])
    winners = [arm for arm, _ in tested if (arm, plain) in better]
    if winners and not gains:
        return (
            f"Only together: no single step clearly helps, but {plain} loses to {listing(winners)}."
        )
    if not gains:
        return f"No: {rest} bring no clear gain."
    if not winners and any(reference == plain for _, reference in tested):
        return f"No: {gains} improve on messages, but nothing clearly beats using no graph at all."
    return f"Partly: {gains} help, but {rest} do not." if rest else f"Yes: {gains} help."


def _namlss_sentences(
    evidence: Evidence, roles: _Roles, best: str | None, contrasts: dict[Pair, Contrast]
) -> list[str]:
    ours, sentences = roles.graph_namlss, []
    if not ours or not evidence.runs[ours]:
        return []
    if best and (contrast := contrasts.get((ours, best))):
        mae, rmse = (
            " against ".join(number(evidence.mean_score(arm, score)) for arm in (ours, best))
            for score in ("mae", "rmse")
        )
        sentences.append(
            f"In MAE, {ours} is {than(reading(contrast))} {best}, "
            f"the best of the trees: {mae} ({change(contrast)}). Their RMSE is {rmse}."
        )
    if roles.namlss and (contrast := contrasts.get((ours, roles.namlss))):
        sentences.append(
            f"Its graph terms {_VERBS[reading(contrast)]}: against {roles.namlss} it has "
            f"{change(contrast)}."
        )
    metrics = [run.document("metrics") for run in evidence.runs[ours].values()]
    coverage, distance = (
        fmean(fair_coverage(m) or 0 for m in metrics),
        evidence.mean_score(ours, "pit_ks"),
    )
    verdict = "calibrated" if distance <= _KS_SLACK else "not well calibrated"
    if abs(coverage - 0.9) > _COVERAGE_SLACK:
        verdict = "too narrow" if coverage < 0.9 else "too wide"
    sentences.append(
        f"Its distributions are {verdict}: the 90% intervals cover {percent(coverage)}, and the "
        f"PIT's KS distance is {distance:.3f}."
    )
    return sentences


def _add_errors(page: Page, evidence: Evidence) -> None:
    rows, split, cells_scored = [], None, 0
    for arm, runs in evidence.runs.items():
        if not runs:
            continue
        cells = pl.concat(run.table("forecast", ["y", "mean"]) for run in runs.values())
        of_mean = cells.select((pl.col("y") - pl.col("mean")).abs().mean()).item()
        scores = (evidence.mean_score(arm, "mae"), of_mean, evidence.mean_score(arm, "rmse"))
        rows.append((arm, *map(number, scores)))
        cells_scored = cells["y"].count() // len(runs)
        split = evidence.first_run(arm).document("fit")["split"]["test"]
    if split is None:
        return
    span = f" from {split['start']} to {split['end']}" if split["start"] else ""
    page.section("Errors")
    page.text(
        f"On {count(cells_scored, 'test cell')}{span},",
        "averaged over seeds. MAE scores a distribution's median, but the trees forecast only a",
        "mean. Where most counts are zero the median has a large head start, so the MAE of the",
        "mean and the RMSE compare like with like.",
    )
    page.table(Table(("arm", "MAE", "MAE of the mean", "RMSE"), rows))


def _add_reductions(page: Page, reductions: list[Reduction]) -> None:
    if not reductions:
        return
    page.section("Paired tests")
    page.text(
        f"Each of the {count(reductions[0].plain.n, 'test timestamp')} gives one reduction in MAE,",
        "averaged over nodes and seeds. The t interval, the t-test and Cohen's dz take timestamps",
        "to be independent, which they rarely are. The robust interval comes from a block",
        "bootstrap over time, and decides: a gain is clear if it excludes zero and all seeds but",
        "one agree. The best of the trees is picked on the test part, which favours the trees.",
    )
    page.table(reduction_table(reductions))
    page.figure(
        "reductions",
        reduction_figure(reductions),
        "Paired reductions in MAE",
        "The thick blue bar is the robust 95% interval, and the thin orange one the t interval.",
        "Neither is widened for the number of pairs.",
    )


def _add_calibration(page: Page, evidence: Evidence, roles: _Roles) -> None:
    arms = [arm for arm in (roles.graph_namlss, roles.namlss) if arm and evidence.runs[arm]]
    if not arms:
        return
    rows = []
    for arm in arms:
        metrics = [run.document("metrics") for run in evidence.runs[arm].values()]
        shares = [m.get("pit_coverage") or m["coverage"] for m in metrics]
        covered = (percent(fmean(share[level] for share in shares)) for level in LEVELS)
        rows.append((arm, *covered, f"{evidence.mean_score(arm, 'pit_ks'):.3f}"))
    page.section("Calibration")
    page.text(
        "The share of test cells in each central interval. For counts it is judged by the PIT,",
        "since a discrete interval covers more than its level. Point forecasts have none.",
    )
    page.table(Table(("arm", *(percent(float(level), 0) for level in LEVELS), "PIT KS"), rows))
    seed, run = next(iter(evidence.runs[arms[0]].items()))
    page.figure(
        "calibration",
        calibration_panels(run.forecast().pit()),
        f"Calibration of {arms[0]}, seed {seed}",
        "A calibrated forecast follows the dashed lines.",
    )


def _add_graph(page: Page, evidence: Evidence, trees: list[str]) -> None:
    described, gains = (evidence.extras(name) for name in ("graph_facts", "tree_gain"))
    tables = {arm: list(described.get(arm, {}).values()) for arm in trees}
    graph = next((each[0].row(0, named=True) for each in tables.values() if each), None)
    if graph is None:
        return
    page.section("The graph")
    page.text("Dated edges are summed over the training part only. Self-loops are not counted.")
    facts = {
        "nodes": f"{graph['nodes']:,}",
        "directed edges": f"{graph['edges']:,}",
        "share of all pairs that are edges": percent(graph["density"]),
        "edges whose reverse is one too": percent(graph["reciprocity"]),
        "median number of incoming edges": f"{graph['median_degree']:,g}",
        "nodes without an edge": f"{graph['isolated']:,}",
        "connected parts among the others": f"{graph['components']:,}",
        "total weight": number(graph["weight"]),
        "weight on the heaviest tenth of the edges": percent(graph["heaviest_share"]),
    }
    page.table(Table(("measure", "value"), list(facts.items())))
    page.text(
        "How much the trees lean on each group of features: its share of their gain in training,",
        "which shows use, not benefit. Reconstruction is the correlation between an",
        "embedding's score for a pair of nodes and the pair's weight.",
    )
    rows = [(arm, *_gain_shares(gains[arm]), _reconstruction(each)) for arm, each in tables.items()]
    page.table(Table(("arm", *_GROUPS, "all else", "reconstruction"), rows).trimmed())


def _gain_shares(by_seed: dict[int, pl.DataFrame]) -> list[str]:
    gain = pl.concat(by_seed.values())
    member = [pl.col("feature").str.contains(pattern) for pattern in _GROUPS.values()]
    groups = [gain.filter(each)["share"] for each in (*member, ~pl.any_horizontal(member))]
    return [percent(float(g.sum()) / len(by_seed), 2) if len(g) else ABSENT for g in groups]


def _reconstruction(tables: list[pl.DataFrame]) -> str:
    fits = [fit for table in tables if (fit := table["reconstruction"][0]) is not None]
    return f"{fmean(fits):.2f}" if fits else ABSENT
