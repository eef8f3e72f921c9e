"""Time gnl-eval's CRPS beside that of scoringrules, and the whole `gnl-eval score` command.

    pip install -e "packages/gnl-eval[benchmark]"
    python scripts/benchmark_scoring.py

Each time is the best of several runs after a warm-up. The peer is timed on each of its backends
that is installed, and its best counts.
"""

import argparse
import importlib.metadata
import importlib.util
import os
import platform
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import scoringrules as sr

import gnl_eval as ge

Scorer = Callable[..., np.ndarray]


def cases(random: np.random.Generator) -> Iterator[tuple[str, Scorer, Scorer]]:
    """A name, gnl-eval's call, and the peer's call for the same numbers."""
    n = 1_400_000
    mu, sigma, nu = random.normal(55, 10, n), random.uniform(1, 8, n), random.uniform(2.5, 30, n)
    y = mu + sigma * random.standard_t(nu)
    yield (
        "normal, 1.4 M",
        partial(ge.crps_normal, y, mu, sigma),
        partial(sr.crps_normal, y, mu, sigma),
    )
    yield (
        "Student t, 1.4 M",
        partial(ge.crps_student_t, y, mu, sigma, nu),
        partial(sr.crps_t, y, nu, mu, sigma),
    )
    y, samples = random.normal(size=200_000), random.normal(size=(200_000, 100))
    yield (
        "samples, 200,000 x 100",
        partial(ge.crps_samples, y, samples),
        partial(sr.crps_ensemble, y, samples, estimator="qd"),
    )
    yield (
        "samples, fair",
        partial(ge.crps_samples, y, samples, "fair"),
        partial(sr.crps_ensemble, y, samples, estimator="pwm"),
    )
    mu, size = random.uniform(0.5, 50, 100_000), random.uniform(0.5, 20, 100_000)
    y = random.negative_binomial(size, size / (size + mu)).astype(float)
    yield (
        "negative binomial, 100,000",
        partial(ge.crps_negative_binomial, y, mu, size),
        partial(sr.crps_negbinom, y, size, size / (size + mu)),
    )


def best(call: Callable[[], object], repeats: int) -> float:
    call()
    return min(timeit.repeat(call, number=1, repeat=repeats))


def time_crps(repeats: int) -> None:
    backends = ["numpy", *(["numba"] if importlib.util.find_spec("numba") else [])]
    print(f"scoringrules {importlib.metadata.version('scoringrules')}, on {' and '.join(backends)}")
    print(
        "| CRPS | gnl-eval | scoringrules | ratio | largest relative gap |\n|---|---|---|---|---|"
    )
    for name, ours, theirs in cases(np.random.default_rng(0)):
        peers = [partial(theirs, backend=backend) for backend in backends]
        own, peer = best(ours, repeats), min(best(call, repeats) for call in peers)
        gap = np.abs(peers[0]() / ours() - 1).max()
        print(
            f"| {name} | {own * 1e3:.0f} ms | {peer * 1e3:.0f} ms | {peer / own:.1f} | {gap:.0e} |"
        )


def time_command(repeats: int) -> None:
    random, n = np.random.default_rng(0), 1_250_000
    mu, sigma = random.normal(55, 10, n), random.uniform(1, 8, n)
    step, node = np.divmod(np.arange(n), 207)
    time = np.datetime64("2012-06-04", "us") + step * np.timedelta64(5, "m")
    keys = pl.DataFrame({"time": time, "node": node, "horizon": 3, "y": random.normal(mu, sigma)})
    keys = keys.with_columns(pl.col("node").cast(pl.String))
    forecast = ge.Forecast.parametric(keys, "normal", {"mu": mu, "sigma": sigma})
    with tempfile.TemporaryDirectory() as folder:
        for name in ("forecast.parquet", "forecast.csv"):
            forecast.write(Path(folder, name))
            command = [Path(sys.executable).with_name("gnl-eval"), "score", name, "--json"]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            print(f"gnl-eval score {name}, {n:,} normal forecasts: {best(run, repeats):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time gnl-eval beside scoringrules.")
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print(f"{platform.machine()}, {os.cpu_count()} cores, NumPy {np.__version__}")
    time_crps(repeats)
    time_command(repeats)


if __name__ == "__main__":
    main()
