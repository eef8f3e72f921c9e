"""Every local term as rows of one table, and which rows a cell reads.

A shape has one or two inputs, so it is evaluated at its knots once and interpolated for each cell.
A cell reads two rows for a one-feature term and four for a pair; its terms are their weighted sum.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gnl_data.config.terms import Term
from gnl_models.errors import ModelError
from gnl_models.neural.axes import Batch
from gnl_models.neural.design import Design

_MAX_PAIR_KNOTS = 5_000


@dataclass(frozen=True, eq=False)
class Block:
    """One term. `used` marks the parameters that have it; `axes` are its features' positions.

    `rows` are its table rows, shaped `[knot]`, `[knot, knot]` or `[node, knot]`. `columns` are
    its places among the rows that a cell reads.
    """

    term: Term
    used: np.ndarray
    axes: tuple[int, ...]
    rows: np.ndarray
    columns: list[int]


class Layout:
    """The local terms of all parameters. Node intercepts and slopes need no knots, and no rows."""

    def __init__(self, design: Design, device: torch.device) -> None:
        position = {name: j for j, name in enumerate(design.features.names)}
        every = dict.fromkeys(term for terms in design.terms.values() for term in terms)
        used = {t: np.array([t in terms for terms in design.terms.values()]) for t in every}
        self.node_intercept = np.zeros(len(design.terms), bool)
        self.slopes = np.zeros((len(position), len(design.terms)), bool)
        # Terms of one kind and grid share a basis. With rows interleaved, one product fills them.
        kinds: dict[Any, list[Term]] = {}
        for term in every:
            if term.kind == "node_intercept":
                self.node_intercept = used[term]
            elif term.kind == "node_slope":
                self.slopes[position[term.features[0]]] = used[term]
            else:
                kinds.setdefault(_sharing_key(term, design), []).append(term)

        singles = [t for terms in kinds.values() for t in terms if t.kind != "pair"]
        pairs = [t for terms in kinds.values() for t in terms if t.kind == "pair"]
        columns = {t: [k, k + len(singles)] for k, t in enumerate(singles)}
        columns |= {
            t: [2 * len(singles) + k + c * len(pairs) for c in range(4)]
            for k, t in enumerate(pairs)
        }
        self.groups: list[list[Block]] = []
        self.size = 0
        for terms in kinds.values():
            grid = [len(design.axes[position[name]].knots) for name in terms[0].features]
            if len(grid) == 2 and np.prod(grid) > _MAX_PAIR_KNOTS:
                raise ModelError(f"{terms[0].name} has too many levels for a pair term.")
            copies = design.nodes if terms[0].kind == "node_profile" else 1
            rows = np.arange(np.prod(grid) * len(terms) * copies).reshape(*grid, len(terms), copies)
            group = []
            for k, term in enumerate(terms):
                own = self.size + rows[..., k, :]
                own = own.T if term.kind == "node_profile" else own[..., 0]
                axes = tuple(position[name] for name in term.features)
                group.append(Block(term, used[term], axes, own, columns[term]))
            self.groups.append(group)
            self.size += rows.size
        self.blocks = [block for group in self.groups for block in group]
        self._index([*map(self.block, singles)], [*map(self.block, pairs)], design.nodes, device)

    def block(self, term: Term) -> Block:
        """The block of a term that has rows."""
        return next(block for block in self.blocks if block.term == term)

    def _index(
        self, singles: list[Block], pairs: list[Block], nodes: int, device: torch.device
    ) -> None:
        def tensor(values: Any) -> Tensor:
            return torch.tensor(np.array(values), dtype=torch.int32, device=device)

        self._axis = tensor([block.axes[0] for block in singles]).long()
        starts = [np.broadcast_to(block.rows[..., 0], nodes) for block in singles]
        self._start = tensor(starts).reshape(len(singles), 1, nodes).permute(2, 1, 0).contiguous()
        self._stride = tensor([np.diff(block.rows).flat[0] for block in singles])
        self._pair_axes = [tensor([block.axes[side] for block in pairs]).long() for side in (0, 1)]
        self._pair_start = tensor([block.rows[0, 0] for block in pairs])
        self._down = tensor([block.rows[1, 0] for block in pairs]) - self._pair_start
        self._across = tensor([block.rows[0, 1] for block in pairs]) - self._pair_start

    def locate(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The rows that each cell reads and their weights, both `[node * origin, column]`."""

        def pick(axes: Tensor) -> tuple[Tensor, Tensor]:
            index = axes.expand(*batch.knot.shape[:2], -1)
            return batch.knot.gather(2, index), batch.fraction.gather(2, index)

        knot, upper = pick(self._axis)
        row = torch.addcmul(self._start, knot, self._stride)
        rows, weights = [row, row + self._stride], [1 - upper, upper]
        if len(self._pair_start):
            (first, down), (second, across) = map(pick, self._pair_axes)
            row = torch.addcmul(self._pair_start, first, self._down).addcmul_(second, self._across)
            below, both = row + self._down, down * across
            rows += [row, row + self._across, below, below + self._across]
            weights += [1 - down - across + both, across - both, down - both, both]
        return torch.cat(rows, dim=2).flatten(0, 1), torch.cat(weights, dim=2).flatten(0, 1)

    def look_up(self, table: Tensor, batch: Batch) -> Tensor:
        """The sum of all tabled terms, `[node, origin, parameter]`, from `[row, parameter]`."""
        shape = (*batch.knot.shape[:2], table.shape[1])
        if not self.size:
            return table.new_zeros(shape)
        return _Lookup.apply(table, *self.locate(batch)).view(shape)


def sum_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """For each cell, the weighted sum of its rows of the table."""
    return embedding_bag(rows, table.detach(), mode="sum", per_sample_weights=weights)


class _Lookup(torch.autograd.Function):
    """torch's own gradient of this sorts the rows first, which is far slower."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        context.rows, context.weights, context.size = rows, weights, len(table)
        return sum_rows(table, rows, weights)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows = context.rows.view(-1).long()
        totals = gradient.new_zeros(gradient.shape[1], context.size)
        for total, column in zip(totals, gradient.T.contiguous(), strict=True):
            total.scatter_add_(0, rows, (context.weights * column[:, None]).view(-1))
        return totals.T, None, None


def _sharing_key(term: Term, design: Design) -> Any:
    features = [design.features.features[name] for name in term.features]
    axes = [design.axes[design.features.names.index(name)] for name in term.features]
    if term.kind == "linear" or any(axis.listed for axis in axes):
        return term
    grids = [
        (len(a.knots), f.period is None, f.levels is None)
        for a, f in zip(axes, features, strict=True)
    ]
    return term.kind, term.direction, *grids
