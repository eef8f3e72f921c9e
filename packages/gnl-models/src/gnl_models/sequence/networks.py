"""The head that all sequence networks share, and the two encoders that know no graph."""

import torch
from torch import Tensor, nn

CHANNELS, SUMMARY, HEAD = 32, 64, 128


class SequenceNetwork(nn.Module):
    """An encoder of `[node, origin, step, channel]`, newest step first, and a head on its summary.

    Dropout acts between `forward` and `read_out`, so all MC passes share the costly part, and their
    mean tends to the output without dropout.
    """

    def __init__(self, encoder: nn.Module, horizons: int) -> None:
        super().__init__()
        self.encoder, self.hidden = encoder, nn.Linear(SUMMARY, HEAD)
        # Zero, so that a residual starts as the last value.
        self.output = nn.Parameter(torch.zeros(horizons, HEAD))
        self.bias = nn.Parameter(torch.zeros(horizons))

    def forward(self, inputs: Tensor) -> Tensor:
        """The head's units, `[node, origin, unit]`."""
        return self.hidden(self.encoder(inputs)).relu()

    def read_out(self, units: Tensor) -> Tensor:
        """Outputs `[node, origin, horizon]`."""
        return nn.functional.linear(units, self.output * HEAD**-0.5, self.bias)


class LstmEncoder(nn.Module):
    """One LSTM for all nodes, each of which it reads alone."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, SUMMARY, batch_first=True)
        self.norm = nn.LayerNorm(SUMMARY)

    def forward(self, inputs: Tensor) -> Tensor:
        _, (last, _) = self.lstm(inputs.flatten(0, 1).flip(1))
        return self.norm(last[0]).unflatten(0, inputs.shape[:2])


class TransformerEncoder(nn.Module):
    """Two layers of self-attention over each node's own window, read at the newest step."""

    def __init__(self, channels: int, window: int) -> None:
        super().__init__()
        self.start, self.end = nn.Linear(channels, CHANNELS), nn.Linear(CHANNELS, SUMMARY)
        self.positions = nn.Parameter(0.3 * torch.randn(window, CHANNELS))
        self.first, self.second = _Attention(), _Attention()

    def forward(self, inputs: Tensor) -> Tensor:
        steps = self.start(inputs.flatten(0, 1)) + self.positions
        newest = self.second(self.first(steps, steps.shape[1]), 1)
        return self.end(newest[:, 0]).relu().unflatten(0, inputs.shape[:2])


class _Attention(nn.Module):
    """A pre-norm Transformer layer that works out only the steps that are wanted."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(CHANNELS, 2, batch_first=True)
        self.norm = nn.LayerNorm(CHANNELS)
        self.feed = nn.Sequential(
            nn.LayerNorm(CHANNELS),
            nn.Linear(CHANNELS, 2 * CHANNELS),
            nn.ReLU(),
            nn.Linear(2 * CHANNELS, CHANNELS),
        )

    def forward(self, steps: Tensor, wanted: int) -> Tensor:
        normal = self.norm(steps)
        steps = steps[:, :wanted] + self.attention(normal[:, :wanted], normal, normal)[0]
        return steps + self.feed(steps)
