"""From a forecast and the links between needs and responses to the tables of priorities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gnl_eval.errors import EvalError
from gnl_eval.priorities import indices

PEERS = 5
INTERVAL = (0.025, 0.975)
_DRAWS_AT_ONCE = 25

Members = Mapping[str, Sequence[int]]
"""Each need's or response's name, and the positions of its series, the main one first."""


@dataclass(frozen=True)
class Choices:
    """The weight of spillover, the length of the top lists, and the quantile where high begins."""

    gamma: float = 0.5
    top_k: int = 20
    quantile: float = 0.75

    def __post_init__(self) -> None:
        for flag, value, sound, wanted in (
            ("gamma", self.gamma, 0 <= self.gamma < np.inf, "a number, 0 or more"),
            ("top-k", self.top_k, isinstance(self.top_k, int) and self.top_k > 0, "1 or more"),
            ("quantile", self.quantile, 0 < self.quantile < 1, "a share between 0 and 1"),
        ):
            if not sound:
                raise EvalError(f"--{flag} is {value}. Give {wanted}.")


@dataclass(frozen=True, eq=False)
class Network:
    """Needs, responses, and the links between them.

    Attributes:
        needs: The needs.
        responses: The responses.
        links: `need` and `response` as positions, and `link_rank`. Further columns are kept.
        keep: The most responses that a need may have.
        scale: Puts `[..., node]` on the scale that all series share.
    """

    needs: Members
    responses: Members
    links: pl.DataFrame
    keep: int
    scale: Callable[[np.ndarray], np.ndarray]

    def levels(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's scaled need and response. Of two series, the mean is half of TDB."""
        scaled = self.scale(values)
        need, response = (
            np.stack([scaled[..., list(own)].mean(axis=-1) for own in side.values()], axis=-1)
            for side in (self.needs, self.responses)
        )
        return need[..., self.links["need"]], response[..., self.links["response"]]

    def brgi(self, values: np.ndarray) -> np.ndarray:
        """Each pair's BRGI under a forecast `[..., horizon, node]`."""
        return indices.brgi(np.subtract(*self.levels(values)))

    def of_needs(self, values: np.ndarray) -> np.ndarray:
        """The needs' main series, from `[..., node]`."""
        return values[..., [own[0] for own in self.needs.values()]]


@dataclass(frozen=True, eq=False)
class Ranking:
    """The results, each table best first.

    Attributes:
        pairs: A row a link: BRGI, the CISN values, the priority and the decision.
        needs: Every need, linked or not.
        responses: Every response, linked or not.
        gaps: A row a link and forecast step.
        peers: The edges of the spillover network.
    """

    pairs: pl.DataFrame
    needs: pl.DataFrame
    responses: pl.DataFrame
    gaps: pl.DataFrame
    peers: pl.DataFrame


def rank(
    network: Network,
    steps: pl.DataFrame,
    forecast: np.ndarray,
    history: np.ndarray,
    draws: np.ndarray | None,
    choices: Choices,
) -> Ranking:
    """Rank the links under `forecast [horizon, node]`, whose rows `steps` name.

    `history` is `[time, node]` and `draws` are `[draw, horizon, node]`, all in the data's units.
    """
    links = network.links
    need, response = links["need"].to_numpy(), links["response"].to_numpy()
    need_names = pl.Series("need", list(network.needs), pl.String)
    response_names = pl.Series("response", list(network.responses), pl.String)
    associations = np.zeros((len(need_names), len(response_names)))
    associations[need, response] = indices.association(links["link_rank"].to_numpy(), network.keep)
    similar = indices.similarity(network.of_needs(network.scale(history)))
    shares = indices.row_normalised(similar)

    def evaluate(values: np.ndarray) -> tuple[np.ndarray, indices.Indices]:
        gap, size = network.brgi(values), network.of_needs(values).mean(axis=-2)
        return gap, indices.cisn(gap, size, shares, associations, response, choices.gamma)

    gap, found = evaluate(forecast)
    bounds, chance = np.full((2, len(links)), np.nan), np.full(len(links), np.nan)
    if draws is not None and len(links):
        starts = range(0, len(draws), _DRAWS_AT_ONCE)
        parts = [evaluate(draws[at : at + _DRAWS_AT_ONCE].astype(float)) for at in starts]
        bounds = np.quantile(np.concatenate([each for each, _ in parts]), INTERVAL, axis=0)
        priorities = np.concatenate([each.priority for _, each in parts])
        chance = indices.top_probability(priorities, choices.top_k)
    names = pl.DataFrame([need_names[need], response_names[response]])
    columns = {
        "decision": pl.Series(
            indices.decisions(found.b, found.v[response], choices.quantile), dtype=pl.String
        ),
        "priority": found.priority,
        "top_probability": chance,
        "brgi": gap,
        "brgi_lower": bounds[0],
        "brgi_upper": bounds[1],
        "adjusted_brgi": found.adjusted,
        "b": found.b,
        "v": found.v[response],
        "direct_value": found.direct[response],
        "spillover_value": found.spillover[response],
        "association": associations[need, response],
    }
    pairs = names.with_columns(**columns).hstack(links.drop("need", "response")).fill_nan(None)
    needs = {
        "need": need_names,
        "burden": found.burden,
        "reachable_burden": shares @ found.burden,
        "mean_forecast": network.of_needs(forecast).mean(axis=0),
        "links": np.count_nonzero(associations, axis=1),
    }
    responses = {
        "response": response_names,
        "spillover_value": found.spillover,
        "direct_value": found.direct,
        "v": found.v,
        "links": np.count_nonzero(associations, axis=0),
    }
    return Ranking(
        ranked(pairs, "priority"),
        ranked(pl.DataFrame(needs), "burden"),
        ranked(pl.DataFrame(responses), "spillover_value"),
        _gaps(names, steps, *network.levels(forecast)),
        _peers(need_names, similar, shares),
    )


def ranked(table: pl.DataFrame, by: str) -> pl.DataFrame:
    """The rows by falling `by`, with a `rank` that ties share. Names order those."""
    names = [name for name in ("need", "response") if name in table]
    ordered = table.sort(by, *names, descending=[True, *(False for _ in names)])
    return ordered.select(pl.col(by).rank("min", descending=True).alias("rank"), pl.exclude("rank"))


def _gaps(
    names: pl.DataFrame, steps: pl.DataFrame, need: np.ndarray, response: np.ndarray
) -> pl.DataFrame:
    keys = names.join(steps, how="cross", maintain_order="left_right")
    levels = {"need_level": need, "response_level": response, "gap": need - response}
    return keys.with_columns(**{name: values.T.ravel() for name, values in levels.items()})


def _peers(names: pl.Series, similar: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
    others = similar - np.eye(len(names))
    best = np.argsort(-others, axis=1, kind="stable")[:, :PEERS]
    need, place = np.nonzero(np.take_along_axis(others, best, axis=1) > 0)
    peer = best[need, place]
    return pl.DataFrame(
        {
            "need": names[need],
            "peer": names[peer],
            "peer_rank": place + 1,
            "correlation": similar[need, peer],
            "weight": shares[need, peer],
        }
    )
