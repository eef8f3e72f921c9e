"""What is known at some origins, for one horizon."""

import numpy as np

from gnl_data.task.inputs import Inputs
from gnl_data.task.summaries import Neighbours


class Window:
    """Gathers `[origin, node]` arrays, each row of the past once."""

    def __init__(self, inputs: Inputs, origins: np.ndarray, horizon: int, depth: int) -> None:
        self.inputs, self.origins, self.horizon = inputs, origins, horizon
        self.targets = origins + horizon
        # `past[k]` lies k steps before the origin.
        self.past = inputs.level[np.maximum(origins - np.arange(depth + 1)[:, None], 0)]
        self.current = self.past[0]

    def back(self, steps: int) -> np.ndarray:
        """The level this many steps before the origin."""
        if steps < len(self.past):
            return self.past[steps]
        return self.inputs.level[np.maximum(self.origins - steps, 0)]

    def mean(self, first: int, last: int) -> np.ndarray:
        """The mean level from `first` to `last` steps back. Counts are averaged before the log."""
        levels, scaler = self.past[first : last + 1], self.inputs.preparation.scaler
        if scaler.transform != "log_rate":
            return levels.sum(axis=0) / len(levels)
        return np.log(np.exp(levels * scaler.spread).mean(axis=0)) / scaler.spread

    @property
    def neighbours(self) -> Neighbours:
        """The means over each node's neighbours."""
        assert self.inputs.preparation.neighbours, "Summaries need a preparation with a graph."
        return self.inputs.preparation.neighbours

    def nearby(self, side: str, levels: np.ndarray) -> np.ndarray:
        """The neighbours' mean level. Here too, counts are averaged before the log."""
        scaler = self.inputs.preparation.scaler
        if scaler.transform != "log_rate":
            return self.neighbours.mean(side, levels)
        mean = self.neighbours.mean(side, np.exp(levels * scaler.spread))
        return np.log(np.where(mean > 0, mean, 1)) / scaler.spread

    def seasons_back(self, length: int) -> int:
        """The fewest whole cycles, in steps, that lead from the target to a known time."""
        return -(-self.horizon // length) * length
