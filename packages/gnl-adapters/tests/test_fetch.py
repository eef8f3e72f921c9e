import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gnl_adapters.errors import AdapterError
from gnl_adapters.fetch import DOWNLOADS, Download, fetch
from gnl_data.config.named import NAMED_SETS

BODY = b"0123456789" * 20_000
DIGEST = f"md5:{hashlib.md5(BODY).hexdigest()}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = {"/good": BODY, "/changed": BODY[::-1], "/cut": BODY[:1000]}.get(self.path)
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def served(server, path):
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    return {"metr-la": [Download("METR-LA.csv", url, DIGEST)]}


def test_a_file_is_fetched_once_with_progress(server, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("GNL_DATA_DIR", str(tmp_path))
    calls = []
    for _ in range(2):
        paths = fetch("metr-la", None, lambda *call: calls.append(call), served(server, "good"))
    assert paths == [tmp_path / "metr-la" / "METR-LA.csv"]
    assert paths[0].read_bytes() == BODY
    assert server.requests == ["/good"]
    assert calls == sorted(calls)
    assert calls[0][1] < len(BODY)
    assert calls[-1] == ("METR-LA.csv", len(BODY), len(BODY))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("path", "message"),
    [("changed", "expected digest"), ("gone", "HTTP 404"), ("cut", "download it yourself")],
)
def test_a_failed_download_leaves_nothing(server, tmp_path, path, message):
    with pytest.raises(AdapterError, match=message):
        fetch("metr-la", tmp_path, downloads=served(server, path))
    assert not list(tmp_path.iterdir())


def test_a_users_file_is_never_replaced(server, tmp_path):
    (tmp_path / "METR-LA.csv").write_text("my edits")
    with pytest.raises(AdapterError, match="not the published file"):
        fetch("metr-la", tmp_path, downloads=served(server, "good"))
    assert (tmp_path / "METR-LA.csv").read_text() == "my edits"


def test_a_series_in_another_format_is_enough(server, tmp_path):
    (tmp_path / "metr-la.h5").touch()
    assert fetch("metr-la", tmp_path, downloads=served(server, "good")) == [tmp_path / "metr-la.h5"]
    assert not server.requests


def test_an_unknown_name_lists_the_known(server, tmp_path):
    with pytest.raises(AdapterError, match="Choose from metr-la"):
        fetch("measles", tmp_path, downloads=served(server, "good"))


def test_the_downloads_are_the_files_that_reading_looks_for():
    assert set(DOWNLOADS) == {name for name, named in NAMED_SETS.items() if named.fetchable}
    for name, downloads in DOWNLOADS.items():
        fetched = {download.file for download in downloads}
        assert all(fetched.intersection(files) for files in NAMED_SETS[name].files.values())
