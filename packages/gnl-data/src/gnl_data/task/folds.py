"""The split of a node table, which has no time to split by.

Each fold is laid out as a panel of three rows, which hold the responses of its training,
validation and test nodes. So whatever keeps a series' later rows from a fit keeps these too.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from gnl_data.config.task import TaskConfig
from gnl_data.errors import DataError
from gnl_data.panel import Panel
from gnl_data.task.split import Split

FOLDS = 5
# From this many responses on, one test part of a fifth says enough.
MANY_NODES = 2_000
_FEWEST_NODES = 20
_SLOTS = 2 * FOLDS
ROWS = Split(range(1), range(1, 2), range(2, 3))


def is_node_table(panel: Panel) -> bool:
    """Whether a panel was read from a table with no time axis."""
    return panel.timeline.length == 1


@dataclass(frozen=True, eq=False)
class Folds:
    """`slots` deals the nodes of `table` into tenths, with -1 for those without a response."""

    table: Panel
    slots: np.ndarray

    @classmethod
    def deal(cls, table: Panel, config: TaskConfig) -> "Folds":
        """Deal by a hash of the ids, so alike for every model, seed and order of rows."""
        _check(config)
        known = np.flatnonzero(~np.isnan(table.values[0]))
        if len(known) < _FEWEST_NODES:
            raise DataError(
                f"Only {len(known)} nodes have a response, too few to fit and test a model. "
                f"Give at least {_FEWEST_NODES}."
            )
        order = sorted(known, key=lambda at: hashlib.sha256(table.nodes[at].encode()).digest())
        slots = np.full(len(table.nodes), -1)
        slots[order] = np.arange(len(order)) % _SLOTS
        return cls(table, slots)

    @property
    def responses(self) -> int:
        """How many nodes have a response."""
        return int((self.slots >= 0).sum())

    @property
    def count(self) -> int:
        """How many folds are tested: all on a small table, and one on a large."""
        return FOLDS if self.responses < MANY_NODES else 1

    def panel(self, fold: int) -> Panel:
        """A fold's three rows. A single split is 70/10/20; of several, each is 60/20/20."""
        turned = (self.slots - 2 * fold) % _SLOTS
        row = np.select([turned < 2, turned < (4 if self.count > 1 else 3)], [2, 1], 0)
        values = np.where(row == np.arange(3)[:, None], self.table.values, np.nan)
        return replace(self.table.window(0, 3), values=values)


def _check(config: TaskConfig) -> None:
    if config.horizon != (0,):
        raise DataError(
            "The data have a row a node and no time axis, so there is nothing to forecast ahead. "
            "Add --horizon 0 to regress the response on the columns named in --node-covariates."
        )
    for name in ("val_start", "test_start", "test_end", "period"):
        if getattr(config, name) is not None and (config.strict_split or name == "period"):
            raise DataError(
                f"A node table is split by node and has no times. Leave --{name.replace('_', '-')} "
                "out."
            )
