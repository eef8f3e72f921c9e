"""Studies and the gate from end to end, on readings y = local noise + a neighbour's signal."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from gnl_eval.errors import EvalError
from gnl_eval.forecast import Forecast
from gnl_eval.gate import check_gate
from gnl_eval.report import write_report
from gnl_eval.runs.folder import write_run
from gnl_eval.runs.study import open_study, run_name

NODES = ["a", "b", "c", "<b>x</b>"]
DATA = {"series": "abc"}
GATE = {"candidate": "graph", "reference": "local"}


def contract_for(arms=("graph", "local"), seeds=5, gate=GATE):
    return {
        "name": "trial",
        "kind": "probe",
        "seeds": list(range(seeds)),
        "arms": {arm: {"rate": 0.1} for arm in arms},
        "gate": gate,
    }


@pytest.fixture(scope="module")
def fit(make_keys, make_record):
    """Write one run. Arms named graph know the signal; the others know only its spread."""

    def write(study, arm, seed, strength=1.0, edit=lambda cells: cells, family="normal", **facts):
        keys = make_keys(NODES, 480)
        signal, noise = np.random.default_rng(1).normal(size=(2, len(keys)))
        spread = np.resize(strength, len(keys))
        wobble = np.random.default_rng([seed, len(arm)]).normal(0, 0.01, len(keys))
        cells = keys.with_columns(
            y=(50 + spread * signal + noise).round(),
            input_age=np.arange(len(keys)) // 4 % 2,
            mu=50 + wobble + ("graph" in arm) * spread * signal,
            sigma=np.sqrt(1 + 1 / 12 + ("graph" not in arm) * spread**2),
            family=pl.lit(family),
        )
        cells = edit(cells)
        forecast = (
            Forecast.from_table(cells)
            if family
            else Forecast.point(cells.drop("family", "mu", "sigma"), cells["mu"])
        )
        record = make_record(NODES, forecast=forecast, family=family, **{"seed": seed} | facts)
        write_run(study.run_path(run_name(arm, seed)), record, {}, force=True, report=False)

    return write


def run_all(path, fit, contract, **options):
    with open_study(path, contract, DATA) as study:
        for arm in contract["arms"]:
            for seed in contract["seeds"]:
                fit(study, arm, seed, family=None if arm == "point" else "normal", **options)
    return study


@pytest.fixture(scope="module")
def planted(tmp_path_factory, fit):
    return run_all(tmp_path_factory.mktemp("planted"), fit, contract_for()).path


@pytest.fixture
def study(tmp_path, planted):
    """A copy of the probe with a planted effect, resumed."""
    shutil.copytree(planted, tmp_path / "probe")
    with open_study(tmp_path / "probe", contract_for(), DATA) as study:
        yield study


def report_of(path):
    return write_report(path).with_suffix(".md").read_text()


def test_a_planted_effect_passes_with_its_true_size(planted):
    verdict = check_gate(planted)
    result = json.loads(json.dumps(verdict.to_json(), allow_nan=False))
    assert (result["verdict"], verdict.exit_code) == ("pass", 0)
    ratio = ((13 / 12) / (25 / 12)) ** 0.5  # of the two calibrated forecasts' sigmas
    nll = result["scores"]["nll"]
    assert nll["interval"][0] < np.log(ratio) < nll["interval"][1] < 0
    assert sum(nll["interval"]) / 2 == pytest.approx(nll["difference"], abs=0.01)
    assert result["scores"]["crps"]["change"] == pytest.approx(ratio - 1, abs=0.03)
    assert "PEMS-BAY" in verdict.format()


def test_no_effect_fails_and_the_report_says_no(tmp_path, fit):
    run_all(tmp_path, fit, contract_for(seeds=4), strength=0.0).finish()
    verdict = check_gate(tmp_path)
    assert (verdict.verdict, verdict.exit_code) == ("fail", 1)
    assert all(
        words in verdict.format()
        for words in ("Diagnose", "hour of the day", "age of last reading")
    )
    assert "**No: the graph gives no meaningful gain" in (tmp_path / "report/report.md").read_text()


def test_the_diagnosis_finds_where_the_effect_was_planted(tmp_path, fit):
    cell = np.arange(4 * 48)  # a day: node b, before noon, when the last reading is a step old
    strength = 3.0 * ((cell % 4 == 1) & (cell // 4 < 24) & (cell // 4 % 2 == 1))
    run_all(tmp_path, fit, contract_for(seeds=1), strength=strength)
    result = check_gate(tmp_path).to_json()
    helped = {
        by: [r["group"] for r in rows if r["nll"] < -0.02]
        for by, rows in result["diagnosis"].items()
    }
    assert helped == {"node": ["b"], "time_of_day": list(range(12)), "input_age": ["1 to 3"]}
    for rows in result["diagnosis"].values():
        pooled = np.average([r["nll"] for r in rows], weights=[r["cells"] for r in rows])
        assert pooled == pytest.approx(result["scores"]["nll"]["difference"])


def test_a_failed_seed_is_recorded_and_never_replaced(study, fit):
    study.record_failure("graph-seed0", "=diverged")
    fit(study, "graph", 0)
    verdict = check_gate(study.path)
    assert (verdict.verdict, verdict.to_json()["seeds"]) == ("pass", [1, 2, 3, 4])
    study.record_failure("local-seed1", "out of memory")
    verdict = check_gate(study.path)
    assert (verdict.verdict, verdict.exit_code) == ("inconclusive", 3)
    assert "Only 3 seeds" in verdict.format()
    assert "out of memory" in study.finish().read_text()
    results = pl.read_csv(study.path / "results.csv")
    assert results.select("model", "seed", "status", "nll", "error").row(0) == (
        "graph",
        0,
        "failed",
        None,
        "'=diverged",
    )
    assert results["crps"].count() == 8


def test_a_probe_with_no_finished_run_is_inconclusive(tmp_path):
    with open_study(tmp_path, contract_for(), DATA) as study:
        assert "not fitted yet" in study.finish().read_text()
    assert "Only 0 seeds" in check_gate(tmp_path).format()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"synthetic": True}, "synthetic data"),
        ({"trained": False}, "untrained"),
        ({"edit": lambda cells: cells[1:]}, "different cells"),
        ({"edit": lambda cells: cells.with_columns(pl.col("y").reverse())}, "different cells"),
        ({"edit": lambda cells: cells.with_columns(horizon=2)}, "different cells"),
        ({"edit": lambda cells: cells.drop("sigma"), "family": "poisson"}, "no NLL"),
    ],
)
def test_the_gate_refuses_and_the_report_says_why(study, fit, options, message):
    fit(study, "local", 2, **options)
    with pytest.raises(EvalError, match=message):
        check_gate(study.path)
    report = report_of(study.path)
    assert "No verdict" in report
    assert message in report
    assert "## Scores" in report


def test_the_order_of_the_rows_does_not_matter(study, fit, planted):
    fit(study, "local", 2, edit=lambda cells: cells.reverse())
    after, before = (check_gate(p).to_json()["scores"]["nll"] for p in (study.path, planted))
    assert after["interval"] == pytest.approx(before["interval"])


def test_a_seed_copied_over_another_is_refused(study):
    shutil.copytree(
        study.run_path("graph-seed1"), study.run_path("graph-seed0"), dirs_exist_ok=True
    )
    with pytest.raises(EvalError, match="seed 1, not 0"):
        check_gate(study.path)


def test_edited_scores_are_refused(study):
    metrics = study.run_path("graph-seed1") / "metrics.json"
    metrics.write_text(json.dumps(json.loads(metrics.read_text()) | {"nll": 0.0}))
    with pytest.raises(EvalError, match="was changed"):
        check_gate(study.path)


def test_an_edited_contract_is_refused_but_a_reformatted_one_is_not(study):
    file = study.path / "contract.json"
    file.write_text(json.dumps(contract_for(), sort_keys=True))
    assert check_gate(study.path).verdict == "pass"
    file.write_text(json.dumps(contract_for(gate=GATE | {"nll_clear": 0})))
    with pytest.raises(EvalError, match="edited"):
        check_gate(study.path)
    assert "was edited" in report_of(study.path)


def test_the_gate_needs_a_probe(tmp_path, study):
    with pytest.raises(EvalError, match="not a probe"):
        check_gate(study.run_path("graph-seed0"))
    with (
        open_study(tmp_path / "plain", contract_for(gate=None), DATA),
        pytest.raises(EvalError, match="no gate"),
    ):
        check_gate(tmp_path / "plain")


def test_an_interrupted_study_resumes_where_it_stopped(tmp_path, fit):
    with pytest.raises(KeyboardInterrupt), open_study(tmp_path, contract_for(), DATA) as study:
        fit(study, "graph", 0)
        study.record_failure("graph-seed1", "diverged")
        raise KeyboardInterrupt
    with open_study(tmp_path, contract_for(), DATA) as study:
        assert [study.is_done(run_name("graph", seed)) for seed in range(3)] == [True, True, False]


@pytest.mark.parametrize(
    ("contract", "data", "named"),
    [(contract_for(seeds=4), DATA, "seeds"), (contract_for(), {"series": "new"}, "data.series")],
)
def test_other_settings_or_data_need_force_which_starts_afresh(study, contract, data, named):
    with pytest.raises(EvalError, match=named), open_study(study.path, contract, data):
        pass
    study.record_failure("graph-seed1", "diverged")
    study.finish()
    (study.run_path("graph-seed0") / "notes.txt").write_text("mine")
    with open_study(study.path, contract, data, force=True) as fresh:
        assert not fresh.is_done("graph-seed0")
    left = {p.name for p in study.path.rglob("*") if p.is_file()} - {".gnl-lock"}
    assert left == {"contract.json", "manifest.json", "notes.txt"}


def test_a_second_command_is_kept_out_of_an_open_study(study):
    def enter(force):
        with open_study(study.path, contract_for(), DATA, force):
            pass

    with ThreadPoolExecutor(1) as pool:
        for force in (False, True):
            with pytest.raises(EvalError, match="Another gnl command"):
                pool.submit(enter, force).result()
    assert study.is_done("graph-seed0")


def test_a_study_neither_adopts_nor_replaces_a_run(tmp_path, record):
    run = write_run(tmp_path / "runs" / "graph-seed0", record, {}, report=False)
    for path, message in ((tmp_path, "in the way"), (run, "holds a run, not a study")):
        with pytest.raises(EvalError, match=message), open_study(path, contract_for(), DATA, True):
            pass


def test_arm_names_stay_inside_the_folder_and_apart():
    names = {run_name(arm, 0) for arm in ("../x", "..%2Fx", "a\\b", "a_b")}
    assert len(names) == 4
    assert not any("/" in name or "\\" in name for name in names)


def test_a_probe_reports_its_rivals_and_the_agreement_of_its_shapes(tmp_path, fit):
    contract = contract_for(("graph", "local", "graph_gnn", "point"), seeds=4)
    run_all(tmp_path, fit, contract, kinds={"rain": "linear"})
    report = report_of(tmp_path)
    assert "**Yes: the graph improves" in report
    assert "Against point, graph is better (MAE -" in report
    assert "Against graph_gnn, graph is " in report
    assert "| 1.00 | 1.00 | 0.400 (0.400 to 0.400) |" in report
    assert "<b>" not in report


@pytest.mark.parametrize(
    ("arms", "answer", "reading"),
    [
        (("local", "graph"), "**Yes: graph.**", "graph is better (CRPS -"),
        (("graph", "point"), "**No: none is clearly better than graph.**", "point is worse (MAE +"),
        (("graph",), "**There is nothing to compare.**", "| graph | 2 of 2 |"),
    ],
)
def test_a_plain_study_answers_in_words(tmp_path, fit, arms, answer, reading):
    run_all(tmp_path, fit, contract_for(arms, seeds=2, gate=None))
    report = report_of(tmp_path)
    assert answer in report
    assert reading in report
