"""BR-MTGNN, and the sequence networks that it is compared with."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from gnl_data.graph import Graph
from gnl_data.groups import groups_of
from gnl_data.panel import Panel
from gnl_data.task.subsample import spread_evenly
from gnl_data.task.task import Task
from gnl_eval.conformal import horizon_blocks
from gnl_eval.explain.text import count, listing
from gnl_eval.forecast import Forecast
from gnl_models.base import Arrays, Model, Plan, forecast_keys, prefixed, under
from gnl_models.batching import chunks
from gnl_models.neural.loop import train_members
from gnl_models.neural.model import load_weights, weights_of
from gnl_models.neural.workers import choose_device, run_jobs
from gnl_models.sequence import objective
from gnl_models.sequence.frame import Frame, Windows
from gnl_models.sequence.intervals import ENOUGH, Intervals
from gnl_models.sequence.mtgnn import MtgnnEncoder
from gnl_models.sequence.networks import LstmEncoder, SequenceNetwork, TransformerEncoder

_CALIBRATION_CELLS, _CALIBRATION_WINDOWS = 2_000_000, 60_000
_DROPOUT = 0.1
_ENDS = ("source", "target", "weight")


@dataclass(eq=False)
class SequenceModel(Model):
    """A point forecast or, with `passes`, one with calibrated MC-dropout intervals."""

    frame: Frame
    graph: Graph
    members: list[SequenceNetwork]
    seed: int
    intervals: Intervals | None = None

    residual: ClassVar[bool] = False
    default_passes: ClassVar[int] = 0

    @classmethod
    @abstractmethod
    def encoder(cls, frame: Frame, graph: Graph) -> nn.Module:
        """What turns the windows into a summary for each node."""

    @classmethod
    def _network(cls, frame: Frame, graph: Graph, horizons: int) -> SequenceNetwork:
        return SequenceNetwork(cls.encoder(frame, graph), horizons)

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        config, device = plan.model.sequence, choose_device(plan.training.device)
        passes = cls.default_passes if config.passes is None else config.passes
        dropout = _DROPOUT * bool(passes) if config.dropout is None else config.dropout
        config = config.model_copy(update={"passes": passes, "dropout": dropout})
        # A refit keeps the scale, since the margins that it inherits are in scaled values.
        frame, budget = Frame.fit(task.original, config), objective.plan_budget(task, plan)
        graph = task.graph or Graph(task.panel.nodes, *np.zeros((3, 0)))
        windows = Windows(frame, task.panel.window(0, task.split.validation.stop))
        lessons = objective.PathObjective(task, windows, budget, cls.residual, device)
        build = partial(cls._network, frame, graph, len(task.horizons))
        members, facts = train_members(build, lessons, plan, budget, device)
        facts["loss"] = "smooth L1" + ", with penalties on the change" * cls.residual
        facts["notes"] = list(_notes(task, frame))
        model = cls(task.horizons, frame, graph, members, plan.training.seed, facts=facts)
        if config.passes:
            plan.progress("Calibrating", 0, 1)
            chosen = plan.chosen and Intervals(**plan.chosen["intervals"])
            model.intervals = chosen or model._calibrate(task, windows)
            facts["intervals"] = asdict(model.intervals)
            plan.progress("Calibrating", 1, 1)
        return model

    def _calibrate(self, task: Task, windows: Windows) -> Intervals:
        rows, nodes = objective.validation_halves(task)[1], len(task.panel.nodes)
        most = min(_CALIBRATION_CELLS // len(self.horizons), _CALIBRATION_WINDOWS) // nodes
        origins = spread_evenly(objective.origins_of(rows, task), max(most, 64))
        mean, spread = self._moments(windows, origins)
        y = objective.ahead(objective.targets_in(rows, windows.scaled), origins, self.horizons)
        label = task.panel.timeline.label
        self.facts["calibrated_on"] = [label(rows[0]), label(rows[-1])]
        if (readings := int((~np.isnan(windows.scaled[rows])).sum())) < ENOUGH:
            self.facts["notes"].append(
                f"The intervals were calibrated on only {count(readings, 'reading')}, so the wider "
                "ones are rough. An earlier --val-start gives more."
            )
        groups = task.groups or groups_of(task.panel.nodes).labels
        unrest = windows.unrest(origins)[:, None]
        return Intervals.fit(np.abs(y - mean) / unrest, spread / unrest, self.horizons, groups)

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        windows, keys = Windows(self.frame, panel), forecast_keys(panel, origins)
        rows = np.unique(np.concatenate(list(origins.values())))
        (mean, spread), floor = self._moments(windows, rows), windows.floor(rows)
        blocks, unrest, start = horizon_blocks(self.horizons), windows.unrest(rows), 0
        columns: dict[float, np.ndarray] = {}
        for horizon, own in origins.items():
            places = np.searchsorted(rows, own)
            at = places, self.horizons.index(horizon)
            scaled = {0.5: mean[at]}
            if self.intervals:
                scaled = self.intervals.quantiles(
                    mean[at], spread[at], unrest[places], blocks[horizon]
                )
            stop = start + scaled[0.5].size
            for level, values in scaled.items():
                column = columns.setdefault(level, np.empty(len(keys)))
                column[start:stop] = self.frame.unscale(np.maximum(values, floor[places])).ravel()
            start = stop
        if self.intervals is None:
            return Forecast.point(keys, columns[0.5])
        return Forecast.quantiles(keys.with_columns(mean=columns[0.5]), columns)

    def paths(self, panel: Panel, origin: int) -> np.ndarray | None:
        """A path for each MC-dropout pass. Their spread is `s` alone, without the margin."""
        if self.intervals is None:
            return None
        windows, origins = Windows(self.frame, panel), np.array([origin])
        start, unit = objective.start_and_unit(windows, origins, self.residual)
        with torch.inference_mode():
            outputs = torch.stack(list(self._passes(windows, origins)))[:, :, 0].cpu().numpy()
        scaled = start + unit * outputs.transpose(0, 2, 1).astype(float)
        return self.frame.unscale(np.maximum(scaled, windows.floor(origins)))

    def _moments(self, windows: Windows, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The passes' mean and standard deviation in scaled values, `[origin, horizon, node]`."""

        @torch.inference_mode()
        def run(chunk: np.ndarray) -> np.ndarray:
            passes = self._passes(windows, chunk)
            # Sums about the first pass, so that a small spread is not lost to rounding.
            first, size = next(passes), 1
            total, squares = torch.zeros_like(first), torch.zeros_like(first)
            for output in passes:
                total.add_(output.sub_(first))
                squares.addcmul_(output, output)
                size += 1
            variance = (squares - total * total / size).clamp(min=0) / max(size - 1, 1)
            return torch.stack([first + total / size, variance.sqrt()]).cpu().numpy()

        parts = run_jobs(run, chunks(origins, len(self.graph.nodes), objective.CHUNK_WINDOWS))
        mean, spread = np.concatenate(parts, axis=2, dtype=float).transpose(0, 2, 3, 1)
        start, unit = objective.start_and_unit(windows, origins, self.residual)
        return start + unit * mean, unit * spread

    def _passes(self, windows: Windows, origins: np.ndarray) -> Iterator[Tensor]:
        """Outputs `[node, origin, horizon]`: of each mask, or else of each member."""
        inputs = torch.from_numpy(windows.read(origins)).to(self.members[0].bias.device)
        units = [member(inputs) for member in self.members]
        for number, mask in enumerate(self._masks or [1] * len(self.members)):
            turn = number % len(self.members)
            yield self.members[turn].read_out(units[turn] * mask)

    @cached_property
    def _masks(self) -> list[Tensor]:
        """A mask for each pass and node, the same at every origin, whatever batch it is in."""
        config, rng = self.frame.config, np.random.default_rng(self.seed)
        shape, device = (len(self.graph.nodes), 1), self.members[0].bias.device
        return [
            objective.dropout_mask(rng, shape, config.dropout or 0, device)
            for _ in range(config.passes or 0)
        ]

    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        """With smoothing, the smoothed series over the test part, in the data's units."""
        if not self.frame.config.smoothing:
            return {}
        windows, rows = Windows(self.frame, task.panel), np.array(task.split.test)
        values = self.frame.unscale(np.maximum(windows.level[rows], windows.floor(rows)))
        keys = forecast_keys(task.panel, {0: rows}).select("time", "node")
        return {"smoothed": keys.with_columns(smoothed=values.ravel())}

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        frame, arrays = self.frame.state()
        meta = {
            "horizons": self.horizons,
            "frame": frame,
            "members": len(self.members),
            "seed": self.seed,
            "intervals": asdict(self.intervals) if self.intervals else None,
        }
        edges = {name: getattr(self.graph, name) for name in _ENDS}
        weights = weights_of(nn.ModuleList(self.members))
        return meta, prefixed("frame", arrays) | edges | prefixed("weights", weights)

    @classmethod
    def from_state(cls, meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str) -> Self:
        frame = Frame.from_state(meta["frame"], under("frame", arrays))
        graph = Graph(like.nodes, *(arrays[name] for name in _ENDS))
        build = partial(cls._network, frame, graph, len(meta["horizons"]))
        weights = under("weights", arrays)
        members = load_weights(build, meta["members"], weights, choose_device(device))
        intervals = Intervals(**meta["intervals"]) if meta["intervals"] else None
        return cls(tuple(meta["horizons"]), frame, graph, members, meta["seed"], intervals)

    @property
    def min_rows(self) -> int:
        return self.frame.config.window

    @property
    def history_rows(self) -> int:
        return self.frame.history_rows


