"""The exact, term-by-term split of each parameter's linear predictor."""

from dataclasses import dataclass

import numpy as np
import polars as pl

# Terms that are no learned effect: they have no shape, importance or concurvity.
FIXED_KINDS = ("offset", "intercept")
ONE_FEATURE_KINDS = ("smooth", "linear", "cyclic", "categorical", "monotone")
GRAPH_TERM = "graph"
# What the graph adds is one term, or shapes of neighbour summaries: f(s), or f(x, s).
GRAPH_SHAPE, GRAPH_PAIR = "graph_shape", "graph_pair"
GRAPH_KINDS = (GRAPH_TERM, GRAPH_SHAPE, GRAPH_PAIR)


@dataclass(frozen=True)
class Decomposition:
    """Every term's value for some target times at one horizon.

    Attributes:
        time: The T target times.
        nodes: The N node ids.
        horizon: Steps ahead.
        kinds: Each term's kind, such as "smooth", "pair" or "graph".
        terms: For each parameter, each term as a [T, N] array in link units. They sum to eta.
        observed: [T, N], true where the target has a reading.
    """

    time: pl.Series
    nodes: tuple[str, ...]
    horizon: int
    kinds: dict[str, str]
    terms: dict[str, dict[str, np.ndarray]]
    observed: np.ndarray

    def term(self, parameter: str, term: str) -> np.ndarray:
        """One term as a [T, N] array, also where it is constant over time or nodes."""
        return np.broadcast_to(self.terms[parameter][term], self.observed.shape)

    def eta(self, parameter: str) -> np.ndarray:
        """The linear predictor of one parameter, [T, N]."""
        total = np.zeros(self.observed.shape)
        for values in self.terms[parameter].values():
            total += values
        return total

    def graph(self, parameter: str) -> np.ndarray | None:
        """The sum of a parameter's graph terms, [T, N], if it has any."""
        names = [term for term in self.terms[parameter] if self.kinds[term] in GRAPH_KINDS]
        return np.sum([self.term(parameter, n) for n in names], 0, float) if names else None

    def effects(self, parameter: str) -> list[str]:
        """A parameter's learned terms: all but the offset and the intercept."""
        return [term for term in self.terms[parameter] if self.kinds[term] not in FIXED_KINDS]
