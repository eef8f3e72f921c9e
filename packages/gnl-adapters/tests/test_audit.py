"""The real SDK against a server on the loopback interface. No test may leave it."""

import json
import logging
import sys
import threading
import traceback
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from gnl_adapters.audit import run
from gnl_adapters.errors import AdapterError
from gnl_data.errors import DataError
from gnl_data.panel import Panel
from gnl_data.timeline import Timeline

KEY = "dummy-0123456789-not-a-key"
PANEL = Panel(
    Timeline.regular("2010-01-01", "1mo", 36),
    tuple(f"s{number}" for number in range(12)),
    np.arange(36 * 12.0).reshape(36, 12),
)
SMALL = PANEL.select(["s0", "s1"])


def reply(text, finish="STOP", page="https://example.org/a"):
    content = {"role": "model", "parts": [{"text": "{hm}", "thought": True}, {"text": text}]}
    grounding = {"groundingChunks": [{"web": {"uri": page}}]}
    candidate = {"content": content, "finishReason": finish, "groundingMetadata": grounding}
    return 200, json.dumps({"candidates": [candidate]})


def verdicts(names, **findings):
    series = [{"name": name, "findings": findings.get(name, [])} for name in names]
    return f"```json\n{json.dumps({'series': series})}\n```"


def finding(**fields):
    return reply(verdicts(SMALL.nodes, s0=[{"reason": "r"} | fields]))


