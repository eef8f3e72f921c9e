"""A mean-field Gaussian posterior over the weights of the graph stream."""

import math
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from gnl_models.base import Plan
from gnl_models.posterior.model import MixtureNamlss
from gnl_models.posterior.sampling import Posterior
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.stream import BaseStream

_FIRST_SD = 0.01
# Log standard deviations move this many times faster than weights. They have far to go either way.
_SD_RATE = 6.0


class MeanField(Posterior):
    """An independent normal for each weight, whose mean is the wrapped stream's own."""

    precision: Tensor

    # A batch pulls at a standard deviation far harder by chance than the KL does on purpose, and
    # with much data it would never settle. Between mirrored draws, that pull cancels.
    signs = (1, -1)

    def __init__(self, stream: BaseStream, count: int) -> None:
        super().__init__(stream, count)
        self.shapes = {name: weight.shape for name, weight in stream.named_parameters()}
        self.register_buffer("precision", prior_precision(stream))
        self.spread = nn.Parameter(torch.zeros_like(self.precision))

    def moments(self) -> tuple[Tensor, Tensor]:
        """Every weight's mean and standard deviation."""
        mean = parameters_to_vector(self.stream.parameters())
        return mean, _FIRST_SD * (_SD_RATE * self.spread).exp()

    def noise(self, random: np.random.Generator) -> Tensor:
        values = random.standard_normal(len(self.spread), np.float32)
        return torch.from_numpy(values).to(self.spread.device)

    def tensors(self, noise: Tensor) -> dict[str, Tensor]:
        mean, sd = self.moments()
        pieces = (mean + sd * noise).split([math.prod(shape) for shape in self.shapes.values()])
        return {n: piece.view(s) for (n, s), piece in zip(self.shapes.items(), pieces, strict=True)}

    def penalty(self) -> Tensor:
        """The Kullback-Leibler divergence from the prior."""
        mean, sd = self.moments()
        ratio = self.precision * sd.square()
        return 0.5 * (ratio + self.precision * mean.square() - 1 - ratio.log()).sum()


@torch.enable_grad()
def prior_precision(stream: BaseStream) -> Tensor:
    """Of the normal priors that the stream's own penalty stands for; 1 where it has none."""
    probe = deepcopy(stream)
    weights = [nn.init.ones_(weight) for weight in probe.parameters()]
    slopes = torch.autograd.grad(probe.penalty(), weights, materialize_grads=True)
    return parameters_to_vector(slopes).clamp_min(1)


class BayesianGraphNamlss(MixtureNamlss):
    """GraphNAMLSS with a posterior over its stream. The local terms are point estimates."""

    drawn = "the graph stream's weights"

    @classmethod
    def posterior(
        cls, stream: BaseStream, edges: Neighbourhoods, plan: Plan, count: int
    ) -> Posterior:
        return MeanField(stream, count)
