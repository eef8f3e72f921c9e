"""From what a caller passes to checked arrays with a row a cell, and back to the caller's shape."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from gnl_eval.checks import FINITE, Domain
from gnl_eval.errors import CellError, EvalError

OBSERVED = Domain("a finite number. Leave out the cells that have no observation")


@contextmanager
def cells(
    y: ArrayLike, others: Mapping[str, ArrayLike], last_axis: bool = False, y_may_miss: bool = False
) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray], tuple[int, ...]]]:
    """Yield flat `y`, flat `others` and their common shape; errors inside name an index of it.

    With `last_axis`, `others` have one more axis than `y`, which they keep.
    """
    y = _floats(y, "y")
    arrays = {name: _floats(values, name) for name, values in others.items()}
    try:
        full = np.broadcast_shapes(
            (*y.shape, 1) if last_axis else y.shape, *(array.shape for array in arrays.values())
        )
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in {"y": y, **arrays}.items())
        hint = " Draws, samples and quantiles go along the last axis." if last_axis else ""
        raise EvalError(f"These shapes don't fit together: {shapes}.{hint}") from None
    shape, kept = (full[:-1], full[-1:]) if last_axis else (full, ())
    if kept == (0,):
        raise EvalError("The last axis is empty: there is no forecast.")
    flat = {name: np.broadcast_to(a, full).reshape(-1, *kept) for name, a in arrays.items()}
    y = np.broadcast_to(y, shape).reshape(-1)
    try:
        OBSERVED.check(np.where(np.isnan(y), 0, y) if y_may_miss else y, "y")
        yield y, flat, shape
    except CellError as error:
        if len(shape) < 2:
            raise
        index = tuple(map(int, np.unravel_index(error.row, shape)))
        raise EvalError(f"At index {index}: {error.problem}") from None


def check_finite(arrays: Mapping[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        FINITE.check(values, name)


def shaped(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """In the caller's shape; a NumPy scalar if that has no axis."""
    return values.reshape(shape)[()]


def _floats(values: ArrayLike, name: str) -> np.ndarray:
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise EvalError(f"{name} must be an array of numbers: {error}") from None
