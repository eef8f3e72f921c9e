"""Every model on every fold and replicate, as tables."""

import threading
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gnl_data.config.diffusion import DiffusionConfig
from gnl_models.base import Progress, silent
from gnl_models.diffusion.process import (
    CHANNELS,
    NODES,
    RECTIFIED,
    features,
    initial_weights,
    simulate,
)
from gnl_models.diffusion.training import Pairs, Runs
from gnl_models.neural.workers import choose_device, run_jobs

Tables = dict[str, pl.DataFrame]


def run_models(config: DiffusionConfig, progress: Progress = silent) -> Tables:
    """The tables `results`, `curves`, `colours`, `step_sizes` and, if there is a grid, `tuning`."""
    states, successors = simulate(config)
    stop = threading.Event()
    parts = run_jobs(
        lambda layer: _Model(layer, config, states, successors, progress, stop).tables(),
        config.models,
        stop=stop,
    )
    tables = {name: pl.concat(part[name] for part in parts) for name in parts[0]}
    known = [_colours("input", None, states[0, 0]), _colours("target", None, successors[0, 0])]
    sizes = np.linalg.norm(successors - states, axis=(2, 3)).ravel()
    return tables | {
        "colours": pl.concat([*known, tables["colours"]]),
        "step_sizes": pl.DataFrame({"size": sizes}),
    }


