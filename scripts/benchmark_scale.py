"""How an epoch's time and a fit's memory grow with ten times the nodes, or ten times the rows.

Each size is a simulated road network, fitted with the defaults in a process of its own.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import gnl
from gnl_data.synthetic import road_network

SIZES = ((207, 12), (2_070, 12), (207, 120))
STEPS = 240


def measure(nodes, days):
    """Seconds an epoch, for both members side by side, and the peak memory in GB."""
    data, ticks = road_network(nodes, days).dataset, []

    def progress(stage, done, total):
        if stage == "Training":
            ticks.append((time.perf_counter(), done / total))

    run = gnl.fit(data.panel, graph=data.graph, family="johnson_su", steps=STEPS, progress=progress)
    (start, before), (end, after) = ticks[0], ticks[-1]
    epochs = run.record.fit["history"][-1]["epoch"] * (after - before)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (end - start) / epochs, peak / (1e9 if sys.platform == "darwin" else 1e6)


def main():
    print("| nodes | rows | seconds an epoch | growth | peak GB | growth |\n" + "|---" * 6 + "|")
    first = None
    for nodes, days in SIZES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            result = pool.submit(measure, nodes, days).result()
        first = first or result
        cells = [f"{now:.2f} | {now / base:.1f}" for now, base in zip(result, first, strict=True)]
        print(f"| {nodes:,} | {days * 288:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