class Mtgnn(SequenceModel):
    """MTGNN, which forecasts the level itself."""

    @classmethod
    def encoder(cls, frame: Frame, graph: Graph) -> nn.Module:
        return MtgnnEncoder(frame.channels, frame.config.window, graph)


class BrMtgnn(Mtgnn):
    """MTGNN that forecasts the change from the last value, with calibrated intervals."""

    residual, default_passes = True, 100


class Lstm(SequenceModel):
    """The same inputs, head and loss around an LSTM, without the graph."""

    @classmethod
    def encoder(cls, frame: Frame, graph: Graph) -> nn.Module:
        return LstmEncoder(frame.channels)


class Transformer(SequenceModel):
    """The same inputs, head and loss around a Transformer, without the graph."""

    @classmethod
    def encoder(cls, frame: Frame, graph: Graph) -> nn.Module:
        return TransformerEncoder(frame.channels, frame.config.window)


def _notes(task: Task, frame: Frame) -> Iterator[str]:
    covariates, unseen = task.panel.covariates, np.isnan(task.original.training.values).all(axis=0)
    if unseen.any():
        first, size = task.panel.nodes[unseen.argmax()], count(int(unseen.sum()), "node")
        yield (
            f"{size}, such as {first!r}, had no training reading to scale by, and got the others' "
            "median peak. A series of another size may be forecast badly."
        )
    if unread := [name for name in covariates if name not in frame.covariates]:
        yield f"This model reads only numeric covariates with a past, so not {listing(unread)}."
    if ahead := [name for name in frame.covariates if covariates[name].known_ahead]:
        yield f"This model reads {listing(ahead)} up to the origin, and not at the target time."
    if task.panel.exposure is not None:
        yield "This model scales each series by its own peak, and does not use the exposure."
