import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from gnl_data.config.data import DataConfig
from gnl_data.dataset import load_dataset
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.panel import Panel
from gnl_data.screening.apply import apply_rules, load_screened_panel
from gnl_data.screening.changes import altered_ranges
from gnl_data.screening.copy import write_copy
from gnl_data.screening.duplicates import near_duplicates
from gnl_data.screening.rules import Rules
from gnl_data.timeline import Timeline

EXAMPLE = Path(__file__).parents[3] / "configs/rules/rmd_pt.yaml"
NODES = (
    "RMD_Koro_NoM",
    "RMD_Koro_NoP",
    "RMD_Stendhal Syndr\u00f4me_NoM",
    "PT_Clozapine Protocol_NoM",
    "PT_Antipsychotic Medications_NoM",
    "PT_Art, [music]?_NoM",
)


def panel_of(values, nodes=None):
    timeline = Timeline.regular("2004-01-01", "1mo", len(values))
    return Panel(timeline, nodes or tuple(map(str, range(values.shape[1]))), values)


@pytest.fixture
def dataset():
    panel = panel_of(np.arange(1.0, 217).reshape(36, 6), NODES)
    graph = Graph.from_matrix(NODES, np.ones((6, 6)))
    return load_dataset(DataConfig(), {"series": panel, "graph": graph})


@pytest.fixture
def screen(dataset, tmp_path):
    def apply(text, data=dataset):
        (tmp_path / "rules.yaml").write_text(text)
        return apply_rules(data, tmp_path / "rules.yaml")

    return apply


@pytest.mark.parametrize(
    ("name", "gone"),
    [
        ("RMD_Koro_NoP", [1]),
        ("koro", [0, 1]),
        ("rmd_koro", [0, 1]),
        ("Clozapine  Protocol", [3]),
        ("Stendhal\u00a0Syndro\u0302me", [2]),
        ("PT_*", [3, 4, 5]),
        ("Art, [music]?", [5]),
    ],
)
def test_a_name_excludes_the_series_that_it_describes(screen, name, gone):
    screened = screen(f"exclude: [{json.dumps(name)}]")
    kept = tuple(node for at, node in enumerate(NODES) if at not in gone)
    assert screened.panel.nodes == screened.graph.nodes == kept


def test_a_pair_rule_masks_the_pair_and_no_reading(screen, dataset):
    screened = screen("forbid: [[Koro, Antipsychotic Medications]]")
    assert screened.forbidden == {frozenset((node, NODES[4])) for node in NODES[:2]}
    lost = (dataset.graph.matrix() - screened.graph.matrix()).toarray()
    assert np.argwhere(lost).tolist() == [[0, 4], [1, 4], [4, 0], [4, 1]]
    np.testing.assert_array_equal(screened.panel.values, dataset.panel.values)


@pytest.mark.parametrize(
    ("span", "rows"),
    [
        ("before: 2005", range(12)),
        ("before: Mar-04", range(2)),
        ("before: 2004-03-15", range(3)),
        ("since: 2005-02, before: 2005-04", range(13, 15)),
        ("since: 2006-11", range(34, 36)),
        ("before: 1990", range(0)),
    ],
)
def test_invalid_readings_become_missing(screen, dataset, span, rows):
    screened = screen(f"invalid: [{{series: Stendhal*, {span}}}]")
    assert np.argwhere(np.isnan(screened.panel.values)).tolist() == [[row, 2] for row in rows]
    assert not np.isnan(dataset.panel.values).any()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("exclude: [RMD_Kora_NoM]", "rule 1 of exclude: 'RMD_Kora_NoM' matches no series. Did you"),
        ("forbid: [{series: Koro, with: [Art*, Nothing]}]", "'Nothing' matches no series"),
        ("forbid: [[Art*, Art*]]", "both sides are the same"),
        ("exclude: ['*']", "leave no reading"),
        ("exclude: [NO]", "Put it in quotes"),
        ("exclude: [{series: []}]", "should name a series"),
        ("exlude: [Koro]", "Did you mean 'exclude'"),
        ("invalid: [{series: Koro}]", "give a time"),
        ("invalid: [{series: Koro, before: soon}]", "'soon' is not a time"),
        ("invalid: [{series: Koro, before: 01/02/2005}]", "ambiguous"),
        ("invalid: [{series: Koro, since: 2006, before: 2005}]", "later than"),
    ],
)
def test_a_faulty_rule_is_refused(screen, text, words):
    with pytest.raises(DataError, match=r"rules\.yaml") as error:
        screen(text)
    assert words in str(error.value)


def test_rules_that_do_nothing_say_so(screen):
    assert "'Absent'" in screen("exclude: [{series: Absent, optional: true}]").notes[-1]
    assert "holds no rule" in screen("exclude:").notes[-1]


