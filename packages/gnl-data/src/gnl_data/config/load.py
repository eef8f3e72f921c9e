"""Read, merge and validate settings, with messages that a user can act on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from gnl_data.errors import DataError, suggestion

Model = TypeVar("Model", bound=BaseModel)


_NO_BREAK = "\u00a0".encode()
_SPACE = rb"(?:[ \t]|%s)" % _NO_BREAK
# Indents, and spaces after a dash, a colon or a comma, or before a comment or the line's end.
_LAYOUT = re.compile(
    rb"(?m)^(?:[ -]|%s)+|(?<=[-:,])%s+|%s+(?=\r?$|#)" % (_NO_BREAK, _SPACE, _SPACE)
)


def plain_word(text: str) -> str:
    """A key or a name as gnl spells it: `Test-Start` is `test_start`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


class _Loader(yaml.SafeLoader):
    """Safe YAML that loses nothing: a repeated key is an error, and 03401 is not octal."""

    arms: yaml.Node | None = None
    """The one mapping whose keys are the user's own names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.tag.endswith(":str") and node is not self.arms:
                key.value = plain_word(key.value)
            if key.value == "arms":
                self.arms = value
            if key.value in seen:
                problem = f"the key {key.value!r} occurs twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        padded = len(node.value) > 1 and node.value.startswith("0")
        return node.value if padded else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)


def read_yaml(path: str | Path) -> dict[str, Any]:
    """Read a YAML file that holds a mapping. An empty file is an empty mapping.

    Keys come back in lower case, with underscores between their words.
    """
    try:
        content = yaml.load(_with_plain_spaces(Path(path).read_bytes()), _Loader)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise DataError(f"{path}{line}: not valid YAML: {_cause(error)}.") from None
    except RecursionError:
        raise DataError(f"{path}: not valid YAML: it is nested too deeply.") from None
    except yaml.YAMLError:
        raise DataError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:  # PyYAML lets an impossible date through as it is.
        raise DataError(f"{path}: not valid YAML: {error}.") from None
    if content is not None and not isinstance(content, dict):
        raise DataError(f"{path}: expected lines of the form 'key: value'.")
    return content or {}


def _with_plain_spaces(content: bytes) -> bytes:
    """Web pages leave no-break spaces, and editors tabs, where YAML takes only spaces."""
    content = _LAYOUT.sub(lambda m: m[0].replace(_NO_BREAK, b" ").replace(b"\t", b" "), content)
    if re.search(rb"(?m)^\t* +[^\s#]", content):  # Beside spaces, a tab's width is unknown.
        return content
    return re.sub(rb"(?m)^\t+", lambda tabs: b"  " * len(tabs[0]), content)


def _cause(error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    for sign, cause in (
        (r"'\t'", "this line has a tab, and others have spaces. Indent with spaces only"),
        ("'`'", "this line starts or ends a Markdown code block. Remove it"),
        ("escape", "a backslash is special between double quotes. Use single quotes, or /"),
        ("mapping values", "check the indent, and put a value that holds ': ' in quotes"),
        ("block end", "the indent differs from that of the keys above. Line them up"),
    ):
        if sign in problem:
            return cause
    return problem


def merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `overrides` over `base`. Mappings merge key by key; anything else is replaced."""
    merged = dict(base)
    for key, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def validate(cls: type[Model], mapping: Mapping[str, Any], source: str) -> Model:
    """Build settings, or raise a `DataError` that names `source` and each key at fault.

    A word that is wrong only in its letter case or its stray spaces is accepted.
    """
    try:
        return cls.model_validate(mapping)
    except ValidationError as error:
        problems: dict[str, str] = {}
        mended = mapping
        for problem in error.errors():
            path = _path(mapping, problem["loc"])
            mended = _lowered(mended, path)
            absent = problem["loc"][-1:] if problem["type"] == "missing" else ()
            key = ".".join(map(str, [*path, *absent]))
            # A union reports once for each of its members; the first says enough.
            problems.setdefault(key, _explain(cls, key, problem))
    with suppress(ValidationError):
        return cls.model_validate(mended)
    raise DataError("\n".join(f"{source}: {p}" for p in list(problems.values())[:5]))


def _path(content: Any, location: Sequence[Any]) -> list[Any]:
    """The keys that lead to a fault, without the names that pydantic gives to a union's members."""
    parts = []
    for part in location:
        if (isinstance(content, Mapping) and part in content) or (
            isinstance(content, list | tuple) and isinstance(part, int) and part < len(content)
        ):
            content = content[part]
            parts.append(part)
    return parts


def _lowered(content: Any, path: Sequence[Any]) -> Any:
    """A copy in which the text at `path` is in lower case and has no stray spaces."""
    if not path:
        return content.strip().lower() if isinstance(content, str) else content
    copy: Any = dict(content) if isinstance(content, Mapping) else list(content)
    copy[path[0]] = _lowered(content[path[0]], path[1:])
    return copy


def _explain(cls: type[BaseModel], key: str, problem: Mapping[str, Any]) -> str:
    if problem["type"] == "extra_forbidden":
        *parents, name = problem["loc"]
        hint = suggestion(str(name), _keys_at(cls, parents))
        return f"unknown key {key!r}. {'Put a space after the colon.' if ':' in key else hint}"
    if problem["type"] == "string_type" and isinstance(problem["input"], bool | float | date):
        return f"{key}: YAML reads this as {problem['input']}, which is not text. Put it in quotes."
    if problem["type"] == "missing":
        return f"the key {key!r} is required."
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"]).rstrip(".")
    else:
        expected = "should hold keys and values" if problem["type"] == "model_type" else None
        message = (
            f"{expected or problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}"
        )
    return f"{key}{': ' if key else ''}{message}{'' if message.endswith('?') else '.'}"


def _keys_at(cls: type[BaseModel], location: Sequence[Any]) -> list[str]:
    """The keys that are allowed at a place in nested settings."""
    for part in location:
        if part in cls.model_fields:
            cls = next(_models_in(cls.model_fields[part].annotation), cls)
    return [field.alias or name for name, field in cls.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    for argument in get_args(annotation):
        yield from _models_in(argument)
    if (
        not get_args(annotation)
        and isinstance(annotation, type)
        and issubclass(annotation, BaseModel)
    ):
        yield annotation
