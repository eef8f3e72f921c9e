"""A count model in an epidemiologist's terms: rates, rate ratios, alerts and the count PIT."""

import numpy as np
import polars as pl

from gnl_eval import rates
from gnl_eval.explain import ratios
from gnl_eval.explain.text import Table, count, lead_time, number, percent
from gnl_eval.files import spreadsheet_csv
from gnl_eval.forecast import Forecast
from gnl_eval.report.figures import incidence, maps
from gnl_eval.report.figures.network import Network
from gnl_eval.report.page import Page
from gnl_eval.runs.record import RunRecord

_MOST_NODES = 10


def add(page: Page, record: RunRecord) -> None:
    """The section, at the shortest horizon, if the run is of a count model."""
    if rates.ALERT not in record.tables:
        return
    horizon = min(map(int, record.metrics["by_horizon"]))
    forecast = record.forecast.filter(pl.col("horizon") == horizon).observed()
    threshold, given = record.tables[rates.ALERT].row(0)
    exposure = record.tables.get(rates.EXPOSURE)
    cells = _cells(forecast, exposure, threshold)
    unit = "cases" if exposure is None else "cases per 100,000"
    page.section("Counts and rates")
    page.answer(*_totals(cells, horizon, exposure is not None))
    timed = "time" in cells
    if timed:
        page.figure(
            "incidence",
            incidence.over_time(cells, unit, threshold),
            "All nodes together, in the test part",
            "Dots are what was observed, and lines what the forecasts expected.",
        )
    source = "training part's" if timed else "nodes'"
    _add_nodes(page, record, cells, exposure is not None)
    if record.explanation is not None:
        table = ratios.rate_ratios(record.explanation, record.tables.get(ratios.LOG_RATES))
        if table.rows:
            page.subsection("Rate ratios")
            page.text(ratios.RATIO_READING)
            page.table(table)
    page.subsection(f"The probability of more than {threshold:,.6g} {unit}")
    page.text(
        "" if given else f"This is the {source} 95th percentile; --threshold sets another.",
        *_alerts(cells),
        f"gnl predict {'--above' if exposure is None else '--above-rate'} {threshold:g} gives this",
        "probability for new forecasts.",
    )
    page.figure(
        "count_calibration",
        incidence.calibration(cells),
        "Calibration of the alerts and of the counts",
        "Left: cells grouped by their probability, against the share that exceeded the threshold.",
        "The others show the non-randomised PIT, which is flat for a",
        "calibrated forecast. Near-certain zeros flatten it by themselves, so the last leaves them",
        f"out. {percent(_mean(cells, pl.col('y') == 0))} of the counts were zero, and the model",
        f"expected {percent(_mean(cells, pl.col('zero')))}.",
    )


def _cells(forecast: Forecast, exposure: pl.DataFrame | None, threshold: float) -> pl.DataFrame:
    """What the section reads of each cell. Without an exposure, a rate is the count itself."""
    keys = [key for key in ("time", "node") if key in forecast.table]
    cells = forecast.table.select(*keys, "y", "mean")
    if exposure is None:
        cells = cells.with_columns(exposure=pl.lit(float(rates.PER)))
    else:
        cells = cells.join(exposure, on=keys, how="left", maintain_order="left")
    limit, y = rates.highest_count(threshold, cells["exposure"].to_numpy()), forecast.y
    return cells.with_columns(
        exceeded=y > limit,
        chance=1 - forecast.cdf(limit),
        zero=forecast.cdf(0),
        pit_lower=forecast.cdf(y - 1),
        pit_upper=forecast.cdf(y),
    )


def _mean(cells: pl.DataFrame, value: pl.Expr) -> float:
    return cells.select(value.mean()).item()


