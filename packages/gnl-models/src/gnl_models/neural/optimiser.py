"""Adam for tables and embeddings, orthogonalised momentum (Muon) for hidden layers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

_WARM_UP, _DECAY = 0.05, 0.7
_WEIGHT_DECAY = 0.01
# The share of the steps so far that the average reaches back over.
_AVERAGED = 0.15
_HIDDEN_RATE, _MOMENTUM = 0.25, 0.95
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.98, "eps": 1e-8, "weight_decay": _WEIGHT_DECAY}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}


class Optimiser:
    """The rate warms up, holds, and then falls in a straight line to zero at `steps`."""

    def __init__(self, network: nn.Module, rate: float, steps: int) -> None:
        self.rate, self.steps = rate, steps
        self.parameters = list(network.parameters())
        # Linear layers, PyG's too, call their matrix `weight`; output layers here do not.
        named = dict(network.named_parameters())
        hidden = {name for name, p in named.items() if name.endswith(".weight") and p.ndim == 2}
        self.hidden = [(p, torch.zeros_like(p)) for name, p in named.items() if name in hidden]
        self.rest = [p for name, p in named.items() if name not in hidden]
        self.moments = [[torch.zeros_like(p) for p in self.rest] for _ in range(2)]
        self.average = [p.detach().clone() for p in self.parameters]
        self.counts = [p.new_zeros(()) for p in self.rest]

    @torch.no_grad()
    def step(self, done: int) -> None:
        """Apply and clear the gradients of step number `done`, counted from zero."""
        progress = done / self.steps
        rate = self.rate * min((progress + 1 / self.steps) / _WARM_UP, 1, (1 - progress) / _DECAY)
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        # The functional form spares the import of torch's compiler, which takes over a second.
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.rest]
        first, second = self.moments
        adamw(list(self.rest), gradients, first, second, [], self.counts, lr=rate, **_ADAM)
        for weight, momentum in self.hidden:
            if weight.grad is not None:
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                direction = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM))
                tall = max(weight.shape[0] / weight.shape[1], 1) ** 0.5
                weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(
                    direction, alpha=rate * _HIDDEN_RATE * tall
                )
        newest = min(1 / (_AVERAGED * (done + 1)), 1)
        for parameter, average in zip(self.parameters, self.average, strict=True):
            average.lerp_(parameter, newest)
            parameter.grad = None

    def snapshot(self) -> list[Tensor]:
        """The weights, averaged over the latest steps.

        All nodes in a batch share its times' shocks, which leave the very last weights biased.
        """
        return [average.clone() for average in self.average]

    @torch.no_grad()
    def swap(self, weights: list[Tensor]) -> list[Tensor]:
        """Put these weights in the network, and return those that it had."""
        previous = [parameter.clone() for parameter in self.parameters]
        for parameter, values in zip(self.parameters, weights, strict=True):
            parameter.copy_(values)
        return previous


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1 by Newton-Schulz steps.

    torch's own Muon does this in bfloat16, which most laptop processors only emulate.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
