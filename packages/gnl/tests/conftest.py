import sys
from types import SimpleNamespace

import pytest

import gnl
from gnl.cli import main
from gnl_data.synthetic import traffic_fixture


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The traffic fixture as frames and as CSV files."""
    folder, data = tmp_path_factory.mktemp("data"), traffic_fixture()
    frame, edges = data.panel.to_frame(), data.graph.to_frame()
    frame.write_csv(folder / "series.csv")
    edges.write_csv(folder / "graph.csv")
    series, graph = folder / "series.csv", folder / "graph.csv"
    flags = ["--series", series, "--graph", graph]
    return SimpleNamespace(frame=frame, edges=edges, series=series, graph=graph, flags=flags)


@pytest.fixture(scope="session")
def saved(files, tmp_path_factory):
    """The folder of a quick default fit at two horizons."""
    run = gnl.fit(
        files.series, graph=files.graph, horizon="1,3", family="normal", steps=60, refit="none"
    )
    return run.save(tmp_path_factory.mktemp("runs") / "run", report=False)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process, check its exit status, and return what it printed."""

    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["gnl", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        assert (end.value.code or 0) == status, printed.err
        return printed

    return call
