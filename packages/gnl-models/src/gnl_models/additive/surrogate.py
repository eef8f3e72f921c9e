"""How much of a black box's predictors a sum of one-feature shapes can reproduce."""

import numpy as np
import polars as pl
import torch
from torch import Tensor

from gnl_data.config.terms import Term, smooth
from gnl_data.task.task import Task
from gnl_models.additive.bases import term_basis
from gnl_models.batching import even_positions, sample_origins
from gnl_models.neural.axes import Batch, Encoder
from gnl_models.neural.model import NeuralModel
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.pooling import Pooling

_CELLS, _MOST_NODES = 30_000, 500
# The shapes' priors suit noisy readings. A network's outputs have no noise, and need far less.
_PRIOR_WEIGHT = 0.01


def surrogate_fit(
    model: NeuralModel, edges: Neighbourhoods, task: Task, by_node: bool
) -> pl.DataFrame | None:
    """For each parameter, the R squared of two additive surrogates of its eta, less the offset.

    `own` has a shape for each of the node's features, and `with_neighbours` also one for the
    neighbours' weighted mean of each feature of the state, by relation. `by_node` gives both an
    intercept for each node. They are fitted by least squares on training cells and judged on test
    cells, at the first horizon; no reading is a target. None if either part has too few cells.
    """
    horizon, sampler = model.horizons[0], _Sampler(model, edges, task)
    parts = [task.origins("train", horizon)[model.design.lookback :], task.origins("test", horizon)]
    parts = [task.with_readings(origins, horizon) for origins in parts]
    if min(map(len, parts)) < 2:
        return None
    training, test = (sampler.sample(origins) for origins in parts)
    if min(len(training[0]), len(test[0])) < 2:
        return None
    if not by_node:
        training, test = ((x, eta, torch.zeros_like(node)) for x, eta, node in (training, test))
    scores = _r_squared(training, test, sampler.prior, [sampler.own_columns, len(sampler.prior)])
    return pl.DataFrame(
        {"parameter": model.design.head.parameters, "horizon": horizon}
        | dict(zip(("own", "with_neighbours"), scores, strict=True))
    ).fill_nan(None)


Sample = tuple[Tensor, Tensor, Tensor]
"""For each cell: the shapes' basis functions, the model's raw outputs, and its node's number."""


class _Sampler:
    def __init__(self, model: NeuralModel, edges: Neighbourhoods, task: Task) -> None:
        self.model, self.task, self.inputs = model, task, model.inputs(task.panel)
        design, device = model.design, model.encoder.device
        self.nodes = even_positions(design.nodes, _MOST_NODES)
        self.pool = Pooling(edges, design.nodes, learn=False).to(device)
        names, features = design.features.names, design.features.features
        given = {t.features[0]: t for terms in design.terms.values() for t in terms if t.is_main}
        state = [*range(design.shared)] * len(edges.relations)
        self.encoder = Encoder([design.axes[j] for j in (*range(len(names)), *state)], device)
        self.mean, self.sd = model.encoder.mean[state], model.encoder.sd[state]
        terms = [_free(given.get(name), name) for name in names] + [smooth(names[j]) for j in state]
        bases = [
            term_basis(term, [features[names[j]]], [design.axes[j]])
            for term, j in zip(terms, (*range(len(names)), *state), strict=True)
        ]
        self.bases = [torch.tensor(basis, dtype=torch.float32, device=device) for basis, _ in bases]
        self.prior = torch.block_diag(*(torch.tensor(prior) for _, prior in bases))
        self.own_columns = sum(len(prior) for _, prior in bases[: len(names)])

    def sample(self, origins: np.ndarray) -> Sample:
        """Evenly spread cells that have a reading."""
        horizon = self.model.horizons[0]
        origins = sample_origins(origins, len(self.nodes), _CELLS)
        parts = self.model.over(self._read, self.inputs, origins, horizon)
        seen = ~np.isnan(self.task.panel.values[origins + horizon][:, self.nodes].T)
        mask = torch.from_numpy(seen)
        columns, eta = (torch.cat(each, dim=1)[mask] for each in zip(*parts, strict=True))
        return columns, eta, mask.nonzero()[:, 0]

    def _read(self, batch: Batch, offset: np.ndarray) -> tuple[Tensor, Tensor]:
        means = self.pool(batch.scaled[..., : self.model.design.shared].contiguous())
        values = torch.cat([batch.values, means * self.sd + self.mean], dim=2)[self.nodes]
        placed = self.encoder(values.permute(2, 1, 0).cpu().numpy(), batch.horizon)
        knots, fractions = placed.knot.long().unbind(2), placed.fraction[..., None].unbind(2)
        columns = [
            basis[knot].lerp(basis[knot + 1], fraction)
            for basis, knot, fraction in zip(self.bases, knots, fractions, strict=True)
        ]
        return torch.cat(columns, dim=2).cpu(), self.model.raw(batch)[self.nodes].cpu()


def _free(term: Term | None, name: str) -> Term:
    """The black box obeys no constraint, so neither does its surrogate."""
    return term if term and term.kind in ("cyclic", "categorical") else smooth(name)


def _r_squared(
    training: Sample, test: Sample, prior: Tensor, widths: list[int]
) -> list[np.ndarray]:
    """Regress on the first so many columns, with an intercept for each group of cells."""
    groups = int(max(training[2].max(), test[2].max())) + 1
    counts = torch.bincount(training[2], minlength=groups)[:, None]
    centred = []
    for fitted, judged in zip(training[:2], test[:2], strict=True):
        sums = fitted.new_zeros(groups, fitted.shape[1]).index_add_(0, training[2], fitted)
        means = torch.where(counts > 0, sums / counts, fitted.mean(dim=0))
        centred += [fitted - means[training[2]], judged - means[test[2]]]
    x, new_x, eta, new_eta = centred
    # In pieces, so that the sums are of double precision while the columns stay single.
    normal = sum(((piece.T @ piece).double() for piece in x.split(2_000)), _PRIOR_WEIGHT * prior)
    right, variance = (x.T @ eta).double(), test[1].var(dim=0)
    scores = []
    for width in widths:
        weights = torch.linalg.solve(normal[:width, :width], right[:width]).float()
        error = (new_eta - new_x[:, :width] @ weights).square().mean(dim=0)
        scores.append(torch.where(variance > 0, 1 - error / variance, torch.nan).double().numpy())
    return scores
