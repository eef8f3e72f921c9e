"""The report of priorities."""

from collections.abc import Mapping

import polars as pl
from matplotlib.figure import Figure

from gnl_eval.explain.text import Table, count, percent
from gnl_eval.priorities.indices import CAVEAT, DECISIONS
from gnl_eval.priorities.result import Priorities
from gnl_eval.report.page import Page
from gnl_eval.report.priorities import charts, forecasts, words

_MEANINGS = ("high BRGI and high spillover", "high BRGI only", "high spillover only", "neither")
_FIGURES = {
    "top_pairs": (
        "The highest priorities",
        "A priority is the min-max of BRGI, raised by the spillover value of the pair's response.",
    ),
    "decision_map": (
        "BRGI against spillover",
        "A mark is a linked pair, the margins show the densities, and both are high in the shaded "
        "region.",
    ),
    "gap_bars": (
        "The largest gaps",
        "BRGI is the mean, over the forecast, of how far the scaled need exceeds the scaled "
        "response.",
    ),
    "heat_map": (
        "Priority by need and response",
        f"Rows and columns follow their highest priority, up to {charts.MOST_CELLS} of each.",
    ),
    "bubble_chart": (
        "Gap and spillover of the leading needs and responses",
        "Area is BRGI, and colour the response's spillover value.",
    ),
    "forecast_fans": (
        "History and mean forecast of the leading needs and responses",
        "Each panel is in its series' own units.",
    ),
    "horizon_errors": (
        "Test errors by block of horizons",
        "They are those of the fit that had not seen the test part.",
    ),
}


def figures_of(result: Priorities) -> dict[str, Figure]:
    """Each figure that has something to show, by the stem of its files."""
    pairs = result.pairs
    drawn = {
        "top_pairs": (charts.top_pairs, (pairs["priority"] > 0).any()),
        "decision_map": (charts.decision_map, len(pairs)),
        "gap_bars": (charts.gap_bars, len(result.top_gaps)),
        "heat_map": (charts.heat_map, len(pairs)),
        "bubble_chart": (charts.bubble_chart, len(result.top_gaps)),
        "forecast_fans": (forecasts.fans, True),
        "horizon_errors": (forecasts.horizon_errors, len(result.errors)),
    }
    return {name: draw(result) for name, (draw, shows) in drawn.items() if shows}


def priorities_page(result: Priorities, figures: Mapping[str, Figure]) -> Page:
    """The answer, the ranked pairs, the spillover, the forecast's record and the method."""
    times = result.outlook.steps["time"]
    page = Page(f"Priorities for {str(times[0])[:16]} to {str(times[-1])[:16]}")

    def show(*names: str) -> None:
        for name in (name for name in names if name in figures):
            page.figure(name, figures[name], *_FIGURES[name])

    page.answer(*words.answer(result), CAVEAT)
    page.bullets([*result.notes, *words.limits(result)])
    if len(result.pairs):
        page.section("Priorities")
        show("top_pairs")
        page.table(words.pair_table(result, result.pairs.head(result.choices.top_k)))
        page.section("Decision map")
        _add_decisions(page, result)
        show("decision_map")
        page.section("Gaps")
        show("gap_bars", "heat_map", "bubble_chart")
        _add_spillover(page, result)
    page.section("The forecast")
    show("forecast_fans", "horizon_errors")
    _add_baselines(page, result)
    _add_method(page, result)
    return page


def _add_decisions(page: Page, result: Priorities) -> None:
    page.text(
        f"High means at or above the {result.choices.quantile:g} quantile over the linked pairs,",
        "and above the lowest value.",
    )
    rows = [
        [name, meaning, f"{int((result.pairs['decision'] == name).sum()):,}"]
        for name, meaning in zip(DECISIONS, _MEANINGS, strict=True)
    ]
    page.table(Table(["decision", "meaning", "pairs"], rows))


def _add_spillover(page: Page, result: Priorities) -> None:
    page.section("Spillover")
    page.text(
        "A response's direct value sums the burdens of the needs that it is linked to, weighted by",
        "the links' ranks. Its spillover value does so after each need's burden has been averaged",
        "with those of the needs whose histories resemble its own.",
    )
    top = result.ranking.responses.filter(pl.col("links") > 0).head(result.choices.top_k)
    columns = ("response", "spillover_value", "direct_value", "v", "links")
    page.table(words.plain_table(top, {name: name.replace("_", " ") for name in columns}))


def _add_baselines(page: Page, result: Priorities) -> None:
    page.subsection("Baselines")
    page.text(
        "Scores on the same test cells of all series, in the data's units, best first.",
        words.skill(result),
    )
    name = pl.when("used").then(pl.col("model") + " (used here)").otherwise("model")
    covered = pl.Series([percent(share) for share in result.baselines["coverage_0.95"]])
    columns = {"model": "model", "seeds": "seeds", "n": "cells"}
    columns |= {key: key.upper() for key in ("mae", "rmse", "rae", "rse")}
    columns |= {"correlation": "correlation", "covered": "95% coverage", "width_0.95": "95% width"}
    page.table(
        words.plain_table(result.baselines.with_columns(model=name, covered=covered), columns)
    )


def _add_method(page: Page, result: Priorities) -> None:
    run, settings, draws = (result.about[key] for key in ("run", "settings", "draws"))
    bar = {
        "shifts": "the 95th percentile of that score under circular shifts",
        "published": "the published floor of 0.05",
    }[settings["threshold"]]
    among = {"all": "all pairs", "graph": "the pairs of the run's given graph"}.get(
        settings["candidates"], f"the listed pairs ({settings['candidates']})"
    )
    forbidden = result.outlook.pairs_that_are("forbidden")
    page.section("How they were computed")
    page.bullets(
        filter(
            None,
            [
                f"Forecast: the mean of {run['model']} from {run['origin']}, at "
                f"{count(len(result.outlook.steps), 'horizon')}"
                + (f", as saved in {run['path']}." if run["path"] else "."),
                "Scale: log1p of each series over its training maximum of that, so a gap compares "
                "each series with its own peak, and not their sizes. A need with mentions and "
                "patients takes the mean of the two, which is half its total burden.",
                f"Links: from {among}, each need keeps up to {settings['keep']} responses by their "
                f"best correlation over lags 0 to {settings['lags']} in the last "
                f"{settings['window']:,} training rows, without trend and season. A link must "
                f"beat {bar}."
                + (f" Rules forbid {count(len(forbidden), 'pair')} of series." * bool(forbidden)),
                f"Priority: b (1 + {settings['gamma']:g} v), where b is the min-max of BRGI and v "
                "that of the spillover value.",
                draws["count"]
                and f"Uncertainty: {draws['count']:,} joint draws with the forecast's own spread, "
                f"coupled by {draws['coupled_by']}. The links are held fixed, so their "
                "uncertainty is not included.",
                "Files: the tables are in tables/, the figures in figures/ as PDF and PNG, and the "
                "settings and row counts in manifest.json, all beside this report's folder.",
            ],
        )
    )
