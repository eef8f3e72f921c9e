"""A learned probability that each edge of the graph is real."""

import math
from dataclasses import replace
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from gnl_data.task.task import Task
from gnl_eval.explain.mixture import EDGE_PROBABILITIES
from gnl_models.base import Plan
from gnl_models.errors import ModelError
from gnl_models.neural.design import Design
from gnl_models.posterior.model import MixtureNamlss
from gnl_models.posterior.sampling import Posterior
from gnl_models.streams.neighbourhoods import INCOMING, OUTGOING, TWO_HOPS, Neighbourhoods
from gnl_models.streams.pooling import Pooling
from gnl_models.streams.stream import BaseStream, StreamShape

# Log odds move this many times faster than weights.
_ODDS_RATE = 8.0
# In training an edge fades in over this range of its noisy log odds, which gives it a gradient.
_RAMP = 1.5


class ThinnedPooling(Pooling):
    """Pooling in which only `kept` of each link is left, and neighbourhoods close their ranks."""

    kept: Tensor

    def __init__(self, edges: Neighbourhoods, nodes: int, learn: bool) -> None:
        super().__init__(edges, nodes, learn)
        self.register_buffer("kept", torch.ones(len(edges.source)))

    def shares(self) -> Tensor:
        weight, empty = super().shares() * self.kept, self.kept.new_zeros(len(self.starts) - 1)
        totals, links = (empty.index_add(0, self.bag, each) for each in (weight, self.kept))
        # A neighbourhood fades with its last link. Scaled up to one, that link could not be judged.
        return weight * (links.clamp_max(1) / totals.clamp_min(1e-12)).index_select(0, self.bag)


class EdgeBeliefs(Posterior):
    """An independent coin for each edge, which decides it for every neighbourhood at once."""

    link: Tensor
    first: Tensor
    second: Tensor
    share: Tensor
    certain: Tensor

    def __init__(self, stream: BaseStream, count: int, edges: Neighbourhoods, prior: float) -> None:
        super().__init__(stream, count)
        self.prior, self.edges = prior, _coins(edges)
        self.pools = [name for name, m in stream.named_modules() if isinstance(m, ThinnedPooling)]
        paths = _paths(edges, self.edges)
        for name in paths.columns:
            self.register_buffer(name, torch.tensor(paths[name].to_numpy()))
        certain = np.bincount(paths["link"], minlength=len(edges.source)) == 0
        self.register_buffer("certain", torch.tensor(certain).float())
        self.evidence = nn.Parameter(torch.zeros(self.edges["coin"].n_unique()))

    def log_odds(self) -> Tensor:
        """Of each coin."""
        return math.log(self.prior / (1 - self.prior)) + _ODDS_RATE * self.evidence

    def noise(self, random: np.random.Generator) -> Tensor:
        return self.evidence.new_tensor(random.logistic(size=len(self.evidence)))

    def tensors(self, noise: Tensor) -> dict[str, Tensor]:
        margin = self.log_odds() + noise
        there = (margin / _RAMP + 0.5).clamp(0, 1) if margin.requires_grad else (margin > 0).float()
        both = there.index_select(0, self.first) * there.index_select(0, self.second)
        kept = self.certain.index_add(0, self.link, self.share * both)
        return {f"{pool}.kept": kept for pool in self.pools}

    def penalty(self) -> Tensor:
        """The coins' Kullback-Leibler divergence from their prior, and the weights' own penalty."""
        yes, no = logsigmoid(self.log_odds()), logsigmoid(-self.log_odds())
        each = yes.exp() * (yes - math.log(self.prior)) + no.exp() * (no - math.log1p(-self.prior))
        return each.sum() + self.stream.penalty()


def _links(edges: Neighbourhoods, relation: int) -> pl.DataFrame:
    own = np.flatnonzero(edges.relation == relation)
    columns = {name: getattr(edges, name)[own] for name in ("source", "target", "weight")}
    return pl.DataFrame({"link": own, **columns})