class _Model:
    """All runs of one layer. Run k of every layer has the same folds, draws and batch order."""

    def __init__(
        self,
        layer: str,
        config: DiffusionConfig,
        states: np.ndarray,
        successors: np.ndarray,
        progress: Progress,
        stop: threading.Event,
    ) -> None:
        self.layer, self.config, self.progress, self.stop = layer, config, progress, stop
        self.device = choose_device(config.device)
        self.keys = pl.DataFrame(
            list(product(range(config.folds), range(config.replicates))),
            ["fold", "replicate"],
            orient="row",
        )
        self.fold = self.keys["fold"].to_numpy()
        self.inputs, self.successors = features(layer, states), successors
        self.no_change = ((successors - states) ** 2).mean(axis=(1, 2, 3))
        self.members = np.arange(states[..., 0, 0].size).reshape(config.folds, -1)
        inputs, targets = (self._tensor(a).flatten(0, 1) for a in (self.inputs, successors))
        self.pairs = Pairs(inputs, targets, layer in RECTIFIED)

    def tables(self) -> Tables:
        """Tune if asked, then train on all folds but the test fold."""
        config, tables = self.config, {}
        chosen = np.tile([config.learning_rate, config.weight_decay], (len(self.keys), 1))
        if config.tuning:
            grid = np.array([*product(config.tuning.learning_rates, config.tuning.weight_decays)])
            chosen, tables["tuning"] = self._tune(grid)
        arms = {self.layer: chosen}
        if self.layer == "exact":  # The check on the study itself.
            arms["exact_no_decay"] = chosen * [1, 0]
        epochs = np.arange(1, config.epochs + 1)
        scored = np.ceil(np.linspace(0, config.epochs, config.evaluations + 1)[1:])
        shown = (0, 1, -(-config.epochs // 2), config.epochs)
        test = torch.as_tensor(self.members[self.fold], device=self.device)
        curves: list[pl.DataFrame] = []
        colours: list[pl.DataFrame] = []
        settings = np.stack(list(arms.values()), axis=1)
        training = self._train(settings, 1, "Training")
        for epoch, (weights, loss) in zip((0, *epochs), training, strict=True):
            if epoch in shown:
                first = self.pairs.predict(weights, test[:, :1])[0][0].mT.cpu().numpy()
                colours += map(_colours, arms, [epoch] * len(arms), first)
            if loss is not None:
                error = self.pairs.mse(weights, test) if epoch in scored else loss * torch.nan
                curves.append(
                    self._rows(list(arms), train_mse=loss, test_mse=error).with_columns(epoch=epoch)
                )
        silent_channels = (self.pairs.predict(weights, test)[0] == 0).all(dim=3).sum(dim=2)
        results = self._rows(
            list(arms),
            learning_rate=settings[..., 0],
            weight_decay=settings[..., 1],
            train_mse=loss,
            test_mse=error,
            dead_channels=silent_channels,
            least_squares_mse=self._least_squares()[self.fold, None],
            no_change_mse=self.no_change[self.fold, None],
        )
        return tables | {
            "results": results,
            "curves": pl.concat(curves).fill_nan(None),
            "colours": pl.concat(colours),
        }

    def _tune(self, grid: np.ndarray) -> tuple[np.ndarray, pl.DataFrame]:
        """Each run's best (rate, decay), judged on the fold after its test fold."""
        settings = np.tile(grid, (len(self.keys), 1, 1))
        *_, (weights, _) = self._train(settings, 2, "Tuning")
        validation = self.members[(self.fold + 1) % self.config.folds]
        errors = self.pairs.mse(weights, torch.as_tensor(validation, device=self.device))
        table = self._rows(
            [self.layer] * len(grid),
            learning_rate=settings[..., 0],
            weight_decay=settings[..., 1],
            validation_mse=errors,
        )
        return grid[errors.argmin(dim=1).cpu().numpy()], table

    def _train(
        self, settings: np.ndarray, held_out: int, stage: str
    ) -> Iterator[tuple[Tensor, Tensor | None]]:
        """The weights and training loss at the start and after each epoch.

        `settings` are `[run, setting, (rate, decay)]`. Each run leaves out `held_out` folds,
        counted from its test fold.
        """
        config = self.config
        randoms = [np.random.default_rng([config.seed, 1, *key]) for key in self.keys.rows()]
        start = self._tensor(np.stack([initial_weights(self.layer, r) for r in randoms]))
        start = start[:, None].expand(-1, settings.shape[1], -1, -1)
        runs = Runs(self.pairs, start, *self._tensor(settings).unbind(-1))
        seen = [np.roll(self.members, -fold, axis=0)[held_out:].ravel() for fold in self.fold]
        yield runs.weights, None
        for epoch in range(config.epochs):
            if self.stop.is_set():
                raise KeyboardInterrupt
            order = np.stack([r.permutation(own) for r, own in zip(randoms, seen, strict=True)])
            loss = runs.epoch(torch.as_tensor(order, device=self.device), config.batch_size)
            self.progress(f"{stage} {self.layer}", epoch + 1, config.epochs)
            yield runs.weights, loss

    def _least_squares(self) -> np.ndarray:
        """Each fold's test error of the closed-form fit to the same features, without a ReLU."""
        x = self.inputs.reshape(self.config.folds, -1, self.inputs.shape[-1])
        y = self.successors.reshape(self.config.folds, -1, CHANNELS)
        grams, products = x.mT @ x, x.mT @ y
        weights = np.linalg.pinv(grams.sum(axis=0) - grams) @ (products.sum(axis=0) - products)
        return ((x @ weights - y) ** 2).mean(axis=(1, 2))

    def _rows(self, arms: list[str], **columns: np.ndarray | Tensor | None) -> pl.DataFrame:
        """A row for each arm and run, from arrays `[run, arm or 1]`."""
        shape = (len(self.keys), len(arms))
        values = {
            name: np.broadcast_to(torch.as_tensor(array).cpu().numpy(), shape).T.ravel()
            for name, array in columns.items()
        }
        keys = pl.DataFrame({"model": arms}).join(
            self.keys, how="cross", maintain_order="left_right"
        )
        return keys.with_columns(**values)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)


def _colours(model: str, epoch: int | None, state: np.ndarray) -> pl.DataFrame:
    channels = pl.DataFrame(state.astype(float), ["red", "green", "blue", "alpha"], orient="row")
    return channels.select(
        pl.lit(model).alias("model"),
        pl.lit(epoch, pl.Int64).alias("epoch"),
        pl.int_range(NODES).alias("node"),
        pl.all(),
    )
