"""How fast a saved run answers: python scripts/benchmark_predict.py RUN SERIES"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gnl
from gnl_data import DataConfig, load_dataset


def median_ms(call, repeats):
    def once():
        start = time.perf_counter()
        call()
        return 1000 * (time.perf_counter() - start)

    return statistics.median(once() for _ in range(repeats))


def command(*arguments):
    line = [sys.executable, "-m", "gnl", *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def main(folder, series):
    run = gnl.load(folder)
    data = DataConfig(series=series, missing_value=run.record.config["data"]["missing_value"])
    whole = load_dataset(data).panel
    panel = whole.window(whole.timeline.length - run.history_rows, whole.timeline.length)
    frame = panel.to_frame()
    with tempfile.TemporaryDirectory() as scratch:
        latest, output = Path(scratch, "latest.csv"), Path(scratch, "next.csv")
        frame.write_csv(latest)
        timings = {
            "`run.predict` on a `Panel`": median_ms(lambda: run.predict(panel), 200),
            "`run.predict` on a polars frame": median_ms(lambda: run.predict(frame), 200),
            "`gnl predict`": median_ms(
                command("predict", folder, "--series", latest, "--output", output), 5
            ),
            "`gnl --help`": median_ms(command("--help"), 9),
        }
    print("| call | median ms |\n|---|---|")
    for name, milliseconds in timings.items():
        print(f"| {name} | {milliseconds:,.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
