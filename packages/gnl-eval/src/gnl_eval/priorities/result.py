"""Priorities, with all that their tables, figures and report are made from."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from gnl_eval.priorities.outlook import Outlook
from gnl_eval.priorities.ranking import Choices, Network, Ranking, ranked


@dataclass(frozen=True, eq=False)
class Priorities:
    """What `gnl.rank_priorities` returns.

    Attributes:
        ranking: The ranked pairs, needs and responses.
        network: The needs, the responses and their links.
        outlook: The forecast that they were ranked under.
        choices: The settings of the ranking.
        baselines: Test scores of the model and of others.
        errors: Test errors by group and block of horizons.
        about: Plain JSON values on the run, the links and the draws.
        notes: What the reader should know before the results.
    """

    ranking: Ranking
    network: Network
    outlook: Outlook
    choices: Choices
    baselines: pl.DataFrame
    errors: pl.DataFrame
    about: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def pairs(self) -> pl.DataFrame:
        """The full priority matrix: a row a linked pair, the highest priority first."""
        return self.ranking.pairs

    @property
    def top_gaps(self) -> pl.DataFrame:
        """The pairs with the largest BRGI, among those that have a gap."""
        gaps = self.pairs.filter(pl.col("brgi") > 0)
        columns = gaps.select("need", "response", "^brgi.*$", "adjusted_brgi", "decision")
        return ranked(columns, "brgi").head(self.choices.top_k)

    def tables(self) -> dict[str, pl.DataFrame]:
        """Every table, by the stem of its file."""
        return {
            "priority_matrix": self.pairs,
            "top_gaps": self.top_gaps,
            "top_responses": self.ranking.responses,
            "needs": self.ranking.needs,
            "monthly_gaps": self.ranking.gaps,
            "spillover_edges": self.ranking.peers,
            "baselines": self.baselines,
            "errors_by_horizon": self.errors,
            "forecast": self.outlook.forecast,
        }
