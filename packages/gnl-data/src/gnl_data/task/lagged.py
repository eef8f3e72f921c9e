"""A graph of lagged correlations in the training rows. Memory grows with nodes, not with pairs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gnl_data.config.derived import DerivedGraph
from gnl_data.errors import DataError
from gnl_data.graph import Graph
from gnl_data.groups import Groups, Member, groups_of, log_scales, signed_log1p
from gnl_data.task.task import Task
from gnl_data.task.usual import MIN_CYCLES, cycle_length

PUBLISHED_FLOOR = 0.05
NULL_LEVEL = 0.95

_WINDOW_CYCLES, _WINDOW_ROWS = 8, (96, 2304)
_LAGS, _MOST_LAGS = 6, 12
_MIN_READINGS = 12
_BLOCK = 512
_NULL_CELLS = 400_000

Pairs = Collection[Iterable[str]]


@dataclass(frozen=True)
class Span:
    """The rows that are read, the longest lag, and the season's length, all in steps."""

    window: int
    lags: int
    cycle: float | None

    @classmethod
    def of(cls, task: Task, config: DerivedGraph) -> "Span":
        """Eight seasons and half a cycle of lags, within bounds: 96 and 6 for monthly series."""
        cycles, rows = task.cycles, task.split.train.stop
        suited = np.clip(_WINDOW_CYCLES * (cycles.season or np.inf), *_WINDOW_ROWS)
        window = min(config.window or round(suited), rows)
        lags = config.lags
        if lags is None:
            shortest = cycle_length(cycles, task.period)
            lags = min(int(shortest // 2) if shortest else _LAGS, _MOST_LAGS, window // 8)
        elif 4 * lags > window:
            raise DataError(
                f"task.derive.lags is {lags}, too long for a window of {window} training rows. "
                f"Give at most {window // 4}."
            )
        choices = [task.period] if task.period else [cycles.week or cycles.season, cycles.day]
        fitting = (each for each in choices if each and MIN_CYCLES * each <= window)
        return cls(window, lags, next(fitting, None))


def derive_graph(task: Task, config: DerivedGraph, forbidden: Pairs = ()) -> Graph:
    """Edges from the series that leads to the one that follows, weighted by their correlation.

    With groups they run from each series of a need to its responses.
    """
    nodes, span, training = task.panel.nodes, Span.of(task, config), task.training.values
    groups = groups_of(nodes, config.needs, config.responses)
    links = lagged_links(
        nodes,
        signed_log1p(training[-span.window :]) / log_scales(training),
        groups,
        span,
        config,
        forbidden,
        candidate_pairs(task.graph, config),
    )
    leaders, followers = _sides(nodes, groups)
    edges = [
        (source, target, correlation)
        for leader, follower, correlation in links["leader", "follower", "correlation"].rows()
        for source in leaders[leader].columns
        for target in followers[follower].columns
    ]
    return Graph(nodes, *np.reshape(edges, (-1, 3)).T)


def candidate_pairs(given: Graph | None, config: DerivedGraph) -> list[tuple[str, str]] | None:
    """The pairs that may be linked, or None if all may."""
    if config.candidates == "all":
        return None
    if given is None:
        raise DataError("task.derive.candidates is 'graph', but there is none. Give --graph.")
    return given.to_frame().select("source", "target").rows()


def lagged_links(
    nodes: Sequence[str],
    scaled: np.ndarray,
    groups: Groups,
    span: Span,
    config: DerivedGraph,
    forbidden: Pairs = (),
    candidates: Pairs | None = None,
) -> pl.DataFrame:
    """The links found in `scaled [time, node]`: `leader`, `follower`, `lag`, `correlation`, `rank`.

    Leaders and followers are positions among the needs and the responses, ranked for each need.
    Without groups both are positions among the nodes, ranked for each follower.
    """
    sides = _sides(nodes, groups)
    rest = remainder(scaled, span)
    leading, following = (_Signals.of(rest, side, span.lags) for side in sides)
    barred = _places(nodes, sides, forbidden)
    listed = None if candidates is None else _places(nodes, sides, candidates)
    if not groups.needs:
        # Reversing time swaps who leads, so that each follower can rank its leaders.
        leading = following = leading.backwards()
        barred = np.r_[barred, np.arange(len(nodes)).repeat(2).reshape(-1, 2)]
    bar = _chance(leading, following, span.lags) if config.threshold == "shifts" else None
    found = []
    for start in range(0, len(sides[0]), _BLOCK):
        block = slice(start, start + _BLOCK)
        score, lag = _best_correlation(leading.series[block], following.series, span.lags)
        floor = PUBLISHED_FLOOR if bar is None else bar * leading.noise(block, following)
        passed = (score > np.maximum(floor, 0)) & ~_mask(barred, start, score.shape)
        if listed is not None:
            passed &= _mask(listed, start, score.shape)
        best = np.argsort(np.where(passed, -score, 1), axis=1, kind="stable")[:, : config.keep]
        row, rank = np.nonzero(np.take_along_axis(passed, best, axis=1))
        column = best[row, rank]
        ends = (start + row, column) if groups.needs else (column, start + row)
        links = {"leader": ends[0], "follower": ends[1], "lag": lag[row, column]}
        strength = score[row, column].clip(max=1).astype(np.float64)
        found.append(pl.DataFrame({**links, "correlation": strength, "rank": rank + 1}))
    return pl.concat(found)


def pairs_tested(
    nodes: Sequence[str], groups: Groups, forbidden: Pairs, candidates: Pairs | None
) -> int:
    """How many pairs of a need and a response could be linked."""
    sides = _sides(nodes, groups)
    shape = (len(groups.needs), len(groups.responses))
    listed = candidates is None or _mask(_places(nodes, sides, candidates), 0, shape)
    return int((listed & ~_mask(_places(nodes, sides, forbidden), 0, shape)).sum())


def remainder(values: np.ndarray, span: Span) -> np.ndarray:
    """What is left of `[time, node]` without trend and season; 0 where there is no reading.

    The trend is a cubic plus a centred moving average, and the season is each phase's mean.
    """
    seen = ~np.isnan(values)
    seen &= seen.sum(axis=0) >= _MIN_READINGS
    rest, rows = np.where(seen, values, 0), np.arange(len(values))
    size = np.abs(rest).max(axis=0)
    phase = (rows % (span.cycle or 1) / (span.cycle or 1) * round(span.cycle or 1)).astype(int)

    def without_season(rest: np.ndarray) -> np.ndarray:
        sums, counts = np.zeros((2, phase.max() + 1, rest.shape[1]))
        for slot in range(len(sums)):
            sums[slot], counts[slot] = rest[phase == slot].sum(0), seen[phase == slot].sum(0)
        return rest - seen * (sums / counts.clip(min=1))[phase]

    # The cubic and the season go first: a moving average mistakes both at the window's ends.
    rest, clock = without_season(rest), np.linspace(-1, 1, len(rows))[:, None]
    curves = [without_season(seen * clock**degree) for degree in (1, 2, 3)]
    for at, curve in enumerate(curves):
        curve /= np.linalg.norm(curve, axis=0).clip(min=1e-12)
        for later in (*curves[at + 1 :], rest):
            later -= curve * np.einsum("tn,tn->n", curve, later)
    reach = max(span.lags, _LAGS)
    rest -= seen * _moving_sum(rest, reach) / _moving_sum(seen, reach).clip(min=1)
    rest = without_season(rest)
    return rest * (np.abs(rest).max(axis=0) > 1e-9 * size)


@dataclass(frozen=True)
class _Signals:
    """Series `[member, time]` of unit length, with what sets their correlation by chance."""

    series: np.ndarray
    power: np.ndarray
    activity: np.ndarray

    @classmethod
    def of(cls, rest: np.ndarray, members: Sequence[Member], lags: int) -> "_Signals":
        series = np.array([rest[:, member.columns].sum(axis=1) for member in members])
        series /= np.linalg.norm(series, axis=1, keepdims=True).clip(min=1e-30)
        reach = max(lags, _LAGS)
        local = _moving_sum(np.square(series).T, reach).T[:, ::reach]
        activity = local / local.sum(axis=1, keepdims=True).clip(min=1e-30)
        power = np.square(np.abs(np.fft.rfft(series)))
        return cls(*(each.astype(np.float32) for each in (series, power, activity)))

    def backwards(self) -> "_Signals":
        return _Signals(np.ascontiguousarray(self.series[:, ::-1]), self.power, self.activity)

    def noise(self, block: slice, other: "_Signals") -> np.ndarray:
        """The standard deviation of each pair's correlation over all circular shifts (Parseval).

        Shifts pull apart two series that are active, or observed, at the same times only. Such
        a pair rests on fewer rows than its shifts do, so its spread is raised to match.
        """
        rows, blocks = self.series.shape[1], self.activity.shape[1]
        overlap = np.maximum(blocks * self.activity[block] @ other.activity.T, 1)
        return np.sqrt(2 * self.power[block] @ other.power.T * overlap) / rows


def _chance(leading: _Signals, following: _Signals, lags: int) -> float:
    """The 95th percentile of the score under circular shifts, in units of a pair's own spread.

    Pairs are pooled, since one pair's shifts overlap too much to resolve 5%: its best lag of 7
    would win among 96 shifts 7.3% of the time.
    """
    rows = leading.series.shape[1]
    live = [np.flatnonzero(side.power.any(axis=1)) for side in (leading, following)]
    pairs = len(live[0]) * len(live[1])
    drawn = np.random.default_rng(0).choice(pairs, min(pairs, _NULL_CELLS // rows), replace=False)
    first, second = (
        side[at] for side, at in zip(live, np.divmod(drawn, len(live[1])), strict=True)
    )
    apart = (first != second) | (leading is not following)
    if not apart.any():
        return 0.0  # No pair varies on both sides, so none has a correlation to test.
    spectra = np.fft.rfft(leading.series[first[apart]]).conj()
    shifted = np.fft.irfft(spectra * np.fft.rfft(following.series[second[apart]]), rows)
    shifted /= shifted.std(axis=1, keepdims=True).clip(min=1e-12)
    # Shifts that reach the lags under test would count a real link as chance.
    others = shifted[:, lags + 1 :]
    scores = np.lib.stride_tricks.sliding_window_view(others, lags + 1, axis=1).max(axis=2)
    return float(np.quantile(scores, NULL_LEVEL))


def _best_correlation(
    leading: np.ndarray, following: np.ndarray, lags: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's highest sample cross-correlation over lags 0 to `lags`, and that lag."""
    score = leading @ following.T
    at = np.zeros(score.shape, np.int32)
    for lag in range(1, lags + 1):
        correlation = leading[:, :-lag] @ following[:, lag:].T
        at[correlation > score] = lag
        np.maximum(score, correlation, out=score)
    return score, at


def _moving_sum(values: np.ndarray, reach: int) -> np.ndarray:
    """Sums over the rows within `reach` of each."""
    totals = np.cumsum(np.pad(values, ((reach + 1, reach), (0, 0))), axis=0)
    return totals[2 * reach + 1 :] - totals[: len(values)]


def _sides(nodes: Sequence[str], groups: Groups) -> tuple[Sequence[Member], Sequence[Member]]:
    if groups.needs:
        return groups.needs, groups.responses
    each = [Member(node, (at,)) for at, node in enumerate(nodes)]
    return each, each


def _places(nodes: Sequence[str], sides: Sequence[Sequence[Member]], pairs: Pairs) -> np.ndarray:
    """Positions `[pair, side]` of the pairs of ids that join the two sides, in either order."""
    first, second = (
        {
            name: at
            for at, member in enumerate(side)
            for name in (member.name, *(nodes[column] for column in member.columns))
        }
        for side in sides
    )
    found = [
        (first[one], second[other])
        for pair in map(tuple, pairs)
        for one, other in ((pair[0], pair[-1]), (pair[-1], pair[0]))
        if one in first and other in second
    ]
    return np.array(found, np.int64).reshape(-1, 2)


def _mask(places: np.ndarray, start: int, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape, bool)
    inside = places[(places[:, 0] >= start) & (places[:, 0] < start + shape[0])]
    mask[inside[:, 0] - start, inside[:, 1]] = True
    return mask
