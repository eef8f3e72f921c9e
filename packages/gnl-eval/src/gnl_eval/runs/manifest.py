"""The list of what gnl wrote in a folder, which is all that it will ever remove."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gnl_eval.errors import EvalError

FORMAT = 1
MANIFEST = "manifest.json"
LOCK = ".gnl-lock"


def digest(content: bytes) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def files_under(folder: Path) -> list[str]:
    """Every file below a folder but the locks, as sorted relative names."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LOCK)
    return sorted(path.relative_to(folder).as_posix() for path in files)


def describe(
    folder: Path, kind: str, parts: Iterable[str] = (), later: Iterable[str] = (), **facts: Any
) -> None:
    """Write the manifest of a folder that holds only new files.

    `parts` are sub-folders with manifests of their own; `later` are files still to be written.
    """
    parts = list(parts)
    nested = tuple(f"{part}/" for part in parts)
    files = {
        name: digest((folder / name).read_bytes())
        for name in files_under(folder)
        if not name.startswith(nested)
    }
    content = {"gnl": kind, "format": FORMAT, **facts, "files": files}
    content |= {"parts": parts, "later": list(later)}
    (folder / MANIFEST).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def find_manifest(folder: Path) -> dict[str, Any] | None:
    """A folder's manifest, or None if it has none that gnl wrote."""
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    if not isinstance(content, dict) or "gnl" not in content:
        return None
    if content.get("format") != FORMAT:
        raise EvalError(
            f"{folder} is in format {content.get('format')}, and this gnl reads format {FORMAT}. "
            "Upgrade gnl, or use another folder."
        )
    if not _is_sound(content):
        raise EvalError(f"{folder / MANIFEST} is damaged. Restore it, or use another folder.")
    return content


def owned_files(folder: Path) -> list[str]:
    """What gnl wrote in a folder. Each manifest comes after the files that it lists."""
    manifest = find_manifest(folder)
    if manifest is None:
        return []
    nested = [f"{part}/{name}" for part in manifest["parts"] for name in owned_files(folder / part)]
    return [*nested, *manifest["files"], *manifest["later"], MANIFEST]


def _is_sound(manifest: dict[str, Any]) -> bool:
    # A folder may come from someone else, so its list must not reach outside it.
    shapes = {"files": dict, "parts": list, "later": list}
    return all(
        isinstance(manifest.get(key), shape) and all(map(_stays_inside, manifest[key]))
        for key, shape in shapes.items()
    )


def _stays_inside(name: object) -> bool:
    if not isinstance(name, str):
        return False
    path = Path(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts
