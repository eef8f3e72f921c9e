import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.spatial import KDTree
from scipy.special import ndtr

from gnl_eval.errors import EvalError
from gnl_eval.explain.text import Table, number, percent
from gnl_eval.forecast import Forecast
from gnl_eval.report import write_report
from gnl_eval.report.demo import write_demo_report
from gnl_eval.report.figures.diagnostics import calibration_panels, worm_points
from gnl_eval.report.figures.network import Network, graph_layout
from gnl_eval.report.page import Page
from gnl_eval.report.plots import plot_shapes
from gnl_eval.runs.folder import write_run
from gnl_eval.runs.record import run_metrics
from gnl_eval.scoring import score

IDS = ["<b>x</b>", "a$b_c$", "=1+1", "../x", "東京|_*\x07"]


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def svg_texts(path):
    return {e.text for e in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def markdown_of(path, record):
    return (write_run(path, record, {}) / "report" / "report.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def report(tmp_path_factory, make_record, every_kind):
    """Of a count model with awkward ids, no coordinates, two horizons and thumbnails."""
    kinds = every_kind | {f"more {term}": kind for term, kind in every_kind.items()}
    kinds = {"$x^{$ <i>": "smooth"} | kinds
    record = make_record(
        IDS, family="poisson", horizons=(1, 3), kinds=kinds, coordinates=False, notes=IDS
    )
    return write_run(tmp_path_factory.mktemp("run"), record, {}) / "report"


def test_the_page_is_self_contained_and_holds_every_asset(report):
    page = Parsed(report / "report.html")
    assert not page.tags & {"script", "link", "iframe", "b", "i"}
    embedded = [link for link in page.links if not link.startswith("#")]
    assert all(link.startswith("data:image/svg+xml;base64,") for link in embedded)
    assets = {path.read_bytes() for path in (report / "assets").iterdir()}
    assert {base64.b64decode(link.partition(",")[2]) for link in embedded} == assets
    named = re.findall(r"\]\(assets/(\w+)\.svg\)", (report / "report.md").read_text("utf-8"))
    assert sorted(named) == sorted(path.stem for path in (report / "assets").iterdir())


def test_ids_stay_text_on_the_page_and_in_the_figures(report):
    shown = {*IDS[:-1], "東京|_*\\x07"}
    assert shown <= set(Parsed(report / "report.html").texts)
    assert shown <= svg_texts(report / "assets" / "graph_contribution_mu.svg")
    assert "mu: $x^{$ <i>" in svg_texts(report / "assets" / "local_shape_mu.svg")


def test_every_term_is_drawn_and_reads_as_a_rate_ratio(report, every_kind):
    large, small = (
        svg_texts(report / "assets" / f"{n}_mu.svg") for n in ("local_shape", "other_shapes")
    )
    assert "rate ratio" in large
    drawn = {text.removeprefix("mu: ") for text in large | small}
    assert set(every_kind) <= drawn


@pytest.mark.parametrize(
    "words",
    [
        "variation between seeds",
        "a size, not evidence",
        "Learned long-range edges are not in your graph",
        "laid out near their neighbours",
        "| rain | rain (mph) | +0.2500 | 1.284 |",
        "### Concurvity",
        "### By horizon",
        "covered, by PIT",
        "negative log likelihood",
        "8.11%",
    ],
)
def test_the_report_says(report, words):
    assert words in (report / "report.md").read_text(encoding="utf-8")


def test_rebuilding_gives_the_same_bytes_and_keeps_a_users_file(report):
    (report / "mine.txt").write_text("mine")
    before = {path: path.read_bytes() for path in report.rglob("*.*") if path.name[0] != "."}
    (report / "assets" / "fans.svg").unlink()
    assert write_report(report.parent) == report / "report.html"
    assert {path: path.read_bytes() for path in before} == before


def test_any_text_survives_markdown_as_it_is(tmp_path):
    rng = np.random.default_rng(0)
    marks = [*"\\`*_[]()<>!#|$~&;-+=.:1a", "&amp;", "1. ", "- ", "](x)", "<script>"]
    texts = ["".join(rng.choice(marks, rng.integers(1, 7))).strip() for _ in range(400)]
    page = Page("title")
    for text in texts:
        page.text(text)
        page.bullets([text])
        page.table(Table(("head",), [(text,)]))
    page.save(tmp_path)
    found = [t for t in Parsed(tmp_path / "report.html").texts if t.strip() and t != "head"]
    assert found[-3 * len(texts) :] == [text for text in texts for _ in range(3)]


def test_scores_by_age_equal_those_of_the_cells_alone(tmp_path, make_record):
    record = make_record(times=400)
    rows = [line.strip("| ").split(" | ") for line in markdown_of(tmp_path, record).splitlines()]
    for band, ages in (("0", (0, 0)), ("4 to 15", (4, 15))):
        alone = score(record.forecast.filter(pl.col("input_age").is_between(*ages)))
        means = [number(alone[key]) for key in ("nll", "crps", "mae", "rmse")]
        intervals = [percent(alone["coverage"]["0.9"]), number(alone["width"]["0.9"], 3)]
        assert [band, f"{alone['n']:,}", *means, *intervals] in rows


def test_narrow_intervals_are_called_so_beside_their_calibration(tmp_path, make_record):
    truth = make_record(times=200)
    narrow = Forecast.from_table(truth.forecast.table.with_columns(pl.col("sigma") / 2))
    keys = narrow.table.select("time", "node", "horizon", "y")
    calibrated = Forecast.quantiles(keys, {q: truth.forecast.quantile(q) for q in (0.05, 0.95)})
    metrics = run_metrics(narrow, narrow, calibrated)
    text = markdown_of(
        tmp_path, replace(truth, forecast=narrow, calibrated=calibrated, metrics=metrics)
    )
    assert "too narrow.\n" in text
    assert (
        f"| 90% | {percent(metrics['coverage']['0.9'])} | "
        f"{percent(truth.metrics['coverage']['0.9'])} |" in text
    )
    assert write_report(tmp_path).with_suffix(".md").read_text(encoding="utf-8") == text


def test_a_point_forecast_gets_a_report_without_intervals(tmp_path, make_record):
    text = markdown_of(tmp_path, make_record(family=None, horizons=(1, 2), model="point_gnn"))
    assert "point forecasts" in text
    assert "not an additive model" in text
    assert "coverage" not in text


def test_one_constant_node_with_one_integer_time(tmp_path, make_record):
    keys = pl.DataFrame({"time": 7, "node": "a", "horizon": 1, "y": 1e9})
    forecast = Forecast.parametric(keys, "normal", {"mu": 1e9, "sigma": 1e-9})
    record = make_record(
        ["a"],
        forecast=forecast,
        kinds={"node": "node_intercept", "current": "smooth"},
        coordinates=False,
    )
    flat = record.explanation.shapes.with_columns(pl.col("x", "value", "lower", "upper") * 0)
    text = markdown_of(
        tmp_path, replace(record, explanation=replace(record.explanation, shapes=flat))
    )
    assert text.startswith("# graph_namlss on 1 node\n")
    assert "nan" not in (tmp_path / "report/assets/graph_contribution_mu.svg").read_text()


def test_there_is_no_report_of_any_other_folder(tmp_path):
    with pytest.raises(EvalError, match="not a run or a study"):
        write_report(tmp_path)
    assert not list(tmp_path.iterdir())


def test_plot_shapes_draws_the_saved_values_in_the_features_units(record, every_kind):
    figure = plot_shapes(record, "sigma")
    titles = [ax.get_title("left") for ax in figure.axes]
    assert sorted(titles) == sorted(f"sigma: {term}" for term in every_kind)
    saved = record.explanation.shapes.filter(parameter="sigma", term="current")
    ax = figure.axes[titles.index("sigma: current")]
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), saved.select("x", "value"))
    assert ax.get_xlabel() == "current (mph)"
    pair = figure.axes[titles.index("sigma: current x lag_1")].images[0].get_array()
    red, blue = pair[-1, -1, [0, 2]]  # (x - 40) * x2 is positive at the top right
    assert red > blue
    red, blue = pair[-1, 0, [0, 2]]
    assert red < blue


