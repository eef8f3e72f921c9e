"""Rows of several families in one table."""

from collections.abc import Callable

import numpy as np

from gnl_eval.errors import CellError
from gnl_eval.kinds.base import Density


class Stacked(Density):
    """`parts` pairs row numbers with the forecast of those rows."""

    def __init__(self, parts: list[tuple[np.ndarray, Density]]) -> None:
        self.parts = parts
        self.kind = parts[0][1].kind
        self.supports = {part.support for _, part in parts}
        self.support = parts[0][1].support if len(self.supports) == 1 else "real"

    def _gather(self, method: Callable[[Density, np.ndarray], np.ndarray | None]) -> np.ndarray:
        result = np.empty(sum(len(rows) for rows, _ in self.parts))
        for rows, part in self.parts:
            try:
                result[rows] = method(part, rows)
            except CellError as error:
                raise CellError(int(rows[error.row]), error.problem) from None
        return result

    def mean(self) -> np.ndarray:
        return self._gather(lambda part, rows: part.mean())

    def quantile(self, level: float) -> np.ndarray:
        return self._gather(lambda part, rows: part.quantile(level))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return self._gather(lambda part, rows: part.cdf(x[rows]))

    def below(self, x: np.ndarray) -> np.ndarray:
        return self._gather(lambda part, rows: part.below(x[rows]))

    def pit_bounds(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        upper = self.cdf(y)
        return self.below(y) if "count" in self.supports else upper, upper

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self._gather(lambda part, rows: part.crps(y[rows]))

    def nll(self, y: np.ndarray) -> np.ndarray:
        return self._gather(lambda part, rows: part.nll(y[rows]))

    def check_observations(self, y: np.ndarray) -> None:
        self._gather(lambda part, rows: part.check_observations(y[rows]))
