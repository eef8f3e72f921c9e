"""Many one-layer models, trained side by side as if each had its own Adam."""

from dataclasses import dataclass

import torch
from torch import Tensor

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


@dataclass(frozen=True)
class Pairs:
    """A layer's features `[pair, node, feature]` and targets `[pair, node, channel]`."""

    features: Tensor
    targets: Tensor
    rectified: bool

    def predict(self, weights: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Predictions `[run, setting, channel, row]` for each run's `chosen[run, pair]`.

        `weights` are `[run, setting, channel, feature]`, and a row is one node of one pair. Also
        returns the rows' features, and the errors.
        """
        runs, settings, channels, width = weights.shape
        features, targets = (
            values.index_select(0, chosen.flatten()).view(runs, -1, values.shape[-1])
            for values in (self.features, self.targets)
        )
        predicted = torch.bmm(weights.view(runs, -1, width), features.mT)
        predicted = predicted.view(runs, settings, channels, -1)
        if self.rectified:
            predicted.relu_()
        return predicted, features, predicted - targets.mT.contiguous()[:, None]

    def mse(self, weights: Tensor, chosen: Tensor) -> Tensor:
        """The mean squared error `[run, setting]`."""
        return self.predict(weights, chosen)[2].square().mean((2, 3))


class Runs:
    """Weights `[run, setting, channel, feature]`, each with its own rate and weight decay.

    A run's settings share its batches. The gradient of one layer is a single product, which is
    several times quicker than autograd at this size.
    """

    def __init__(self, pairs: Pairs, weights: Tensor, rates: Tensor, decays: Tensor) -> None:
        self.pairs, self.weights = pairs, weights.clone(memory_format=torch.contiguous_format)
        self._rates, self._decays = rates[..., None, None], decays[..., None, None]
        self._first, self._second = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self._steps = 0

    def epoch(self, order: Tensor, batch_size: int) -> Tensor:
        """Pass once over each run's `order[run, pair]`. Returns the mean loss `[run, setting]`."""
        runs, settings, channels, _ = self.weights.shape
        squares = self.weights.new_zeros(runs, settings)
        for batch in order.split(batch_size, dim=1):
            predicted, features, errors = self.pairs.predict(self.weights, batch)
            squares += torch.linalg.vector_norm(errors, dim=(2, 3)).square()
            if self.pairs.rectified:
                errors *= predicted.sign_()
            gradient = torch.bmm(errors.flatten(1, 2), features).view_as(self.weights)
            self._adam(gradient.mul_(2 / errors[0, 0].numel()))
        return squares / (order.shape[1] * self.pairs.targets.shape[1] * channels)

    def _adam(self, gradient: Tensor) -> None:
        self._steps += 1
        first_bias, second_bias = (1 - beta**self._steps for beta in _BETAS)
        gradient.addcmul_(self._decays, self.weights)
        self._first.lerp_(gradient, 1 - _BETAS[0])
        self._second.lerp_(gradient.square_(), 1 - _BETAS[1])
        spread = (self._second / second_bias).sqrt_().add_(_EPSILON)
        self.weights.addcdiv_(self._first * self._rates, spread, value=-1 / first_bias)
