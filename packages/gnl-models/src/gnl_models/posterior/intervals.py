"""Credible intervals for the gates and for the maps of the graph term."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch

from gnl_data.task.inputs import Inputs
from gnl_data.task.task import Task
from gnl_eval.explain.contributions import graph_contributions
from gnl_eval.explain.mixture import CREDIBLE_LEVELS, GATE_DRAWS, MAP_INTERVALS
from gnl_models.additive.decompose import decompose
from gnl_models.additive.explanation import TEST_CELLS
from gnl_models.additive.model import GraphNamlss
from gnl_models.batching import even_positions, sample_origins
from gnl_models.neural.axes import Batch
from gnl_models.posterior.sampling import Posterior, graph_draws
from gnl_models.streams.stream import BaseStream

# The ends of an interval need more draws than a forecast does, but far fewer cells: the sample
# only measures how each draw differs from the mean, whose own size is known from many more.
_DRAWS, _CELLS, _HORIZONS = 100, 15_000, 3


def credible_tables(
    model: GraphNamlss, posteriors: Sequence[Posterior], task: Task
) -> dict[str, pl.DataFrame]:
    """The gates in each draw, and the intervals of the maps at the first horizon."""
    count = math.ceil(_DRAWS / len(posteriors))
    streams = [stream for each in posteriors for stream in each.draw(count)]
    draws = _Draws(model, task, model.inputs(task.panel), streams, len(posteriors))
    picks = even_positions(len(model.horizons), _HORIZONS)
    return {
        GATE_DRAWS: pl.concat(frame for k in picks for frame in draws.gates(int(k))),
        MAP_INTERVALS: pl.concat(draws.maps()),
    }


@dataclass(frozen=True)
class _Draws:
    model: GraphNamlss
    task: Task
    inputs: Inputs
    streams: Sequence[BaseStream]
    members: int

    def gates(self, position: int) -> Iterator[pl.DataFrame]:
        model, task, horizon = self.model, self.task, self.model.horizons[position]
        origins = task.with_readings(
            task.origins("train", horizon)[model.design.lookback :], horizon
        )
        origins = sample_origins(origins, model.design.nodes, _CELLS)
        seen = ~np.isnan(task.targets[origins + horizon])
        sums, squares = self._sums(origins, position, seen)
        # Each draw is centred afresh, as the mean was: by node where nodes have intercepts.
        cells, total = np.maximum(seen.sum(axis=0), 1)[:, None], seen.sum()
        constant = np.where(
            model.layout.node_intercept,
            (sums**2 / cells).sum(axis=1),
            sums.sum(axis=1) ** 2 / total,
        )
        variance = (squares.sum(axis=1) - constant) / total
        for k, name, unit in self._parameters(position):
            gate = unit * model.frozen[position].gates[k]
            drawn = _sizes(gate, unit**2 * variance[:, k])
            columns = {"draw": np.arange(len(drawn)), "gate": drawn, "gate_of_mean": gate}
            yield pl.DataFrame({"parameter": name, "horizon": horizon, **columns})

    def maps(self) -> Iterator[pl.DataFrame]:
        model, nodes, horizon = self.model, self.task.panel.nodes, self.model.horizons[0]
        origins = sample_origins(self.task.origins("test", horizon), len(nodes), TEST_CELLS)
        sample = decompose(model, self.inputs, origins, horizon)
        origin_of = dict(zip(map(str, sample.time), origins, strict=True))
        shown = graph_contributions([sample])["parameters"]
        fewer = sample_origins(origins, len(nodes), _CELLS)
        mean_squares = self._sums(fewer, 0)[1] / len(fewer)
        for k, name, unit in self._parameters(0):
            maps = shown[name][str(horizon)]
            typical = np.array(maps["typical"])
            panels = [("typical", None, typical, _sizes(typical, unit**2 * mean_squares[..., k]))]
            for each in maps["snapshots"]:
                values = unit * self._sums(np.array([origin_of[each["time"]]]), 0)[0][..., k]
                panels.append((each["label"], each["time"], values[0], values[1:]))
            for label, time, value, drawn in panels:
                lower, upper = np.quantile(drawn, CREDIBLE_LEVELS, axis=0)
                keys = {"parameter": name, "horizon": horizon, "map": label, "time": time}
                yield pl.DataFrame(
                    {**keys, "node": nodes, "value": value, "lower": lower, "upper": upper},
                    schema_overrides={"time": pl.String},
                )

    def _parameters(self, position: int) -> Iterator[tuple[int, str, float]]:
        """Those with a graph term: position, name, and link units per raw unit."""
        model = self.model
        for k, name in enumerate(model.design.terms):
            if model.shape and model.shape.outputs[k]:
                yield k, name, model.design.head.unit(k, position)

    def _sums(
        self, origins: np.ndarray, position: int, seen: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sums over the origins of the graph term and its square, `[1 + draw, node, parameter]`.

        The first row is that of the mean term, around which the draws are placed.
        """
        model = self.model

        def terms(batch: Batch, offset: np.ndarray) -> np.ndarray:
            drawn = graph_draws(self.streams, self.members, batch)
            apart = torch.cat([torch.zeros_like(drawn[:1]), drawn - drawn.mean(dim=0)])
            return (model.graph_output(batch) + apart.float()).cpu().numpy()

        parts = model.over(terms, self.inputs, origins, model.horizons[position])
        values = np.concatenate(parts, axis=2)
        values -= model.terms[position].graph_centres[:, None]
        if seen is not None:
            values *= seen.T[..., None]
        return values.sum(axis=2, dtype=np.float64), (values**2).sum(axis=2, dtype=np.float64)


def _sizes(known: np.ndarray, mean_squares: np.ndarray) -> np.ndarray:
    """Each draw's root mean square, from that of the mean term and a sample's differences."""
    return np.sqrt(np.maximum(known**2 + mean_squares[1:] - mean_squares[0], 0))