def test_ratio_ticks_stand_at_their_logarithms_and_ids_need_no_style(tmp_path, make_record):
    kinds = {"$x^{$": "smooth", "node": "node_intercept", "by node": "node_profile"}
    figure = plot_shapes(make_record(["$^{$", "_b"], family="poisson", kinds=kinds))
    for ax in figure.axes:
        ratios = [float(label.get_text()) for label in ax.get_yticklabels()]
        assert len(ratios) > 1
        assert np.exp(ax.get_yticks()) == pytest.approx(ratios)
    figure.savefig(tmp_path / "shapes.png")  # fails if any of that is taken for mathematics


def test_plot_shapes_says_what_it_cannot_draw(record):
    with pytest.raises(EvalError, match="It has mu and sigma"):
        plot_shapes(record, "nu")
    with pytest.raises(EvalError, match="no shapes"):
        plot_shapes(replace(record, explanation=None))


def test_the_worm_and_reliability_of_a_forecast_half_as_wide_as_it_should_be():
    pit = np.sort(ndtr(2 * np.random.default_rng(0).normal(size=200_000)))
    z, deviation, margin = worm_points(pit)
    assert deviation == pytest.approx(z, abs=0.1)
    assert margin[np.abs(z).argmin()] == pytest.approx(1.96 * (np.pi / 2 / len(pit)) ** 0.5, 1e-3)
    levels, covered = calibration_panels(pit).axes[1].lines[1].get_data()
    assert np.interp(0.9, levels, covered) == pytest.approx(2 * ndtr(1.6449 / 2) - 1, abs=0.005)