def refusal(status):
    return status, json.dumps({"error": {"code": status, "message": f"No, {KEY}.", "status": KEY}})


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Gives the replies in `script` in turn, and then finds every series sound."""
    state = SimpleNamespace(script=[], requests=[], cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            data = json.loads(body["contents"][0]["parts"][0]["text"].splitlines()[-1])
            state.requests.append(
                SimpleNamespace(path=self.path, headers=self.headers, body=body, data=data)
            )
            sound = reply(verdicts(each["name"] for each in data["series"]))
            status, text = state.script.pop(0) if state.script else sound
            if status == "hang up":
                return
            self.send_response(200 if status == "cut" else status, f"Echo {KEY}")
            self.send_header("Content-Length", str(len(text) + 50 * (status == "cut")))
            self.send_header("Location", f"{state.url}/elsewhere?key={KEY}")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        state.url = f"http://127.0.0.1:{http.server_port}"
        state.audit = lambda panel=SMALL, model="m", cache=state.cache: run.audit_panel(
            panel, model, cache=cache, base_url=state.url
        )
        monkeypatch.setenv("GEMINI_API_KEY", KEY)
        monkeypatch.delenv("GOOGLE_API_KEY", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(run, "WAITS", (0,))
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        http.shutdown()


def test_ten_series_a_call_as_yearly_summaries_with_search(server):
    audit = server.audit(PANEL)
    first, second = server.requests
    assert first.path.endswith("/models/m:generateContent")
    assert first.headers["x-goog-api-key"] == KEY and "Authorization" not in first.headers
    assert first.body["tools"] == [{"googleSearch": {}}]
    assert [len(each.data["series"]) for each in (first, second)] == [10, 2]
    years = first.data["series"][1]["years"]
    assert list(years) == ["2010", "2011", "2012"]
    assert years["2010"] == {"readings": 12, "mean": 67, "max": 133}
    assert audit.answers[0].sources == ["https://example.org/a"]


def test_findings_become_rules_and_one_of_two_duplicates_stays(server):
    s0 = [
        {"kind": "duplicate", "of": "s1", "reason": "Same."},
        {"kind": "anachronism", "valid_from": 1990, "reason": "No reading is that old."},
    ]
    s1 = [
        {"kind": "duplicate", "of": "s0", "reason": "Same."},
        {"kind": "anachronism", "valid_from": 2011, "reason": "New."},
        {"kind": "magnitude", "first_year": 2012, "last_year": 2012, "reason": "Huge."},
    ]
    server.script = [reply(verdicts(SMALL.nodes, s0=s0, s1=s1))]
    rules = server.audit().proposed
    assert rules.excluded == ("s0",)
    assert [(*rule.series, rule.since, rule.before) for rule in rules.invalid] == [
        ("s1", None, "2011-01-01"),
        ("s1", "2012-01-01", "2013-01-01"),
    ]


def test_the_cache_is_keyed_by_values_names_model_and_schema(server, monkeypatch):
    fresh = server.audit()
    with monkeypatch.context() as patch:
        patch.delenv("GEMINI_API_KEY")
        assert server.audit() == replace(fresh, cached=1)
    server.audit(replace(SMALL, values=SMALL.values + 1e-9))
    server.audit(replace(SMALL, timeline=SMALL.timeline.window(12, 48)))
    server.audit(replace(SMALL, nodes=("s0", "other")))
    server.audit(model="other")
    monkeypatch.setattr(run, "SCHEMA_VERSION", run.SCHEMA_VERSION + 1)
    server.audit()
    assert len(server.requests) == len(list(server.cache.iterdir())) == 6


def test_a_damaged_entry_is_asked_again(server):
    server.audit()
    next(server.cache.iterdir()).write_text('{"series": []}')
    assert [server.audit().cached for _ in range(2)] == [0, 1]


FAILURES = {
    "quota": (refusal(429), 2, "quota is used up"),
    "outage": ((503, f"<html>{KEY}</html>"), 2, "unavailable"),
    "bad key": (refusal(403), 1, "Check the key"),
    "redirect": ((307, "{}"), 1, "HTTP 307"),
    "hang up": (("hang up", ""), 2, "No usable answer"),
    "cut": (("cut", reply(verdicts(SMALL.nodes))[1]), 2, "No usable answer"),
    "not the API": ((200, f"<html>{KEY}"), 2, "No usable answer"),
    "wrong types": ((200, json.dumps({"usageMetadata": {"totalTokenCount": KEY * 9}})), 2, "No "),
    "blocked": ((200, '{"promptFeedback": {"blockReason": "SAFETY"}}'), 2, "blocked"),
    "unfinished": (reply(verdicts(SMALL.nodes), "MAX_TOKENS"), 2, "MAX_TOKENS"),
    "odd ending": (reply(verdicts(SMALL.nodes), KEY), 2, "did not finish"),
    "prose": (reply(f"Sorry, {KEY}"), 2, "not JSON"),
    "partial": (reply(verdicts(["s0"])), 2, "each of the series"),
    "invented": (reply(verdicts(["s0", "s1", KEY])), 2, "each of the series"),
    "unknown kind": (finding(kind=KEY), 2, "not JSON"),
    "own duplicate": (finding(kind="duplicate", of="s0"), 2, "no other series"),
    "wrong years": (finding(kind="magnitude", first_year=2012, last_year=2020), 2, "years"),
}


@pytest.mark.parametrize(("answer", "calls", "words"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_not_cached_and_never_shows_the_key(server, caplog, answer, calls, words):
    server.script = [answer] * 2
    with caplog.at_level(logging.DEBUG), pytest.raises(AdapterError, match=words) as error:
        server.audit()
    assert len(server.requests) == calls and not server.cache.exists()
    shown = "".join(traceback.format_exception(error.value)) + caplog.text
    assert caplog.text and KEY[:10] not in shown and KEY[-10:] not in shown


def test_a_passing_failure_is_retried_and_a_stopped_audit_resumes(server):
    server.script = [refusal(429), reply(verdicts(PANEL.nodes[:10])), refusal(400)]
    with pytest.raises(AdapterError, match="call 2 of 2"):
        server.audit(PANEL)
    assert server.audit(PANEL).cached == 1 and len(server.requests) == 4


def test_a_key_echoed_in_a_valid_answer_is_not_kept(server):
    text = verdicts(SMALL.nodes, s0=[{"kind": "duplicate", "of": "s1", "reason": KEY}])
    escaped = text.replace(KEY, f"\\u0064{KEY[1:]}")
    server.script = [reply(escaped, page=f"https://example.org/?key={KEY}")]
    kept = json.dumps(server.audit().to_json()) + next(server.cache.iterdir()).read_text()
    assert "[API key]" in kept and KEY[1:] not in kept


def test_what_stops_an_audit_before_it_sends(server, monkeypatch):
    with pytest.raises(DataError, match="plain numbers"):
        server.audit(replace(SMALL, timeline=Timeline.regular(1, 1, 36)))
    for key in ("", f"{KEY}\nmore"):
        monkeypatch.setenv("GEMINI_API_KEY", key)
        with pytest.raises(AdapterError, match="Set GEMINI_API_KEY"):
            server.audit()
    monkeypatch.setitem(sys.modules, "google", None)
    with pytest.raises(AdapterError, match=r"extra 'audit'\. Run: pip install google-genai"):
        server.audit()
    assert not server.requests
