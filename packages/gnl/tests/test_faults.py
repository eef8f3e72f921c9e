"""A full disk ends a command with a message, and leaves the earlier output as it was."""

from contextlib import contextmanager

import pytest

resource = pytest.importorskip("resource", reason="Only POSIX limits the size of a file.")


@contextmanager
def full_disk():
    """No file can pass 100 bytes. Python ignores the signal, so the write itself fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "lock" not in path.name)
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("name", ["fit", "screen", "trips", "next.csv", "next.parquet"])
def test_a_full_disk_spares_the_earlier_output(cli, files, saved, tmp_path, name):
    trips = tmp_path / "trips.csv"
    rows = [f"2023-01-{day:02} 08:00:00,a,b" for day in range(1, 13)]
    trips.write_text("\n".join(["time,origin,destination", *rows]))
    command = {
        "fit": ["fit", *files.flags, "--model", "last_value", "--no-report", "--force"],
        "screen": ["data", "screen", files.series, "--force"],
        "trips": ["data", "trips", trips, "--graph-before", "2023-01-09", "--force"],
    }.get(name, ["predict", saved, "--series", files.series])
    cli(*command, "--output", tmp_path / name)
    before = contents(tmp_path)
    with full_disk():
        printed = cli(*command, "--output", tmp_path / name, status=2)
    assert "File too large" in printed.err
    assert contents(tmp_path) == before
