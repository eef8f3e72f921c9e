"""Forecasting with a trained network."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from gnl_data.panel import Panel
from gnl_data.task.inputs import Inputs
from gnl_eval.forecast import Forecast
from gnl_models.base import Arrays, Model, forecast_keys, under
from gnl_models.batching import chunks
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.design import Design
from gnl_models.neural.workers import choose_device, run_jobs

Result = TypeVar("Result")
Member = TypeVar("Member", bound=nn.Module)


@dataclass(eq=False)
class NeuralModel(Model):
    """A model whose raw outputs pass through its design's head."""

    design: Design
    encoder: Encoder

    @staticmethod
    def restore_design(
        meta: Mapping[str, Any], arrays: Arrays, like: Panel, device: str
    ) -> tuple[Design, Encoder]:
        """The design of a saved model, and its encoder on a device."""
        design = Design.from_state(meta["design"], under("design", arrays), like)
        return design, Encoder(design.axes, choose_device(device))

    @abstractmethod
    def raw(self, batch: Batch) -> Tensor:
        """The ensemble's raw outputs, `[node, origin, parameter]`."""

    @property
    def min_rows(self) -> int:
        return self.design.lookback + 1

    @property
    def history_rows(self) -> int:
        return self.design.lookback + self.design.preparation.carry

    def inputs(self, panel: Panel) -> Inputs:
        """The panel, scaled and filled with the constants of the fit."""
        return self.design.inputs(panel)

    def forecast(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> Forecast:
        params, family = self.parameters(panel, origins), self.design.head.family
        keys = forecast_keys(panel, origins)
        if family is None:
            return Forecast.point(keys, params["mean"])
        return Forecast.parametric(keys, family.name, params)

    def parameters(self, panel: Panel, origins: Mapping[int, np.ndarray]) -> dict[str, np.ndarray]:
        """Each parameter for every cell, in the order of the forecast's rows."""
        inputs, head = self.inputs(panel), self.design.head

        def predict(batch: Batch, offset: np.ndarray) -> dict[str, np.ndarray]:
            return head.predict(self.raw(batch).cpu().numpy().T, offset, batch.horizon)

        parts = [p for h, rows in origins.items() for p in self.over(predict, inputs, rows, h)]
        return {name: np.concatenate([p[name].ravel() for p in parts]) for name in head.parameters}

    def over(
        self,
        job: Callable[[Batch, np.ndarray], Result],
        inputs: Inputs,
        origins: np.ndarray,
        horizon: int,
    ) -> list[Result]:
        """Call `job` with the batch and offset of each chunk of origins."""

        @torch.inference_mode()
        def run(chunk: np.ndarray) -> Result:
            features, offset = self.design.read(inputs, chunk, horizon)
            return job(self.encoder(features, self.horizons.index(horizon)), offset)

        pieces = chunks(origins, self.design.nodes)
        return run_jobs(run, pieces) if len(pieces) > 1 else [run(piece) for piece in pieces]


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    """A module's weights as arrays."""
    return {name: value.cpu().numpy() for name, value in module.state_dict().items()}


def load_weights(
    build: Callable[[], Member], count: int, arrays: Arrays, device: torch.device
) -> list[Member]:
    """Build members and give them saved weights, leaving the caller's random numbers alone."""
    with torch.random.fork_rng(devices=[]):
        members = [build() for _ in range(count)]
    weights = {name: torch.tensor(array) for name, array in arrays.items()}
    nn.ModuleList(members).to(device).load_state_dict(weights)
    return members
