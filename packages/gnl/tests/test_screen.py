import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import gnl
from gnl.loading import load_task
from gnl.settings import resolve_run
from gnl_data.errors import DataError

KEY = "dummy-0123456789-not-a-key"
RULES = """
exclude: [Clozapine Protocol]
forbid: [[Koro, Art]]
invalid: [{series: Koro, before: 2006, reason: Too early.}]
"""


@pytest.fixture
def given(tmp_path):
    months = pl.date_range(pl.date(2004, 1, 1), pl.date(2013, 12, 1), "1mo", eager=True)
    names = ["RMD_Koro_NoM", "RMD_<b>x</b>_NoM", "PT_Art_NoM", "PT_Clozapine Protocol_NoM"]
    values = pl.DataFrame(np.random.default_rng(0).poisson(30, (120, 4)), names)
    frame = values.select(months.dt.to_string("%b-%y").alias("Month-Year"), pl.all())
    frame = frame.with_columns(PT_Twin_NoM=2 * pl.col("PT_Art_NoM"))
    frame.write_csv(series := tmp_path / "series.csv")
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    return SimpleNamespace(frame=frame, series=series, rules=rules, out=tmp_path / "out")


@pytest.fixture
def requests(monkeypatch, tmp_path):
    """The calls that reach a loopback stand-in for Gemini, which doubts the second series."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            calls.append(json.loads(body["contents"][0]["parts"][0]["text"].splitlines()[-1]))
            series = [{"name": each["name"], "findings": []} for each in calls[-1]["series"]]
            reason = f"{KEY}\nexclude: ['*']"
            series[1]["findings"] = [{"kind": "anachronism", "valid_from": 2005, "reason": reason}]
            content = {"parts": [{"text": json.dumps({"series": series})}]}
            self.send_response(200)
            self.end_headers()
            answer = {"candidates": [{"content": content, "finishReason": "STOP"}]}
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield calls
        http.shutdown()


def test_the_copy_is_what_a_fit_with_the_rules_would_read(cli, given, requests):
    original = given.series.read_bytes()
    flags = ["--rules", given.rules, "--output", given.out, "--json"]
    report = json.loads(cli("data", "screen", given.series, *flags).out)
    assert not requests, "A key in the environment alone sends nothing."
    assert given.series.read_bytes() == original
    assert report == json.loads((given.out / "screening.json").read_text())
    assert [(each["series"], each["last"], each["cells"]) for each in report["altered"]] == [
        ("PT_Clozapine Protocol_NoM", "2013-12-01", 120),
        ("RMD_Koro_NoM", "2005-12-01", 24),
    ]
    assert [(t["series"], t["of"]) for t in report["near_duplicates"]] == [
        ("PT_Twin_NoM", "PT_Art_NoM")
    ]
    assert (given.out / "series.csv").read_text().splitlines()[1].startswith("Jan-04,,")
    moved = shutil.move(given.out, given.out.with_name("moved"))
    copy, _ = load_task(resolve_run(moved / "config.yaml", {}))
    direct, _ = load_task(resolve_run(None, {"series": given.series, "rules": given.rules}))
    assert copy.panel.to_frame().equals(direct.panel.to_frame())
    assert copy.forbidden == direct.forbidden == {frozenset(("RMD_Koro_NoM", "PT_Art_NoM"))}


def test_no_input_is_ever_replaced(cli, given):
    flags = ["--rules", given.rules, "--force", "--output"]
    assert (
        "in the way" in cli("data", "screen", given.series, *flags, given.out.parent, status=2).err
    )
    first = gnl.screen(given.series, rules=given.rules, output=given.out)
    assert "--force" in cli("data", "screen", given.series, "--output", given.out, status=2).err
    with pytest.raises(DataError, match="is an input"):
        gnl.screen(config=first.config, output=given.out, force=True)
    cli("data", "screen", given.series, *flags, given.out)


def test_a_rule_that_matches_nothing_leaves_no_output(cli, given):
    given.rules.write_text("exclude: [Kora]")
    flags = ["--rules", given.rules, "--output", given.out]
    assert "matches no series" in cli("data", "screen", given.series, *flags, status=2).err
    assert not given.out.exists()


def test_a_run_predicts_from_the_unscreened_file_without_its_rules_file(given):
    given.rules.write_text("exclude: [Clozapine*]\ninvalid: [{series: Koro, since: 2013-07}]")
    folder = gnl.fit(given.series, rules=given.rules, model="last_value").save(
        given.out, report=False
    )
    given.rules.unlink()
    forecast = gnl.load(folder).predict(given.series).table
    assert "PT_Clozapine Protocol_NoM" not in forecast["node"]
    june, december = given.frame["RMD_Koro_NoM"].gather([-7, -1])
    assert forecast.filter(node="RMD_Koro_NoM")["mean"].item() == june != december


def test_the_audit_only_proposes(cli, given, requests, tmp_path):
    cache = tmp_path / "cache"
    command = ["data", "screen", given.series, "--rules", given.rules, "--output", given.out]
    command += ["--force", "--cache-dir", cache]
    assert "go with --audit" in cli(*command, status=2).err
    printed = cli(*command, "--audit", "--no-cache")
    assert "proposes 1 rule" in printed.out and "No search result backs 1 answer" in printed.out
    assert len(requests) == 1 and not cache.exists()
    assert "Clozapine" not in json.dumps(requests)
    for flags, calls in (([], 2), ([], 2), (["--no-cache"], 3)):
        cli(*command, "--audit", *flags)
        assert len(requests) == calls
    files = (path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in "".join([*files, *printed])
    assert json.loads((given.out / "screening.json").read_text())["altered_cells"] == 144
    accepted = gnl.screen(
        given.series, rules=given.out / "proposed_rules.yaml", output=tmp_path / "second"
    )
    assert accepted.report["altered_cells"] == 144 + 12 and accepted.report["forbidden"]


def test_data_without_a_series_file_are_refused_before_any_audit(requests, tmp_path, monkeypatch):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path))
    (tmp_path / "taxi-green").mkdir()
    hours = pl.datetime_range(pl.date(2023, 1, 1), pl.date(2023, 1, 31), "1h", eager=True)
    trips = pl.DataFrame({"time": hours, "origin": "a", "destination": "b"})
    trips.write_parquet(tmp_path / "taxi-green" / "trips.parquet")
    pl.DataFrame({"node": list("abc"), "y": [1, 5, 2]}).write_csv(tmp_path / "nodes.csv")
    for options, reason in (
        ({"data": "taxi-green"}, "taxi-green is counted from trips"),
        ({"series": tmp_path / "nodes.csv"}, "this table has a row a node"),
    ):
        with pytest.raises(DataError, match=reason):
            gnl.screen(output=tmp_path / "out", audit=True, cache=False, **options)
    assert not requests and not (tmp_path / "out").exists()
