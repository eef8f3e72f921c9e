"""Read, merge and validate settings, with messages that a user can act on."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from gnl_data.errors import DataError, suggestion

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """Safe YAML that loses nothing: a repeated key is an error, and 03401 is not octal."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key {key.value!r} occurs twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_integer(self, node: yaml.ScalarNode) -> int | str:
        padded = len(node.value) > 1 and node.value.startswith("0")
        return node.value if padded else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)


def read_yaml(path: str | Path) -> dict[str, Any]:
    """Read a YAML file that holds a mapping. An empty file is an empty mapping."""
    try:
        content = yaml.load(Path(path).read_bytes(), _Loader)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise DataError(f"{path}{line}: not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise DataError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:  # PyYAML lets an impossible date through as it is.
        raise DataError(f"{path}: not valid YAML: {error}.") from None
    if content is not None and not isinstance(content, dict):
        raise DataError(f"{path}: expected lines of the form 'key: value'.")
    return content or {}


def merge(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `overrides` over `base`. Mappings merge key by key; anything else is replaced."""
    merged = dict(base)
    for key, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def validate(cls: type[Model], mapping: Mapping[str, Any], source: str) -> Model:
    """Build settings, or raise a `DataError` that names `source` and each key at fault."""
    try:
        return cls.model_validate(mapping)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            # A union reports once for each of its members; the first says enough.
            key = _key(mapping, problem["loc"], problem["type"] == "missing")
            problems.setdefault(key, _explain(cls, key, problem))
        raise DataError("\n".join(f"{source}: {p}" for p in list(problems.values())[:5])) from None


def _key(content: Any, location: Sequence[Any], missing: bool) -> str:
    """The dotted key, without the names that pydantic gives to the members of a union."""
    parts = []
    for part in location:
        if (isinstance(content, Mapping) and part in content) or (
            isinstance(content, list | tuple) and isinstance(part, int) and part < len(content)
        ):
            content = content[part]
            parts.append(part)
    return ".".join(map(str, [*parts, location[-1]] if missing else parts))


def _explain(cls: type[BaseModel], key: str, problem: Mapping[str, Any]) -> str:
    if problem["type"] == "extra_forbidden":
        *parents, name = problem["loc"]
        return f"unknown key {key!r}. {suggestion(str(name), _keys_at(cls, parents))}"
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
