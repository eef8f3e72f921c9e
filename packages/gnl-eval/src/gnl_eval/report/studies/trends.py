"""The findings of a long-horizon study: whether any model beats a naive forecast, and where."""

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

from gnl_eval.explain.text import Table, count, listing, number, percent
from gnl_eval.files import spreadsheet_csv
from gnl_eval.gate.evidence import Evidence
from gnl_eval.priorities.outlook import Outlook
from gnl_eval.report.figures.fans import shading
from gnl_eval.report.page import Page
from gnl_eval.report.studies import trend_figures
from gnl_eval.report.studies.trend_scores import Trial
from gnl_eval.report.studies.words import change, compare, reading

_AIM = 0.05
_COVERAGE = (0.92, 0.98)
_COLUMNS: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "mae": ("MAE", number),
    "rae": ("RAE", partial(number, digits=3)),
    "rse": ("RSE", partial(number, digits=3)),
    "correlation": ("correlation", partial(number, digits=3)),
    "wis": ("WIS", number),
    "coverage_0.95": ("95% coverage", percent),
    "width_0.95": ("95% width", number),
}


def add_findings(page: Page, evidence: Evidence) -> None:
    """The verdict, then the headline scores, the back-test and the production forecast."""
    contract = evidence.bundle.contract
    settings = contract["arms"]
    earlier = [arm for arm in settings if settings[arm]["task"].get("back_test")]
    latest = [arm for arm in settings if arm not in earlier]
    production = [arm for arm in latest if settings[arm]["training"]["refit"] == "all"]
    headline = Trial.of(evidence, [arm for arm in latest if arm not in production] or latest)
    back_test = Trial.of(evidence, earlier)
    repeats = headline and back_test and headline.fit["split"] == back_test.fit["split"]
    found = {"Headline": headline, "Back-test": None if repeats else back_test}
    trials = {name: trial for name, trial in found.items() if trial}

    page.text(contract.get("question") or "")
    if not trials:
        page.answer("There is nothing to compare.", "No arm that is scored has a finished run.")
    # A naive forecast that wins is the first thing to know, wherever it does.
    for name in sorted(trials, key=lambda name: not _naive_wins(trials[name])):
        page.answer(*_verdict(evidence, trials[name], f"{name.lower()} cells"))
    for name, trial in trials.items():
        page.bullets(f"{name}: {line}" for line in (*_coverage(trial), *trial.left_out))
    if repeats:
        page.text("The back-test could not start earlier or had no need to, so it is not shown.")
    for name, trial in trials.items():
        _add_trial(page, name, trial)
    _add_horizons(page, trials)
    _add_production(page, evidence, production)
    if trials:
        parts = [t.scores.select(pl.lit(name).alias("cells"), "*") for name, t in trials.items()]
        page.attachments["trend_scores.csv"] = spreadsheet_csv(pl.concat(parts))


def _naive_wins(trial: Trial) -> bool:
    naive, models = trial.ranked(naive=True), trial.ranked(naive=False)
    return bool(naive and models) and min(naive.values()) <= min(models.values())


def _verdict(evidence: Evidence, trial: Trial, cells: str) -> list[str]:
    naive, models = trial.ranked(naive=True), trial.ranked(naive=False)
    if not (naive and models):
        lacking = "model" if naive else "naive forecast"
        return [f"There is no answer on the {cells}.", f"No {lacking} has a finished run."]
    (rule, bar), (best, mae) = next(iter(naive.items())), next(iter(models.items()))
    contrast = compare(evidence, {best: (best, rule)})[0].get(best)
    paired = f" ({change(contrast, 'mae')})" if contrast and bar else ""
    clear = contrast is not None and reading(contrast, "mae") == "better"
    if _naive_wins(trial):
        lead = f"A naive forecast {'wins' if bar < mae else 'is unbeaten'} on the {cells}: {rule}."
    elif clear:
        lead = f"{best} beats every naive forecast on the {cells}."
    else:
        lead = f"No model clearly beats the best naive forecast on the {cells}."
    met = mae < bar and mae <= (1 - _AIM) * bar
    sentences = [
        lead,
        f"The best model, {best}, has an MAE of {number(mae)} on raw values, against",
        f"{number(bar)} for {rule}{paired}.",
        f"That is {'' if met else 'not '}a gain of {percent(_AIM, 0)} or more.",
    ]
    if (chosen := min(models, key=trial.validation.__getitem__)) != best:
        sentences.append(
            f"That model is the best in hindsight; validation would have chosen {chosen}, with "
            f"{number(models[chosen])}."
        )
    return sentences


def _coverage(trial: Trial) -> Iterator[str]:
    low, high = _COVERAGE
    for rows in trial.by("group").drop_nulls("coverage_0.95").partition_by("arm"):
        shares = dict(rows.select("value", "coverage_0.95").rows())
        outside = [group for group, share in shares.items() if not low <= share <= high]
        several = len(shares) > 1
        covered = listing([percent(s) + f" of {group}" * several for group, s in shares.items()])
        where = f" for {listing(outside)}" if outside and several else ""
        arm = rows["arm"][0]
        width = trial.by("all").filter(arm=arm)["width_0.95"].item()
        yield (
            f"the 95% intervals of {arm} cover {covered}, which is "
            f"{'outside' if outside else 'within'} {percent(low, 0)} to {percent(high, 0)}{where}. "
            f"Their mean width is {number(width)}."
        )


