"""Which files to read, and how."""

import math
import os
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, field_validator, model_validator

from gnl_data.config.base import Settings
from gnl_data.config.named import NAMED_SETS
from gnl_data.errors import suggestion


def _text(value: Any) -> Any:
    """Let a path, or a column whose name is a number, stand for its text."""
    return str(value) if isinstance(value, os.PathLike) or type(value) is int else value


def _names(value: Any) -> Any:
    """Let `a,b` stand for a list."""
    value = _text(value)
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return () if value is None else value


def _known_zone(value: str | None) -> str | None:
    try:
        return None if value is None else ZoneInfo(value).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{value!r} is not a time zone such as Europe/Berlin") from None


Text = Annotated[str, BeforeValidator(_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_names)]
TimeZone = Annotated[str | None, AfterValidator(_known_zone)]
GraphKind = Literal["weights", "distances", "unweighted"]

_KINDS = {"weight": "weights", "edges": "weights", "matrix": "weights", "distance": "distances"}


class DataConfig(Settings):
    """One field for each data flag. Validating it opens no file."""

    name: str | None = None
    series: Text | None = None
    time_column: Text | None = None
    node_column: Text | None = None
    value_column: Text | None = None
    ignore: Names = ()
    timezone: TimeZone = None
    day_first: bool | None = None
    """Settles dates such as 01/02/2024, where the file itself does not."""
    decimal: Literal[".", ","] | None = None
    """Settles numbers such as 1,234, where the file itself does not."""
    covariates: Text | None = None
    global_columns: Names = ()
    """Spelled `global` in YAML, which Python does not allow."""
    known_ahead: Names = ()
    graph: Text | None = None
    undirected: bool | None = None
    """None if nobody said, so that False can override a named set."""
    graph_kind: GraphKind | None = None
    weight_column: Text | None = None
    nearby: Text | None = None
    """A second edge list, of travel times or borders, that says which nodes are close."""
    nodes: Text | None = None
    node_covariates: Names = ()
    exposure: Text | None = None
    missing_value: float | Literal["none"] | None = None
    """A reading that means missing; `"none"` if every number is real; None if nobody said."""
    synthetic: bool = False

    @model_validator(mode="before")
    @classmethod
    def _rename_global(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {"global_columns" if key == "global" else key: fields[key] for key in fields}

    @field_validator("graph_kind", mode="before")
    @classmethod
    def _usual_kind(cls, value: Any) -> Any:
        return _KINDS.get(value, value) if isinstance(value, str) else value

    @field_validator("missing_value", mode="before")
    @classmethod
    def _number_or_none(cls, value: Any) -> Any:
        if value is None:
            return None
        if str(value).strip().lower() in ("none", "na", "nan"):
            return "none"
        try:
            if math.isfinite(number := float(str(value))):
                return number
        except ValueError:
            pass
        raise ValueError(f"should be a finite number or 'none', not {value!r}")

    @field_validator("name")
    @classmethod
    def _known_name(cls, value: str | None) -> str | None:
        if value is not None and value not in NAMED_SETS:
            raise ValueError(f"no data set is named {value!r}. {suggestion(value, NAMED_SETS)}")
        return value
