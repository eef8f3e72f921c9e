"""gnl beside LightGBMLSS on METR-LA, 15 minutes ahead, in one process on the same threads.

LightGBMLSS pins an older torch, so install it without its dependencies:

    pip install lightgbm pandas pyro-ppl scikit-base scikit-learn
    pip install --no-deps lightgbmlss==0.6.1
    python scripts/benchmark_lightgbmlss.py --cap 240

The peer gets all of gnl's own features, their means over incoming and outgoing neighbours, and the
node's id. Each of its fits runs until the cap and keeps its best round by validation CRPS. Times
cover features and training up to that round, and for neither side the scoring.
"""

import argparse
import time
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
import torch
from lightgbmlss.distributions.Gaussian import Gaussian
from lightgbmlss.distributions.StudentT import StudentT
from lightgbmlss.model import LightGBMLSS

import gnl_eval
from gnl.loading import load_task
from gnl.settings import resolve_run
from gnl_data.task.inputs import Inputs
from gnl_eval.families import FAMILIES
from gnl_models.additive.model import GraphNamlss
from gnl_models.base import Plan
from gnl_models.neural.design import fit_design, spread_evenly

SHARED = ("current", "change_1", "vs_mean_3", "vs_mean_12", "usual_gap")
# Without a limit on the step, negative Hessians make the Student t diverge.
TREES = {
    "max_delta_step": 1,
    "num_leaves": 255,
    "min_data_in_leaf": 200,
    "feature_fraction": 0.7,
    "verbose": -1,
}
CHECKPOINTS = 8


@dataclass(frozen=True)
class Peer:
    """A family, how many training cells it gets, and its learning rate."""

    family: str
    cells: int
    rate: float


# Short trials on validation favoured exp links, no stabilisation and no ridge. Fewer rows allow
# more rounds within the cap, and so a lower rate.
PEERS = (
    Peer("normal", 10**9, 0.15),
    Peer("student_t", 10**9, 0.25),
    Peer("student_t", 1_000_000, 0.08),
)


def peer_table(task, design, inputs, origins):
    """Features, and the coming change in standard units, of the cells that have a reading."""
    horizon, names = task.horizons[0], design.features.names
    own = design.features.compute(inputs, origins, horizon)
    y = design.preparation.scaler.apply(task.panel.values[origins + horizon])
    seen = ~np.isnan(y)
    columns = {name: values[seen] for name, values in zip(names, own, strict=True)}
    for way, graph in (("in", task.graph), ("out", task.graph.reversed())):
        matrix = graph.matrix()
        shares = (matrix / np.maximum(matrix.sum(axis=1), 1e-9)[:, None]).astype(np.float32)
        columns |= {f"{way}_{n}": (shares @ own[names.index(n)].T).T[seen] for n in SHARED}
    columns["node"] = pd.Categorical.from_codes(np.nonzero(seen)[1], range(design.nodes))
    return pd.DataFrame(columns), y[seen] - columns["current"]


def peer_crps(model, rounds, table, change):
    model.booster.best_iteration = rounds
    p = model.predict(table, n_samples=1).astype(float)
    if "df" in p:
        return gnl_eval.crps_student_t(change, p["loc"], p["scale"], p["df"].clip(upper=1e6)).mean()
    return gnl_eval.crps_normal(change, p["loc"], p["scale"]).mean()


def run_peer(peer, task, plan, cap, part="test"):
    """The CRPS of the best round, the seconds up to it, and its number."""
    start, elapsed, horizon = time.perf_counter(), [], task.horizons[0]
    design, course = fit_design(task, plan, with_state=True)
    origins = spread_evenly(course.origins[horizon], design.nodes, peer.cells)
    table, change = peer_table(task, design, course.practice, origins)
    # Its starting scale is 1, so the target is given in typical changes.
    unit = np.abs(change).mean()

    def watch(state):
        elapsed.append(time.perf_counter() - start)
        if elapsed[-1] > cap:
            raise lightgbm.EarlyStopException(state.iteration, [])

    kind = Gaussian if peer.family == "normal" else StudentT
    model = LightGBMLSS(kind())
    settings = TREES | {"learning_rate": peer.rate, "num_threads": torch.get_num_threads()}
    model.train(settings, lightgbm.Dataset(table, change / unit), 100_000, callbacks=[watch])

    inputs = Inputs(design.preparation, task.panel, horizon)

    def crps(rounds, origins):
        table, change = peer_table(task, design, inputs, origins)
        return (
            unit * design.preparation.scaler.spread * peer_crps(model, rounds, table, change / unit)
        )

    sample = spread_evenly(task.origins("validation", horizon), design.nodes, 100_000)
    stops = np.unique(np.linspace(0, len(elapsed), CHECKPOINTS + 1).astype(int)[1:].clip(1))
    best = min(stops.tolist(), key=lambda rounds: crps(rounds, sample))
    return crps(best, task.origins(part, horizon)), elapsed[best - 1], best


def run_gnl(task, config, steps):
    """The test CRPS after this many steps, and the seconds that they took."""
    training, start = config.training.model_copy(update={"steps": steps}), time.perf_counter()
    model = GraphNamlss.fit(task, Plan(config.model, training, FAMILIES["johnson_su"]))
    seconds, horizon = time.perf_counter() - start, task.horizons[0]
    forecast = model.forecast(task.panel, {horizon: task.origins("test", horizon)})
    return gnl_eval.score(forecast)["crps"], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cap", type=float, default=240, help="seconds for each fit of the peer")
    cap = parser.parse_args().cap
    config = resolve_run("metr_la", {})
    task = load_task(config)[1]
    print(f"{torch.get_num_threads()} threads\n\n| model | test CRPS | seconds |\n|---|---|---|")
    results = []
    for peer in PEERS:
        crps, seconds, rounds = run_peer(peer, task, Plan(config.model, config.training, None), cap)
        rows = "all rows" if peer.cells > task.training_cells else f"{peer.cells:,} rows"
        name = f"LightGBMLSS, {peer.family}, {rows}, {rounds} rounds"
        print(f"| {name} | {crps:.3f} | {seconds:.0f} |", flush=True)
        results.append((crps, seconds))
    (goal, peer_seconds), reached = min(results), []
    for steps in (100, 200, 400, None):
        crps, seconds = run_gnl(task, config, steps)
        print(f"| gnl, {steps or 'default'} steps | {crps:.3f} | {seconds:.1f} |", flush=True)
        if crps <= goal:
            reached.append(seconds)
    if reached:
        print(f"\ngnl reaches the peer's best CRPS {peer_seconds / reached[0]:.1f} times as fast.")
    else:
        print("\ngnl does not reach the peer's best CRPS.")


if __name__ == "__main__":
    main()
