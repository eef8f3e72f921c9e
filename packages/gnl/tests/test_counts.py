"""Counts from files to the report and to `gnl predict`."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gnl
from gnl_eval.report.run import run_page

IDS = ["=1+1", "<b>x</b>", "003", "never"]
PEOPLE = np.array([50_000, 100_000, 200_000, 80_000])
QUICK = ["--family", "negative_binomial", "--steps", 20, "--refit", "none", "--no-report"]


def wide(values):
    weeks = pl.DataFrame({"week": np.arange(1, len(values) + 1)})
    return weeks.hstack(pl.DataFrame(values, schema=IDS, orient="row"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four regions in a row, at a rate of 10 per 100,000 that a campaign halves."""
    folder, rng = tmp_path_factory.mktemp("counts"), np.random.default_rng(0)
    campaign = rng.integers(2, size=301)
    cases = rng.poisson(PEOPLE * 1e-4 * 0.5 ** campaign[:300, None] * [1, 1, 1, 0])
    wide(cases).write_csv(folder / "cases.csv")
    pl.DataFrame({"source": IDS[:-1], "target": IDS[1:]}).write_csv(folder / "borders.csv")
    pl.DataFrame({"node": IDS, "people": PEOPLE}).write_csv(folder / "regions.csv")
    states = np.array(["off", "on"])[campaign]
    pl.DataFrame({"week": np.arange(1, 302), "campaign": states}).write_csv(folder / "plan.csv")
    run = gnl.fit(
        folder / "cases.csv",
        graph=folder / "borders.csv",
        undirected=True,
        nodes=folder / "regions.csv",
        exposure="people",
        covariates=folder / "plan.csv",
        known_ahead="campaign",
        family="negative_binomial",
        threshold=10,
        steps=150,
        members=1,
        refit="none",
    )
    saved = run.save(folder / "run", report=False)
    return SimpleNamespace(folder=folder, cases=cases, series=folder / "cases.csv", run=saved)


def exceeding(table, counts):
    mu, size = table["mu"].to_numpy(), table["size"].to_numpy()
    return stats.nbinom.sf(counts, size, size / (size + mu))


def test_the_report_gives_rates_ratios_and_alerts(data, tmp_path):
    run = gnl.load(data.run)
    run_page(run.record).save(tmp_path)
    text, held_out = (tmp_path / "report.md").read_text(), data.cases[240:]
    assert f"had {held_out.sum():,} cases" in text
    assert f"That is {held_out.mean(axis=0).sum() / PEOPLE.sum() * 1e5:.2f} against" in text
    assert "more than 10 cases per 100,000" in text
    assert f"exceeded in {(held_out > PEOPLE // 10_000).sum()} of 240 cells" in text
    assert "<b>" not in (tmp_path / "report.html").read_text()
    row = next(line for line in run.summary().splitlines() if "off against on" in line)
    assert float(row.split()[-1]) == pytest.approx(2, rel=0.1)
    rates = pl.read_csv(tmp_path / "rates.csv", schema_overrides={"node": pl.String})
    assert "'=1+1" in rates["node"]
    third = rates.filter(node="003").row(0, named=True)
    assert third["rate"] == pytest.approx(held_out[:, 2].mean() / 2)
    expected = exceeding(run.forecast.table.filter(node="003"), 20).sum()
    assert third["expected_exceedances"] == pytest.approx(expected)


def test_a_rate_ratio_names_its_rates_per_100000(data):
    row = next(line for line in gnl.load(data.run).summary().splitlines() if "current rate" in line)
    high, _, low = row.split()[-4:-1]
    rates = data.cases[:210] / PEOPLE * 1e5
    assert float(high) == pytest.approx(np.quantile(rates, 0.95), rel=0.15)
    assert low == "0"


def test_predict_gives_rates_and_the_chance_of_exceeding_one(data, cli, tmp_path):
    output = tmp_path / "next.parquet"
    command = ["predict", data.run, "--series", data.series, "--output", output]
    cli(*command, "--above-rate", 6, "--above", 4)
    table = pl.read_parquet(output)
    np.testing.assert_allclose(table["rate"], table["mean"] / PEOPLE * 1e5)
    np.testing.assert_allclose(table["p_above_rate_6"], exceeding(table, [3, 6, 12, 4]), atol=1e-9)
    np.testing.assert_allclose(table["p_above_4"], exceeding(table, 4), atol=1e-9)
    cli(*command, "--format", "hubverse")
    hub = pl.read_parquet(output)
    assert len(hub) == 4 * 23
    assert hub["value"].min() == 0
    assert "--above-rate" in cli(*command, "--format", "hubverse", "--above-rate", 6, status=2).err


