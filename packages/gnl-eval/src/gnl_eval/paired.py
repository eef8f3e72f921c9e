"""Paired tests on a series of loss differences, whose neighbours in time are not independent."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gnl_eval.checks import FINITE, POSITIVE, clean_level
from gnl_eval.errors import EvalError

FEWEST_TIMES = 4


@dataclass(frozen=True)
class PairedTest:
    """The mean difference and its uncertainty. What can't be estimated is None; p is two-sided.

    Attributes:
        n: Timestamps.
        mean: The mean difference over all cells.
        verdict: "lower" or "higher" if `interval` excludes zero, else "not distinguishable";
            "no difference" if all differences are zero; "too few times" below four.
        level: The confidence level of `interval`.
        interval: A block-bootstrap interval for `mean`, from blocks of `block` timestamps.
        long_run_variance: n times the variance of `mean`, allowing for autocorrelation.
        dm, dm_df, dm_p: The Diebold-Mariano statistic, its degrees of freedom and its p-value.
        t, t_p: The paired t-test, which assumes independence and so overstates the evidence.
        dz: Cohen's dz, the mean over the standard deviation of the differences.
    """

    n: int
    mean: float
    verdict: str
    level: float
    interval: tuple[float, float] | None = None
    block: int | None = None
    long_run_variance: float | None = None
    dm: float | None = None
    dm_df: int | None = None
    dm_p: float | None = None
    t: float | None = None
    t_p: float | None = None
    dz: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values."""
        return asdict(self) | {"interval": None if self.interval is None else list(self.interval)}