def _coins(edges: Neighbourhoods) -> pl.DataFrame:
    """The graph's edges, each with the number of its coin. A symmetric pair shares one."""
    ends = [pl.col("source"), pl.col("target")]
    if OUTGOING not in edges.relations and not edges.derived:
        ends = [pl.min_horizontal(ends).alias("source"), pl.max_horizontal(ends).alias("target")]
    coin = pl.struct(ends).rank("dense").cast(pl.Int64) - 1
    return _links(edges, edges.relations.index(INCOMING)).drop("link").with_columns(coin=coin)


def _paths(edges: Neighbourhoods, coins: pl.DataFrame) -> pl.DataFrame:
    """Each `share` of a `link` that rests on a `first` and a `second` edge, by their coins.

    A direct link rests twice on its own edge, one of two hops on every path between its ends, and
    a wider or learned one on none.
    """
    turned = coins.rename({"source": "target", "target": "source"})
    hops = (r for r, name in enumerate(edges.relations) if name == TWO_HOPS)
    parts = []
    for name, graph in ((INCOMING, coins), (OUTGOING, turned)):
        if name not in edges.relations:
            continue
        direct = _links(edges, edges.relations.index(name)).join(graph, on=["source", "target"])
        parts.append(direct.select("link", first="coin", second="coin", share="weight"))
        if (relation := next(hops, None)) is not None:
            last = graph.select("target", via="source", second="coin", onward="weight")
            paths = (
                _links(edges, relation)
                .drop("weight")
                .join(last, on="target")
                .join(graph, left_on=["source", "via"], right_on=["source", "target"])
            )
            share = pl.col("weight") * pl.col("onward")
            parts.append(paths.select("link", first="coin", second="second", share=share))
    share = pl.col("share") / pl.col("share").sum().over("link")
    return pl.concat(parts).sort("link", "first").with_columns(share.cast(pl.Float32))


class StochasticGraphNamlss(MixtureNamlss):
    """GraphNAMLSS on a graph whose edges are uncertain. All weights are point estimates."""

    drawn = "the graph's edges"

    @classmethod
    def build_stream(cls, design: Design, edges: Neighbourhoods, shape: StreamShape) -> BaseStream:
        stream = super().build_stream(design, edges, shape)
        for name, module in list(stream.named_modules()):
            if isinstance(module, Pooling):
                stream.set_submodule(name, ThinnedPooling(edges, design.nodes, shape.learn_weights))
        return stream

    @classmethod
    def posterior(
        cls, stream: BaseStream, edges: Neighbourhoods, plan: Plan, count: int
    ) -> Posterior:
        return EdgeBeliefs(stream, count, edges, plan.model.posterior.edge_prior)

    @classmethod
    def fit(cls, task: Task, plan: Plan) -> Self:
        given = plan.model.stream
        if given.access == "own":
            raise ModelError(f"{plan.model.name} needs the edges. Leave out stream.access: own.")
        # A learned weight could silence a false edge, and leave its probability as it was.
        stream = given.model_copy(update={"learn_weights": bool(given.learn_weights)})
        return super().fit(
            task, replace(plan, model=plan.model.model_copy(update={"stream": stream}))
        )

    @torch.no_grad()
    def findings(self, task: Task) -> dict[str, pl.DataFrame]:
        beliefs = [each for each in self.posteriors if isinstance(each, EdgeBeliefs)]
        if not beliefs:
            return {}
        chances = torch.stack([each.log_odds().double().sigmoid() for each in beliefs]).mean(dim=0)
        edges, ids = beliefs[0].edges, pl.Series(task.panel.nodes, dtype=pl.String)
        table = edges.select(
            source=ids.gather(edges["source"]),
            target=ids.gather(edges["target"]),
            weight="weight",
            probability=chances.cpu().numpy()[edges["coin"].to_numpy()],
        )
        return super().findings(task) | {EDGE_PROBABILITIES: table}