def test_a_new_exposure_replaces_that_of_the_fit(data, tmp_path):
    run, factor = gnl.load(data.run), np.array([1, 2, 1, 1])
    pl.DataFrame({"node": IDS, "people": PEOPLE * factor}).write_csv(tmp_path / "more.csv")
    before = run.predict(data.series).table
    after = run.predict(wide(data.cases * factor), exposure=tmp_path / "more.csv").table
    np.testing.assert_allclose(after["mean"], before["mean"] * factor, rtol=1e-6)
    np.testing.assert_allclose(after["rate"], before["rate"], rtol=1e-6)


@pytest.mark.parametrize("value", [-2, 1.5])
def test_a_reading_that_is_no_count_is_named(data, cli, tmp_path, value):
    cases = data.cases.astype(float)
    cases[298, 2] = value
    wide(cases).write_csv(series := tmp_path / "wrong.csv")
    commands = (
        ["fit", "--nodes", data.folder / "regions.csv", "--exposure", "people"],
        ["predict", data.run],
    )
    for command, output in zip(commands, ("run", "next.csv"), strict=True):
        error = cli(*command, "--series", series, "--output", tmp_path / output, status=2).err
        assert f"'003' has {value} at 299" in error
        assert not (tmp_path / output).exists()


@pytest.mark.parametrize(("value", "shown"), [(np.nan, "missing"), (0, "0"), (-5, "-5")])
def test_a_wrong_exposure_is_named(data, cli, tmp_path, value, shown):
    people = PEOPLE * np.linspace(1, 2, 300)[:, None]
    people[41, 2] = value
    wide(people).fill_nan(None).write_csv(path := tmp_path / "people.csv")
    flags = ["--series", data.series, "--exposure", path, "--output", tmp_path / "run"]
    error = " ".join(cli("fit", *flags, status=2).err.split())
    assert "people.csv" in error
    assert f"node '003' at 42 is {shown}" in error


@pytest.mark.parametrize("model", ["namlss", "last_count"])
def test_a_changing_exposure_is_read_at_the_target_time(data, cli, tmp_path, model):
    people = PEOPLE * np.linspace(1, 2, 300)[:, None]
    wide(people).write_csv(path := tmp_path / "people.csv")
    flags = ["--series", data.series, "--exposure", path, "--model", model, *QUICK]
    cli("fit", *flags, "--output", tmp_path / "run")
    run = gnl.load(tmp_path / "run")
    np.testing.assert_allclose(run.record.tables["exposure"]["exposure"], people[240:].ravel())
    held = run.predict(data.series).table
    coming = run.predict(data.series, exposure=wide(np.vstack([people, 3 * people[-1]]))).table
    np.testing.assert_allclose(held["exposure"], people[-1])
    np.testing.assert_allclose(coming["mean"], 3 * held["mean"], rtol=1e-6)


def test_later_flows_change_no_forecast_and_counts_need_no_exposure(data, cli, tmp_path):
    def fit(late):
        flows = {"week": [5, 6, 7, 211], "source": IDS[:3] + IDS[:1], "target": IDS[1:] + IDS[2:3]}
        graph = pl.DataFrame(flows | {"weight": [3, 1, 2, late]})
        return gnl.fit(data.series, graph=graph, family="poisson", steps=10, members=1)

    first, second = fit(1), fit(1000)
    assert first.forecast.table.equals(second.forecast.table)
    assert len(first.record.explanation.edges) == 3
    saved = first.save(tmp_path / "run", report=False)
    flags = ["--series", data.series, "--output", tmp_path / "next.csv", "--above-rate", 1]
    assert "use --above" in cli("predict", saved, *flags, status=2).err


def test_calibrated_quantiles_of_counts_are_never_negative(data):
    run = gnl.fit(data.series, model="last_value", config={"calibration": {"enabled": True}})
    assert run.quantiles(run.predict(data.series), [0.05]).quantile(0.05).min() == 0
