"""A distribution over streams, as the trainer sees it."""

import threading
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from gnl_models.neural.axes import Batch
from gnl_models.streams.stream import BaseStream


class Posterior(nn.Module):
    """Wraps any stream, and replaces some of its tensors by random ones.

    With gradients on, the output is a fresh draw for each of `signs`, along a leading axis. With
    them off it is the mean over the first `count` frozen draws, which are the forecast's.
    """

    signs: ClassVar[tuple[int, ...]] = (1,)

    def __init__(self, stream: BaseStream, count: int) -> None:
        super().__init__()
        self.stream, self.count = stream, count
        # The trainer seeds torch while it builds a member, but trains the members side by side.
        self.seed = int(torch.randint(2**62, ()))
        self.random = np.random.default_rng([self.seed, 0])
        self.lock = threading.Lock()

    @abstractmethod
    def noise(self, random: np.random.Generator) -> Tensor:
        """The randomness of one draw. It is symmetric about zero."""

    @abstractmethod
    def tensors(self, noise: Tensor) -> dict[str, Tensor]:
        """What a draw replaces in the stream, by name."""

    @abstractmethod
    def penalty(self) -> Tensor:
        """What the negative ELBO has besides the likelihood."""

    def forward(self, batch: Batch) -> Tensor:
        with self.lock:  # A call swaps the stream's own tensors while it lasts.
            if not torch.is_grad_enabled():
                return self._outputs(self._frozen(self.count), batch).mean(dim=0)
            noise = self.noise(self.random)
            return self._outputs([self.tensors(sign * noise) for sign in self.signs], batch)

    @torch.no_grad()
    def draw(self, count: int) -> list[BaseStream]:
        """The first `count` frozen draws, as ordinary streams."""
        streams = []
        for tensors in self._frozen(count):
            streams.append(deepcopy(self.stream, {id(b): b for b in self.stream.buffers()}))
            own = {name: tensor.clone() for name, tensor in tensors.items()}
            streams[-1].load_state_dict(own, strict=False, assign=True)
        return streams

    def _frozen(self, count: int) -> Iterator[dict[str, Tensor]]:
        random = np.random.default_rng([self.seed, 1])
        return (self.tensors(self.noise(random)) for _ in range(count))

    def _outputs(self, draws: Iterable[dict[str, Tensor]], batch: Batch) -> Tensor:
        return torch.stack([functional_call(self.stream, tensors, batch) for tensors in draws])


def graph_draws(streams: Sequence[BaseStream], members: int, batch: Batch) -> Tensor:
    """Raw outputs `[draw, node, origin, parameter]` of draws that are listed member by member.

    Members share an effect out differently between their local and graph terms, and only the mean
    of the local ones is kept. So each member's draws are moved to lie around the mean of all.
    """
    outputs = torch.stack([stream(batch) for stream in streams]).double()
    if members == 1:
        return outputs
    by_member = outputs.unflatten(0, (members, -1))
    return (by_member - by_member.mean(dim=1, keepdim=True)).flatten(0, 1) + outputs.mean(dim=0)
