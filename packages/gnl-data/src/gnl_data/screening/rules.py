"""A file of screening rules."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from gnl_data.config.base import Settings
from gnl_data.config.load import read_yaml, validate

SCHEMA_VERSION = 1
"""Rises when rules, or what an audit is asked, change in meaning. Cached audits then expire."""


def _names(value: Any) -> Any:
    """One name or several. A comma may be part of a name, so it separates nothing."""
    names = value if isinstance(value, list | tuple) else [value]
    for name in names:
        if isinstance(name, bool | float | date):
            raise ValueError(f"YAML reads a name as {name}, which is not text. Put it in quotes")
    if not names or any(name is None or not str(name).strip() for name in names):
        raise ValueError("should name a series")
    return [str(name) if isinstance(name, int) else name for name in names]


def _time(value: Any) -> Any:
    return str(value) if isinstance(value, date) or type(value) is int else value


SeriesNames = Annotated[tuple[str, ...], BeforeValidator(_names)]
Time = Annotated[str | None, BeforeValidator(_time)]


class Rule(Settings):
    """What all rules have. A name that matches no series is an error unless `optional`."""

    model_config = ConfigDict(populate_by_name=True)

    series: SeriesNames
    reason: str = ""
    optional: bool = False


class Exclude(Rule):
    """Drop these series."""

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, fields: Any) -> Any:
        return fields if isinstance(fields, dict | cls) else {"series": fields}


class Forbid(Rule):
    """Never link one of `series` with one of `partners`, in either direction."""

    partners: SeriesNames = Field(alias="with")

    @model_validator(mode="before")
    @classmethod
    def _bare_pair(cls, fields: Any) -> Any:
        pair = isinstance(fields, list) and len(fields) == 2
        return {"series": fields[0], "with": fields[1]} if pair else fields


class Invalid(Rule):
    """Readings at or after `since` and before `before` are missing. Either end may be open."""

    since: Time = None
    before: Time = None

    @model_validator(mode="after")
    def _has_an_end(self) -> "Invalid":
        if not (self.since or self.before):
            raise ValueError("give a time for 'before', 'since' or both, or exclude the series")
        return self


class Rules(Settings):
    """The rules of one file."""

    exclude: tuple[Exclude, ...] = ()
    forbid: tuple[Forbid, ...] = ()
    invalid: tuple[Invalid, ...] = ()

    @field_validator("exclude", "forbid", "invalid", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """A section may be empty, or hold one rule without a dash."""
        return () if value is None else value if isinstance(value, list | tuple) else [value]

    @property
    def excluded(self) -> tuple[str, ...]:
        """The names that are excluded, each once."""
        return tuple(dict.fromkeys(name for rule in self.exclude for name in rule.series))

    def pairs(self) -> Iterator[tuple[str, str, Forbid]]:
        """Each forbidden pair of names, with its rule."""
        for rule in self.forbid:
            yield from ((a, b, rule) for a in rule.series for b in rule.partners if a != b)

    def to_json(self) -> dict[str, Any]:
        """The rules as a file spells them."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def to_yaml(self, heading: str) -> str:
        """A rules file that opens with a comment."""
        content = {section: self.to_json().get(section, []) for section in Rules.model_fields}
        comment = "".join(f"# {line}\n" for line in heading.splitlines())
        return comment + yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=100)


def read_rules(path: str | Path) -> Rules:
    """Read and validate a rules file. Its names are not yet matched with any series."""
    return validate(Rules, read_yaml(Path(path).expanduser()), str(path))
