"""Inference over folds and their replicates. Errors are arrays `[fold, replicate]`."""

from dataclasses import dataclass

import numpy as np

from gnl_eval.paired import FEWEST_TIMES, t_test


@dataclass(frozen=True)
class FoldDifference:
    """A mean difference, its 95% interval and p if there are folds enough, and the runs won."""

    mean: float
    interval: tuple[float, float] | None
    p: float | None
    wins: int

    @property
    def sign(self) -> int:
        """-1 if clearly lower, 1 if clearly higher, else 0."""
        low, high = self.interval or (0, 0)
        return int(low > 0) - int(high < 0)


def fold_difference(candidate: np.ndarray, reference: np.ndarray) -> FoldDifference:
    """A paired t interval on the folds' means, since replicates share their fold's data.

    Folds share most of their training data too, so the variance is raised from `1 / k` to
    `1 / k + 1 / (k - 1)` of the differences' (Nadeau and Bengio's correction).
    """
    differences = (candidate - reference).mean(axis=1)
    folds, wins = len(differences), int((candidate < reference).sum())
    if folds < FEWEST_TIMES:
        return FoldDifference(float(differences.mean()), None, None, wins)
    test = t_test(differences, inflation=1 + folds / (folds - 1))
    return FoldDifference(test.mean, test.interval, test.t_p, wins)


def variance_parts(errors: np.ndarray) -> tuple[float, float]:
    """The variance between folds and between a fold's replicates, by one-way random effects."""
    within = float(errors.var(axis=1, ddof=1).mean())
    between = float(errors.mean(axis=1).var(ddof=1)) - within / errors.shape[1]
    return max(between, 0.0), within