def test_every_altered_reading_is_in_exactly_one_range(screen, dataset):
    values = dataset.panel.values.copy()
    values[2, 0] = np.nan
    raw = replace(dataset, panel=replace(dataset.panel, values=values))
    screened = screen(
        "exclude: [Art*]\ninvalid:\n- {series: RMD_Koro_NoM, before: 2004-06}\n"
        "- {series: [RMD_Koro_NoM, Art*], before: 2004-08}",
        raw,
    )
    ranges = altered_ranges(raw.panel, Rules.model_validate(screened.rules))
    assert [(r["series"], r["first"][:7], r["last"][:7], r["cells"]) for r in ranges] == [
        (NODES[5], "2004-01", "2006-12", 36),
        (NODES[0], "2004-01", "2004-02", 2),
        (NODES[0], "2004-04", "2004-05", 2),
        (NODES[0], "2004-06", "2004-07", 2),
    ]


def test_later_rows_are_screened_by_their_own_times(screen, dataset):
    screened = screen("exclude: [Art*]\ninvalid: [{series: Koro, before: 2006}]")
    rules, rows = json.loads(json.dumps(screened.rules)), dataset.panel.to_frame().tail(15)
    read = load_screened_panel(DataConfig(), {"series": rows}, like=screened.panel, rules=rules)
    np.testing.assert_array_equal(read.values, screened.panel.values[-15:])
    assert np.isnan(read.values).sum() == 6


@pytest.mark.parametrize("layout", ["wide", "semicolons", "long", "parquet"])
def test_the_copy_reads_as_the_screened_data(screen, dataset, tmp_path, layout):
    frame = dataset.panel.to_frame().with_columns(pl.nth(1) + 0.5, rain=pl.int_range(36) * 0.25)
    path = tmp_path / ("in.parquet" if layout == "parquet" else "in.csv")
    if layout == "long":  # The shared covariate is stated only on rows that are excluded.
        frame = frame.unpivot(index=["time", "rain"], variable_name="node")
        frame = frame.with_columns(pl.when(node=NODES[3]).then("rain"))
    if layout == "semicolons":
        path.write_text(frame.reverse().write_csv(separator=";").replace(".", ","))
    else:
        (frame.write_parquet if layout == "parquet" else frame.write_csv)(path)
    raw = load_dataset(DataConfig(series=str(path), global_columns="rain"))
    screened = screen("exclude: [Clozapine*]\ninvalid: [{series: Koro, before: 2005}]", raw)
    settings = write_copy(raw, Rules.model_validate(screened.rules), tmp_path)
    copy = load_dataset(DataConfig(**settings | {"series": tmp_path / settings["series"]})).panel
    assert copy.to_frame().equals(screened.panel.to_frame()) and np.isnan(copy.values).sum() == 24
    np.testing.assert_array_equal(copy.covariates["rain"].values[:, 0], np.arange(36) / 4)


def test_copies_are_flagged_but_not_shared_trends_or_spikes():
    random = np.random.default_rng(0)
    values = random.normal(size=(120, 300))
    values[:, 1:3] += np.arange(120)[:, None]
    values[:, 3:5] = 50 * (np.arange(120) == 7)[:, None]
    values[:, 5:7], values[:, 7] = 3, np.nan
    values[:, 8] = values[:, 0]
    values[:, 299] = 40 * values[:, 9] + 1000 + random.normal(size=120)
    values[:30, 299] = np.nan
    flags = near_duplicates(panel_of(values))
    assert [(f.series, f.of, f.identical) for f in flags] == [("8", "0", True), ("299", "9", False)]
    truth = np.corrcoef(values[30:, 9], values[30:, 299])[0, 1]
    assert flags[1].correlation == pytest.approx(truth, abs=1e-4)


@pytest.mark.skipif(not EXAMPLE.exists(), reason="The example rules are in the checkout only.")
def test_the_example_rules_fit_the_suffixed_layout(dataset):
    screened = apply_rules(dataset, EXAMPLE)
    assert set(NODES) - set(screened.panel.nodes) == {"PT_Clozapine Protocol_NoM"}
    assert screened.forbidden == {frozenset((node, NODES[4])) for node in NODES[:3]}


@pytest.mark.skipif("GNL_DATA_DIR" not in os.environ, reason="GNL_DATA_DIR is not set.")
def test_the_example_rules_fit_the_real_columns():
    screened = apply_rules(load_dataset(DataConfig(name="rmd-pt")), EXAMPLE)
    assert len(screened.forbidden) == 10 and np.isnan(screened.panel.values).sum() == 24
    assert screened.notes[-1] == "Optional rules found no series for 'PT_Clozapine Protocol'."