def _add_trial(page: Page, name: str, trial: Trial) -> None:
    split, horizons = trial.fit["split"], trial.by("horizon")["value"].cast(pl.Int64).to_list()
    page.section(name)
    page.text(
        f"Training ends {split['train']['end']} and validation {split['validation']['end']}.",
        f"Every arm is scored on the same {count(trial.by('all')['n'][0], 'cell')}, with targets",
        f"from {split['test']['start']} to {split['test']['end']}, which reach horizon",
        f"{max(horizons)} of {max(trial.fit['horizons'])}. Scores are means over seeds, on raw",
        "values in the data's units. RAE and RSE are errors relative to the mean of all cells.",
        "WIS, the weighted interval score, weighs an interval's width against its misses.",
    )
    page.table(_table(trial.by("all").sort("mae", maintain_order=True)))
    if name == "Headline":
        page.bullets(trial.fit.get("notes") or ())
    _add_series(page, name, trial)
    if (groups := trial.by("group"))["value"].n_unique() > 1:
        page.subsection("By group")
        page.table(_table(groups, "group"))
    if len(set(horizons)) > 1:
        page.subsection("By block of horizons")
        reference = next(iter(trial.ranked(naive=True) or trial.models))
        page.figure(
            f"{name.lower()}_horizons",
            trend_figures.horizon_errors(trial, reference),
            "Error by horizon",
            "The longest horizons rest on the fewest origins, so they are the least certain.",
        )
        page.table(_table(trial.by("block"), "horizons"))
    if len(smoothed := trial.by("smoothed")):
        page.subsection("Against smoothed targets")
        page.text(
            "Here the same forecasts are scored against the causally smoothed series. It has far",
            "less noise, and it favours models that start from it, so these scores flatter. They",
            "do not enter the verdict.",
        )
        page.table(_beside_raw(trial.by("all"), smoothed))


def _table(rows: pl.DataFrame, cut: str | None = None) -> Table:
    if cut:
        rows = pl.concat(
            part.sort("mae", maintain_order=True) for part in rows.partition_by("value")
        )
    lines = [
        (
            *([row["value"], f"{row['n']:,}"] if cut else []),
            row["arm"],
            *(show(row[key]) for key, (_, show) in _COLUMNS.items()),
        )
        for row in rows.iter_rows(named=True)
    ]
    header = (*([cut, "n"] if cut else []), "arm", *(title for title, _ in _COLUMNS.values()))
    return Table(header, lines).trimmed()


def _beside_raw(raw: pl.DataFrame, smoothed: pl.DataFrame) -> Table:
    both = raw.join(smoothed, on="arm", suffix=" smoothed").sort("mae", "arm")
    columns = [
        (key + suffix, f"{_COLUMNS[key][0]}, {label}", _COLUMNS[key][1])
        for key in ("mae", "rae", "rse", "correlation")
        for suffix, label in (("", "raw"), (" smoothed", "smoothed"))
    ]
    rows = [(r["arm"], *(show(r[key]) for key, _, show in columns)) for r in both.to_dicts()]
    return Table(("arm", *(title for _, title, _ in columns)), rows).trimmed()


def _add_series(page: Page, name: str, trial: Trial) -> None:
    page.subsection("By series")
    if (errors := trial.relative_errors()) is None:
        page.text("Without a finished last_value arm there is nothing to set the series against.")
        return
    page.attachments[file := f"{name.lower()}_series.csv"] = spreadsheet_csv(errors)
    page.text(
        "Pooled scores reward knowing each series' level, and the largest series decide them. Here",
        "each series counts once: its MAE over that of the last value, so under 1 is better. A",
        f"series that the last value forecasts exactly is left out. Every series is in {file}.",
    )
    ratio = pl.col("ratio")
    summary = (
        errors.drop_nulls("ratio")
        .group_by("arm")
        .agg(
            *(ratio.quantile(q, "linear").alias(str(q)) for q in (0.5, 0.25, 0.75)),
            better=(ratio < 1).sum(),
            series=pl.len(),
        )
    )
    rows = [
        (arm, *(f"{value:.3f}" for value in quartiles), f"{better:,} of {series:,}")
        for arm, *quartiles, better, series in summary.sort("0.5", "arm").rows()
    ]
    page.table(Table(("arm", "median", "lower quartile", "upper quartile", "series under 1"), rows))


def _add_horizons(page: Page, trials: dict[str, Trial]) -> None:
    if not trials:
        return
    counts = [dict(trial.by("horizon").select("value", "n").rows()) for trial in trials.values()]
    horizons = next(iter(trials.values())).fit["horizons"]
    page.section("Cells at each horizon")
    page.text("Every arm's scores at each horizon are in trend_scores.csv.")
    for start in range(0, len(horizons), 12):
        some = [str(horizon) for horizon in horizons[start : start + 12]]
        rows = [
            (f"n, {name.lower()}", *(f"{cells.get(horizon, 0):,}" for horizon in some))
            for name, cells in zip(trials, counts, strict=True)
        ]
        page.table(Table(("horizon", *some), rows))


def _add_production(page: Page, evidence: Evidence, arms: list[str]) -> None:
    if not arms:
        return
    page.section("Production forecast")
    run = next((run for arm in arms for run in evidence.runs[arm].values()), None)
    if run is None or (outlook := Outlook.of_run(run)) is None:
        page.text(f"There is none: {listing(arms)} failed, or has only one horizon.")
        return
    times = outlook.steps["time"]
    page.text(
        f"runs/{run.path.name} was refitted on every row, and forecasts from",
        f"{outlook.facts['origin']} for {times[0]} to {times[-1]}. No reading can check it yet:",
        "judge it by the scores above. Its own scores below are those of its first fit, which saw",
        "the training part alone. The forecast is in production_forecast.csv, and the priorities",
        "command ranks needs against responses under it.",
    )
    page.figure(
        "production",
        trend_figures.production_fans(outlook),
        "The series with the highest forecasts in each group",
        shading(outlook),
    )
    page.attachments["production_forecast.csv"] = spreadsheet_csv(outlook.forecast)
