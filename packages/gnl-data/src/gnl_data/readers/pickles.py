"""DCRNN's adjacency pickle, read without running anything that it names."""

import io
import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from gnl_data.errors import DataError
from gnl_data.readers.cells import tidy_name


class _Recipe:
    """Records what a pickle would pass to NumPy, which is never handed the pickle's state."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_ADMITTED = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy.core.multiarray", "scalar"),
    ("numpy.core.numeric", "_frombuffer"),
    ("_codecs", "encode"),  # How Python 3 writes an array's bytes under the old protocols.
}


def _flat(load: Callable[[Any], None]) -> Callable[[Any], None]:
    """Refuse nested tuples. Hashing a deep one crashes Python, and a branching one never ends."""

    def checked(unpickler: Any) -> None:
        load(unpickler)
        inner = [item for item in unpickler.stack[-1] if isinstance(item, tuple)]
        if len(inner) > 2 or any(isinstance(item, tuple) for each in inner for item in each):
            raise DataError("it holds deeply nested tuples")

    return checked


def _load_bytes(unpickler: Any) -> None:
    unpickler.append(unpickler.read(int.from_bytes(unpickler.read(8), "little")))


class _ArraysOnly(pickle._Unpickler):
    """The unpickler written in Python, since the one in C allocates whatever a file asks for."""

    dispatch: ClassVar = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _load_bytes}
    for _code in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3:
        dispatch[_code] = _flat(dispatch[_code])

    def find_class(self, module: str, name: str) -> Any:
        if (module.replace("._core.", ".core."), name) not in _ADMITTED:
            raise DataError(
                f"it holds {f'{module}.{name}'!r:.80}, and only NumPy arrays are admitted"
            )
        # A class of its own each time, since a pickle can set attributes on what it is given.
        return type(name, (_Recipe,), {})


def read_adjacency(path: Path) -> tuple[list[str], np.ndarray]:
    """The ids and the `[source, target]` matrix of `[ids, {id: position}, matrix]`."""
    content = path.read_bytes()
    try:
        ids, places, matrix = _ArraysOnly(io.BytesIO(content), encoding="latin1").load()
        nodes = [_id(each) for each in (_array(ids).tolist() if isinstance(ids, _Recipe) else ids)]
        listed = {_id(node): _plain(place) for node, place in places.items()}
        if listed != {node: place for place, node in enumerate(nodes)}:
            raise DataError("its list of ids and its positions disagree")
        weights = _array(matrix).astype(np.float64)
        if weights.shape != (len(nodes), len(nodes)):
            raise DataError(f"it has {len(nodes)} ids but a matrix of shape {weights.shape}")
    except Exception as error:  # A damaged pickle can raise anything.
        if content.count(b"\r\n") == content.count(b"\n") > 0:
            raise DataError(
                f"{path}: its line ends were changed to CRLF, as Git does on Windows, which breaks "
                "a pickle. Download it again in binary mode."
            ) from None
        reason = error if isinstance(error, DataError) else "it is damaged or holds something else"
        raise DataError(
            f"{path}: not a DCRNN pickle of ids, positions and a matrix: {reason}. "
            "Give the graph as an edge list in CSV."
        ) from None
    return nodes, weights


def _id(value: Any) -> str:
    value = _plain(value)
    if not (isinstance(value, int) or (isinstance(value, str | bytes) and len(value) <= 1000)):
        raise DataError("an id is neither a short text nor a whole number")
    return tidy_name(value.decode() if isinstance(value, bytes) else value)


def _plain(value: Any) -> Any:
    """A NumPy scalar as a Python one."""
    if type(value).__name__ != "scalar":
        return value
    return _from_bytes(value.arguments[1], value.arguments[0]).item()


def _array(recipe: Any) -> np.ndarray:
    if type(recipe).__name__ == "_frombuffer":
        data, dtype, shape, order = recipe.arguments
    else:
        _, shape, dtype, fortran, data = recipe.state
        order = "F" if fortran else "C"
    return _from_bytes(data, dtype).reshape(shape, order=order)


def _from_bytes(data: Any, recipe: _Recipe) -> np.ndarray:
    if not re.fullmatch(r"[biufSU]\d+", recipe.arguments[0]):
        raise DataError("it holds an array of objects, and only numbers and text are admitted")
    dtype = np.dtype(recipe.arguments[0]).newbyteorder(recipe.state[1])
    data = data.arguments[0] if isinstance(data, _Recipe) else data
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype)
