"""The time and peak memory of `gnl data trips` on a month of simulated TLC records.

    python scripts/benchmark_trips.py [TRIPS] [parquet|csv]

Zones are drawn uniformly, which gives far more pairs than real trips do.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path


def simulate(path, trips):
    """Write yellow-cab records for January 2023, with strays, unknown zones and refunds."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    pickup = np.datetime64("2023-01-01", "us") + rng.integers(31 * 86400, size=trips) * 10**6
    pickup[:20] = np.datetime64("2008-12-31T23:00")
    columns = {
        "VendorID": rng.integers(1, 3, trips),
        "tpep_pickup_datetime": pickup,
        "tpep_dropoff_datetime": pickup + rng.integers(30, 3600, trips) * 10**6,
        "passenger_count": rng.integers(1, 5, trips),
        "trip_distance": rng.gamma(2, 1.5, trips).round(2),
        "PULocationID": rng.integers(1, 266, trips),
        "DOLocationID": rng.integers(1, 266, trips),
        "fare_amount": rng.normal(18, 7, trips).round(1),
    }
    frame = pl.DataFrame(columns)
    if path.suffix == ".csv":
        frame.write_csv(path, datetime_format="%F %T")
    else:
        frame.write_parquet(path)


def main(trips="10000000", kind="parquet"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"trips.{kind}")
        # A child starts with its parent's peak memory, so this process stays small.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(simulate, path, int(trips)).result()
        flags = ["--graph-before", "2023-01-21", "--output", Path(folder, "out")]
        start = time.perf_counter()
        command = subprocess.Popen([sys.executable, "-m", "gnl", "data", "trips", path, *flags])
        _, status, usage = os.wait4(command.pid, 0)
        seconds, command.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{int(trips):,} trips as {kind}: {seconds:.1f} s, {cpu:.1f} CPU s, peak {peak:.2f} GB")
    return command.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
