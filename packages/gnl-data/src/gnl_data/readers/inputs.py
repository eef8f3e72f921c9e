"""Where each input comes from: a frame, a file, or a named set's file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from gnl_data.config.data import DataConfig
from gnl_data.config.named import NAMED_SETS, data_folder
from gnl_data.errors import DataError, suggestion
from gnl_data.readers.cells import Table
from gnl_data.readers.table import existing, open_table

ROLES = ("series", "graph", "nodes", "covariates", "exposure", "nearby")


def resolve(config: DataConfig, frames: Mapping[str, Any]) -> DataConfig:
    """Expand a named set, under the fields that are set, and make the paths absolute."""
    fields: dict[str, Any] = dict.fromkeys(frames)
    own = {role for role in ROLES if role in frames or getattr(config, role)}
    if config.name and {"series", "graph"} <= own:
        # Nothing of the set is left, so its conventions must not reach someone else's data.
        ours = config.series and Path(config.series).parent == data_folder(config.name)
        config = config if ours else config.model_copy(update={"name": None})
    if config.name:
        named, default = NAMED_SETS[config.name], DataConfig()
        for key, value in named.options.items():
            if getattr(config, key) == getattr(default, key) and key not in frames:
                fields[key] = value
        for role in (role for role in named.files if role not in own):
            fields[role] = named_file(config.name, named.files[role])
    for role in own - set(frames) - {"exposure"}:  # Exposure may be a column's name.
        fields[role] = absolute(getattr(config, role))
    return config.model_copy(update=fields)


def absolute(path: str) -> str:
    """A path that means the same from any folder."""
    return str(Path(path).expanduser().absolute())


def named_file(name: str, files: Sequence[str]) -> str:
    """The first of these files that a named set's folder holds."""
    folder, named = data_folder(name), NAMED_SETS[name]
    for file in files:
        if (folder / file).is_file():
            return str(folder / file)
    mend = f"Run `gnl data fetch {name}`" if named.fetchable else "Put it there"
    raise DataError(
        f"The data set {name} needs {' or '.join(files)} in {folder}. "
        f"{mend}, or set GNL_DATA_DIR to the folder that holds {name}."
    )


@dataclass
class Inputs:
    """Opens inputs by role, and collects what was opened and what the user should be told."""

    config: DataConfig
    frames: Mapping[str, Any]
    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def given(cls, config: DataConfig, frames: Mapping[str, Any] | None) -> "Inputs":
        """Check the roles, and drop those that are None."""
        frames = {role: frame for role, frame in (frames or {}).items() if frame is not None}
        for role in frames.keys() - set(ROLES):
            raise DataError(f"No input is called {role!r}. {suggestion(role, ROLES)}")
        paths = {role: str(f) for role, f in frames.items() if isinstance(f, str | Path)}
        others = {role: frame for role, frame in frames.items() if role not in paths}
        return cls(config.model_copy(update=paths), others)

    def source(self, role: str) -> Any:
        """The frame, object or path for a role, or None."""
        return self.frames.get(role, getattr(self.config, role))

    def has(self, role: str) -> bool:
        """Whether the role was given."""
        return self.source(role) is not None

    def name(self, role: str) -> str:
        """What a message calls the role's input."""
        return f"the {role} frame" if role in self.frames else self.source(role)

    def table(self, role: str, source: Any = None) -> Table:
        """Open the role's table, or `source` in its place."""
        if source is None and role in self.tables:
            return self.tables[role]
        table = open_table(self.source(role) if source is None else source, role)
        table.decimal, table.day_first = self.config.decimal, self.config.day_first
        self.tables[role] = table
        return table

    def digest(self, role: str) -> str:
        """The SHA-256 of the role's file, or of its frame's content."""
        if role not in self.frames:
            with existing(self.source(role)).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        known = role in self.tables  # Otherwise it is a Panel or a Graph.
        table = self.tables[role] if known else open_table(self.frames[role].to_frame())
        digest = hashlib.sha256(repr(table.header).encode())
        for at, cells in enumerate(table.columns):
            if table.is_typed(at):
                digest.update(cells.cast(pl.Float64).to_numpy().tobytes())
            elif not cells.dtype.is_nested():
                digest.update(cells.cast(pl.String).fill_null("").str.join("\0")[0].encode())
        return digest.hexdigest()
