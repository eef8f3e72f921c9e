"""Conformal intervals around MC dropout: `mean +/- (z s + w q)`, on the scaled values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gnl_eval.checks import interval_levels
from gnl_eval.conformal import conformal_quantile, horizon_blocks

# Their ends are the levels that forecast hubs ask for.
COVERAGES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)
_MAIN = COVERAGES.index(0.95)
ENOUGH = 49
"""The fewest scores that have a conformal quantile at every coverage."""


def _normal_reach(coverage: float) -> float:
    return 1.96 if coverage == 0.95 else NormalDist().inv_cdf((1 + coverage) / 2)


_REACH = np.array([_normal_reach(coverage) for coverage in COVERAGES])


@dataclass(frozen=True)
class Intervals:
    """`margins[block][group]` is `q` at each coverage. `groups` has a label for each node."""

    groups: Sequence[str]
    margins: Mapping[str, Mapping[str, Sequence[float]]]

    @classmethod
    def fit(
        cls, errors: np.ndarray, spread: np.ndarray, horizons: Sequence[int], groups: Sequence[str]
    ) -> "Intervals":
        """Learn from held-out `|y - mean|` and `s`, `[origin, horizon, node]`, NaN where unknown.

        Both come divided by `w`, the series' unrest. A group with too few cells in a block takes
        the margins of all groups together.
        """
        blocks, labels = np.array([*horizon_blocks(horizons).values()]), np.array(groups)
        margins: dict[str, dict[str, list[float]]] = {}
        for block in dict.fromkeys(blocks.tolist()):
            within = ~np.isnan(errors) & (blocks == block)[:, None]
            within = within if within.any() else ~np.isnan(errors)
            margins[block] = {}
            for group in dict.fromkeys(groups):
                own = within & (labels == group)
                cells = own if own.sum() >= ENOUGH else within
                margins[block][group] = [
                    _margin(errors[cells], spread[cells], c) for c in COVERAGES
                ]
        return cls(tuple(groups), margins)

    def quantiles(
        self, mean: np.ndarray, spread: np.ndarray, unrest: np.ndarray, block: str
    ) -> dict[float, np.ndarray]:
        """The median and the ends of each interval, for `[origin, node]` at one horizon."""
        margins = np.array([self.margins[block][group] for group in self.groups]).T
        half = np.maximum(_REACH[:, None, None] * spread + margins[:, None] * unrest, 0)
        # Where intervals would cross, the 95% one stands and the others give way.
        half[_MAIN::-1] = np.minimum.accumulate(half[_MAIN::-1])
        half[_MAIN:] = np.maximum.accumulate(half[_MAIN:])
        found = {0.5: mean}
        for coverage, width in zip(COVERAGES, half, strict=True):
            lower, upper = interval_levels(coverage)
            found |= {lower: mean - width, upper: mean + width}
        return found


def _margin(errors: np.ndarray, spread: np.ndarray, coverage: float) -> float:
    reach, count = _normal_reach(coverage), len(errors)
    most = count / (count + 1)
    if coverage <= most:
        return conformal_quantile(errors - reach * spread, coverage)
    # The largest error covers `most`. Beyond it the data say nothing, so follow a normal tail.
    return float((errors * reach / _normal_reach(most) - reach * spread).max())
