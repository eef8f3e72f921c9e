"""A model as JSON and safetensors. Neither can run code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from gnl_data.panel import Panel
from gnl_models.base import Model, prefixed, under
from gnl_models.errors import ModelError
from gnl_models.registry import MODELS, Entry

FORMAT = 1
_META, _ARRAYS = "model.json", "model.safetensors"


@dataclass(frozen=True)
class Saved:
    """A model, with the held-out rows of its series, which also give its nodes and step.

    `extras` are plain JSON values that the caller keeps with it.
    """

    name: str
    model: Model
    series: Panel
    extras: dict[str, Any]


def to_files(saved: Saved) -> dict[str, bytes]:
    """The content of a run's `model` folder."""
    (model, model_arrays), (series, series_arrays) = saved.model.state(), saved.series.state()
    meta = {
        "format": FORMAT,
        "name": saved.name,
        "model": model,
        "series": series,
        "extras": saved.extras,
    }
    arrays = prefixed("model", model_arrays) | prefixed("series", series_arrays)
    return {
        _META: json.dumps(meta, allow_nan=False).encode(),
        _ARRAYS: save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
    }


def from_files(
    files: Mapping[str, bytes], device: str = "cpu", models: Mapping[str, Entry] = MODELS
) -> Saved:
    """Undo `to_files`."""
    try:
        meta = json.loads(files[_META])
        if meta["format"] > FORMAT:
            raise ModelError("A later release of gnl saved this model. Upgrade gnl to open it.")
        arrays = load(files[_ARRAYS])
        series = Panel.from_state(meta["series"], under("series", arrays))
        kind = models[meta["name"]].load()
        model = kind.from_state(meta["model"], under("model", arrays), series, device)
        return Saved(meta["name"], model, series, meta["extras"])
    except (KeyError, TypeError, RuntimeError, SafetensorError, json.JSONDecodeError) as error:
        raise ModelError(
            f"The model files are damaged, or not gnl's ({error}). Fit the model again."
        ) from None
