"""One distribution of a family for each cell."""

from collections.abc import Callable, Mapping

import numpy as np

from gnl_eval.checks import refuse
from gnl_eval.errors import EvalError
from gnl_eval.families.base import Family, Params
from gnl_eval.kinds.base import Density, computed
from gnl_eval.parallel import map_rows


def check_names(family: Family, given: Mapping[str, object]) -> None:
    """Refuse parameters other than exactly the family's."""
    if set(given) != set(family.names):
        raise EvalError(
            f"The {family.name} family takes {', '.join(family.names)}, "
            f"but was given {', '.join(given) or 'nothing'}."
        )


class FamilyForecast(Density):
    """Checked parameters of one family, with a row a cell."""

    def __init__(self, family: Family, params: Mapping[str, np.ndarray]) -> None:
        check_names(family, params)
        for parameter in family.parameters:
            parameter.domain.check(params[parameter.name], parameter.name)
        self.family, self.params, self.support = family, params, family.support

    def by_rows(self, function: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
        """`function(*columns, params)`, a chunk of rows at a time."""
        location = self.params[self.family.names[0]]

        def chunk(rows: slice) -> np.ndarray:
            params = {name: values[rows] for name, values in self.params.items()}
            return function(*(column[rows] for column in columns), params)

        return map_rows(chunk, len(location), width=int(np.prod(location.shape[1:])))

    def nll(self, y: np.ndarray) -> np.ndarray:
        values = -self.by_rows(self.log_density, y)
        if self.support == "positive":
            values[y <= 0] = np.inf
        refuse(
            np.isnan(values), values, "the NLL", "it must be a number: a parameter is too extreme"
        )
        return values

    def log_density(self, y: np.ndarray, params: Params) -> np.ndarray:
        """The log density on one chunk."""
        return self.family.log_density(y, params)


class Parametric(FamilyForecast):
    kind = "parametric"

    def mean(self) -> np.ndarray:
        return computed(self.by_rows(self.family.mean), "the mean")

    def quantile(self, level: float) -> np.ndarray:
        values = self.by_rows(lambda params: self.family.quantile(level, params))
        return computed(values, f"the {level} quantile")

    def median(self) -> np.ndarray:
        return computed(self.by_rows(self.family.median), "the median")

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return computed(self.by_rows(self.family.cdf, x), "the CDF")

    def crps(self, y: np.ndarray) -> np.ndarray:
        return computed(self.by_rows(self.family.crps, y), "the CRPS")