def paired_test(
    differences: ArrayLike,
    counts: ArrayLike | None = None,
    horizon: int = 1,
    level: float = 0.95,
    replicates: int = 2000,
    seed: int = 0,
) -> PairedTest:
    """Test whether the mean of `differences`, one a timestamp and in time order, is zero.

    `counts` are the cells averaged into each difference, so that `mean` pools cells. Forecasts
    `horizon` steps ahead overlap, so dependence is taken to last at least that long.

    >>> paired_test([0, 0, 0, 0]).verdict
    'no difference'
    >>> paired_test([2, 0] * 4, horizon=2).long_run_variance > 0
    True
    """
    values, weights = _checked(differences, counts)
    n, level = len(values), clean_level(level)
    mean = float((values * weights).mean())
    if settled := _without_spread(values, mean, level):
        return settled

    residuals = (values - mean) * weights
    memory = max(_memory(residuals), horizon, 1)
    block = int(min(math.ceil(max(n ** (1 / 3), 4 * memory)), max(n // 3, 1)))
    low, high = _bootstrap(residuals, weights, block, level, replicates, seed)
    variance, df = _long_run_variance(residuals, memory)
    dm = mean / math.sqrt(variance / n)
    dz = float(values.mean() / values.std(ddof=1))
    t = dz * math.sqrt(n)
    return PairedTest(
        n=n,
        mean=mean,
        verdict=_verdict(mean + low, mean + high),
        level=level,
        interval=(mean + low, mean + high),
        block=block,
        long_run_variance=variance,
        dm=dm,
        dm_df=df,
        dm_p=float(2 * special.stdtr(df, -abs(dm))),
        t=t,
        t_p=float(2 * special.stdtr(n - 1, -abs(t))),
        dz=dz,
    )


def t_test(differences: ArrayLike, level: float = 0.95, inflation: float = 1.0) -> PairedTest:
    """The paired t-test and its interval, for differences that have no order to draw blocks in.

    `inflation` multiplies the variance of their mean, where they are known to share data.

    >>> [round(end, 3) for end in t_test([1, 2, 3, 6]).interval]
    [-0.437, 6.437]
    """
    values, _ = _checked(differences, None)
    n, level, mean = len(values), clean_level(level), float(values.mean())
    if settled := _without_spread(values, mean, level):
        return replace(settled, long_run_variance=None, dm_p=None)
    spread = float(values.std(ddof=1))
    error = spread * math.sqrt(inflation / n)
    margin = float(special.stdtrit(n - 1, (1 + level) / 2)) * error
    ends, t = (mean - margin, mean + margin), mean / error
    p = float(2 * special.stdtr(n - 1, -abs(t)))
    return PairedTest(n, mean, _verdict(*ends), level, ends, t=t, t_p=p, dz=mean / spread)


def _checked(differences: ArrayLike, counts: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """The differences, and their counts as weights that average one."""
    values = np.asarray(differences, dtype=float)
    weights = np.ones(values.shape) if counts is None else np.asarray(counts, dtype=float)
    if values.ndim != 1 or not len(values) or weights.shape != values.shape:
        raise EvalError("Give one difference, and one count if any, for each timestamp.")
    FINITE.check(values, "the difference")
    POSITIVE.check(weights, "the count")
    return values, weights / weights.mean()


def _without_spread(values: np.ndarray, mean: float, level: float) -> PairedTest | None:
    """The result, where the differences are too few or too alike to estimate their spread."""
    n = len(values)
    if not values.any():
        return PairedTest(n, 0.0, "no difference", level, (0.0, 0.0), None, 0.0, dm_p=1.0, t_p=1.0)
    if n < FEWEST_TIMES:
        return PairedTest(n, mean, "too few times", level)
    if np.ptp(values) <= 1e-12 * abs(mean):  # Constant but for rounding: statistics are infinite.
        verdict = _verdict(mean, mean)
        return PairedTest(n, mean, verdict, level, (mean, mean), None, 0.0, dm_p=0.0, t_p=0.0)
    return None


def _verdict(low: float, high: float) -> str:
    return "lower" if high < 0 else "higher" if low > 0 else "not distinguishable"


def _memory(residuals: np.ndarray) -> float:
    """How many steps dependence lasts, from pairs of autocorrelations while those stay positive.

    Their sum is the integrated autocorrelation time. Noise on top of a slow signal shrinks the
    sum but not the number of pairs, so that counts too.
    """
    n = len(residuals)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(residuals, 2 * n)) ** 2)[: n - n % 2]
    pairs = covariance.reshape(-1, 2).sum(axis=1) / covariance[0]
    pairs = pairs[np.logical_and.accumulate(pairs > 0)]
    return float(max(2 * pairs.sum() - 1, len(pairs)))


def _long_run_variance(residuals: np.ndarray, memory: float) -> tuple[float, int]:
    """The mean square of the slowest cosine components, and their number.

    Unlike a truncated sum of autocovariances this is never negative, and the statistic follows
    Student's t with that many degrees of freedom. Only cosines slower than `memory` are used.
    """
    n = len(residuals)
    df = int(max(2, min(0.4 * n ** (2 / 3), n / (4 * memory))))
    frequencies = np.arange(1, n)
    spectrum = np.fft.rfft(residuals, 2 * n)[1:n] * np.exp(-0.5j * np.pi * frequencies / n)
    squares = 2 / n * spectrum.real**2
    slow = squares[:df].mean()
    # A series with no slow component at all, such as an exact fast cosine, gets its variance.
    return float(slow if slow > 1e-20 * squares.mean() else squares.mean()), df


def _bootstrap(
    residuals: np.ndarray, weights: np.ndarray, block: int, level: float, replicates: int, seed: int
) -> tuple[float, float]:
    """Percentiles of the mean's error under the circular block bootstrap.

    They are widened as a t interval widens a normal one, since a few blocks say little about
    their own spread.
    """
    n = len(residuals)
    blocks = round(n / block)

    def block_sums(values: np.ndarray) -> np.ndarray:
        running = np.cumsum(np.concatenate([[0], values, values[: block - 1]]))
        return running[block:] - running[:n]

    sums, sizes = block_sums(residuals), block_sums(weights)
    if np.abs(sums).max() < 1e-9 * np.abs(residuals).max():  # An exact cycle of the block's length.
        return _bootstrap(residuals, weights, block - 1, level, replicates, seed)
    random = np.random.default_rng(seed)
    errors = np.empty(replicates)
    for part in np.array_split(errors, 1 + replicates * blocks // 1_000_000):
        starts = random.integers(n, size=(len(part), blocks))
        part[:] = sums[starts].sum(axis=1) / sizes[starts].sum(axis=1)
    tail = (1 - level) / 2
    widening = special.stdtrit(blocks - 1, tail) / special.ndtri(tail)
    widening *= math.sqrt(blocks * block / (n - block))
    low, high = np.quantile(errors, [tail, 1 - tail]) * widening
    return float(low), float(high)
