"""What a run keeps of its model's decomposition."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from gnl_eval.explain.contributions import graph_contributions
from gnl_eval.explain.decomposition import Decomposition
from gnl_eval.explain.importance import fixed_terms, measure_terms

SHAPES_SCHEMA = pl.Schema(
    {
        "parameter": pl.String,
        "term": pl.String,
        "kind": pl.String,
        "horizon": pl.Int64,
        "feature": pl.String,
        "x": pl.Float64,
        "label": pl.String,
        "feature2": pl.String,
        "x2": pl.Float64,
        "node": pl.String,
        "value": pl.Float64,
        "lower": pl.Float64,
        "upper": pl.Float64,
        "share": pl.Float64,
        # What `lower` and `upper` are: "credible", or null for the variation between seeds.
        "band": pl.String,
    }
)
EDGES_SCHEMA = pl.Schema(
    {
        "source": pl.String,
        "target": pl.String,
        "kind": pl.String,
        "weight": pl.Float64,
        "learned_weight": pl.Float64,
    }
)


@dataclass(frozen=True)
class Explanation:
    """The tables from which a report and a summary explain an additive model.

    Attributes:
        family: The name of the distribution family.
        shapes: A row per grid point of each term, in link units (`SHAPES_SCHEMA`).
        gates: For each parameter and horizon, the standard deviation of the graph term.
        importance: A row per term, largest first: `sd`, `share` and, in newer runs, `eta_share`.
        concurvity: A row per term, most entangled first.
        fixed: A row per offset and intercept, with its `mean`.
        contributions: The graph term per node, as saved in `graph_contributions.json`.
        edges: The given, derived and learned edges (`EDGES_SCHEMA`), or None without a graph.
    """

    family: str
    shapes: pl.DataFrame
    gates: dict[str, dict[int, float]]
    importance: pl.DataFrame
    concurvity: pl.DataFrame
    fixed: pl.DataFrame
    contributions: dict[str, Any]
    edges: pl.DataFrame | None

    @classmethod
    def build(
        cls,
        family: str,
        shapes: pl.DataFrame,
        gates: dict[str, dict[int, float]],
        training: list[Decomposition],
        test: list[Decomposition],
        edges: pl.DataFrame | None,
    ) -> "Explanation":
        """Reduce samples of the decomposition, one for each horizon shown, to what is saved.

        `training` gives importance and concurvity; `test` gives the contribution maps. Columns
        that `shapes` or `edges` leave out are null.
        """
        importance, concurvity = measure_terms(training)
        return cls(
            family=family,
            shapes=_conform(shapes, SHAPES_SCHEMA),
            gates={p: {int(h): float(g) for h, g in row.items()} for p, row in gates.items()},
            importance=importance,
            concurvity=concurvity,
            fixed=fixed_terms(training),
            contributions=graph_contributions(test),
            edges=None if edges is None else _conform(edges, EDGES_SCHEMA),
        )

    @property
    def horizons(self) -> list[int]:
        """The horizons at which terms were measured."""
        return sorted({*self.importance["horizon"], *self.fixed["horizon"]})

    def ranking(self, parameter: str, horizon: int) -> pl.DataFrame:
        """A parameter's terms, largest first, with their importance and concurvity."""
        return self.importance.filter(parameter=parameter, horizon=horizon).join(
            self.concurvity, on=["parameter", "horizon", "term"], how="left", maintain_order="left"
        )


def _conform(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    filled = pl.concat([schema.to_frame(), table], how="diagonal_relaxed")
    return filled.select(schema.names()).cast(schema)