def _totals(cells: pl.DataFrame, horizon: int, has_exposure: bool) -> list[str]:
    cases, expected, exposure = cells.select("y", "mean", "exposure").sum().row(0)
    seen, foreseen = (number(each / exposure * rates.PER, 3) for each in (cases, expected))
    return [
        f"The test part had {count(round(cases), 'case')}, and the forecasts "
        f"{lead_time([horizon])} expected {number(expected, 3)}.",
        f"That is {seen} against {foreseen} {'per 100,000' if has_exposure else 'a node'}"
        f"{' in an average step' if 'time' in cells else ''}.",
    ]


def _alerts(cells: pl.DataFrame) -> list[str]:
    exceeded, likely = pl.col("exceeded"), pl.col("chance") > 0.5
    events, expected, alerts, hits = cells.select(
        exceeded.sum(),
        pl.col("chance").sum(),
        likely.sum().alias("a"),
        (likely & exceeded).sum().alias("h"),
    ).row(0)
    noun = "cell" if "time" in cells else "node"
    sentences = [
        f"It was exceeded in {events:,} of {count(len(cells), noun)}, and the model expected "
        f"{number(expected, 3)}.",
        f"It gave over 50% to {count(alerts, noun)}"
        + (f", and {hits:,} of them exceeded it." if alerts else "."),
    ]
    share = events / len(cells)
    if 0 < share < 1:
        brier = _mean(cells, (pl.col("chance") - exceeded) ** 2)
        skill = 1 - brier / (share * (1 - share))
        sentences.append(
            f"The Brier score is {number(brier, 3)}, {percent(abs(skill), 0)} "
            f"{'better' if skill > 0 else 'worse'} than giving every {noun} the test part's share."
        )
    return sentences


def _add_nodes(page: Page, record: RunRecord, cells: pl.DataFrame, has_exposure: bool) -> None:
    per_step = pl.col("exposure").sum() / rates.PER
    nodes = (
        cells.group_by("node")
        .agg(
            exposure=pl.col("exposure").mean(),
            cases=pl.col("y").sum(),
            expected_cases=pl.col("mean").sum(),
            rate=pl.col("y").sum() / per_step,
            expected_rate=pl.col("mean").sum() / per_step,
            exceedances=pl.col("exceeded").sum(),
            expected_exceedances=pl.col("chance").sum(),
        )
        .sort("rate", "node", descending=[True, False])
    )
    page.attachments["rates.csv"] = spreadsheet_csv(
        nodes if has_exposure else nodes.drop("exposure")
    )
    rate = "per 100,000 a step" if has_exposure else "cases a step"
    if "time" not in cells:
        rate = "per 100,000" if has_exposure else "a node"
    header = ("node", "cases", "expected", rate, "expected", "over the threshold", "expected")
    rows = [
        (node, *(number(v, 3) if k not in (0, 4) else f"{v:,.0f}" for k, v in enumerate(values)))
        for node, _, *values in nodes.head(_MOST_NODES).iter_rows()
    ]
    page.subsection("By node")
    page.text("The nodes with the highest rates in the test part. rates.csv lists them all.")
    page.table(Table(header, rows))
    if len(nodes) > 1 and nodes["cases"].sum():
        edges = record.explanation.edges if record.explanation else None
        network = Network.place(record.nodes, edges)
        overall = float(nodes["cases"].sum()) / float(cells["exposure"].sum())
        exposure = cells.group_by("node").agg(total=pl.col("exposure").sum())
        even = nodes.join(exposure, on="node", maintain_order="left")["total"] * overall
        panels = [
            (title, network.arrange(nodes["node"].to_list(), _log_ratio(nodes, against)), True)
            for title, against in (
                ("rate, against that of all nodes", even),
                ("cases, against those forecast", nodes["expected_cases"]),
            )
        ]
        page.figure(
            "rate_maps",
            maps.signed_maps(network, panels),
            "Where the cases were, and where the forecasts missed",
            "Half a case is added to both sides of each ratio.",
            network.placement,
        )


def _log_ratio(nodes: pl.DataFrame, expected: pl.Series) -> list[float]:
    return np.log((nodes["cases"].to_numpy() + 0.5) / (expected.to_numpy() + 0.5)).tolist()