@pytest.mark.parametrize("count", [1, 2, 5, 2000])
@pytest.mark.parametrize("shape", ["none", "star", "chain"])
def test_a_layout_keeps_nodes_apart(count, shape):
    rest = np.arange(1, count)
    edges = {
        "none": np.empty((0, 2), int),
        "star": np.c_[0 * rest, rest],
        "chain": np.c_[rest - 1, rest],
    }
    xy = graph_layout(count, edges[shape])
    assert KDTree(xy).query(xy, 2)[0][:, 1].min() > 0.3 / count**0.5


def test_a_layout_keeps_neighbours_near():
    ids = np.random.default_rng(0).permutation(400).reshape(20, 20)
    edges = np.r_[
        np.c_[ids[1:].ravel(), ids[:-1].ravel()], np.c_[ids[:, 1:].ravel(), ids[:, :-1].ravel()]
    ]
    xy = graph_layout(400, edges)
    assert np.linalg.norm(xy[edges[:, 0]] - xy[edges[:, 1]], axis=1).mean() < 2 / 20


def test_nodes_are_placed_by_id_at_their_coordinates():
    nodes = pl.DataFrame({"node": ["b", "a", "c"], "x": [1.0, 2.0, None], "y": [3.0, 4.0, None]})
    edges = pl.DataFrame({"source": ["a", "c"], "target": "b", "kind": ["given", "learned"]})
    network = Network.place(nodes, edges)
    assert network.xy[network.fixed].tolist() == [[[2, 4], [1, 3]]]
    assert network.arrange(["a", "b", "c"], [1, 2, 3]).tolist() == [2, 1, 3]
    assert "leaving out 1" in network.placement


def test_the_demo_reads_in_order_and_scores_the_shapes_against_the_truth(tmp_path, make_record):
    ours = make_record(kinds={"current": "smooth", "lag_1": "smooth"})
    shapes = ours.explanation.shapes.with_columns(
        pl.col("value") - pl.col("value").mean().over("parameter", "term")
    )
    ours = replace(ours, explanation=replace(ours.explanation, shapes=shapes))
    runs = {
        "graph_namlss": ours,
        "namlss": make_record(model="namlss", seed=1),
        "point_gnn": make_record(family=None, model="point_gnn"),
    }
    sign = pl.col("parameter").replace_strict({"mu": 1, "sigma": -4})
    truth = shapes.filter(term="current").select(
        "parameter", "term", "x", value=sign * pl.col("value") + 5
    )
    page = write_demo_report(tmp_path, runs, truth)
    text = (tmp_path / "report" / "tracer_bullet_evaluation_report.md").read_text()
    assert re.findall(r"^## (.*)", text, re.M) == [
        "Decomposition",
        "Local shapes",
        "Graph contributions",
        "Gates",
        "Metrics",
        "What synthetic data can't establish",
    ]
    assert {path.name for path in (page.parent / "assets").iterdir()} == {
        f"{kind}_{name}.svg"
        for kind in ("local_shape", "graph_contribution")
        for name in ("mu", "sigma")
    }
    assert float(re.search(r"\| mu \| current \| 1.00 \| (\S+)", text)[1]) < 1e-12
    assert "| sigma | current | -1.00 |" in text
    assert "one fitted factor, 0.25." in text
    assert f"NLL by {ours.metrics['nll'] - runs['namlss'].metrics['nll']:+.3f}" in text
    for name, run in runs.items():
        write_run(tmp_path / "runs" / name, run, {}, report=False)
    assert write_report(tmp_path) == page


def test_the_headline_says_how_far_ahead(report):
    assert "test cells, 1 to 3 steps ahead." in (report / "report.md").read_text("utf-8")


def test_a_graph_term_of_zero_is_largest_nowhere(tmp_path, make_record):
    record = make_record(["a", "b", "c"], family="poisson", kinds={"x": "smooth"})
    for sizes in record.explanation.contributions["parameters"]["mu"].values():
        sizes["typical"] = [0.0] * 3
    assert "It is zero at every node." in markdown_of(tmp_path, record)
