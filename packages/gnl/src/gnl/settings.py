"""From a config and flags to checked settings. Nothing here opens a data file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gnl.models import MODELS
from gnl_data.config.data import DataConfig
from gnl_data.config.diffusion import DiffusionConfig
from gnl_data.config.load import merge, read_yaml, validate
from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.config.named import NAMED_SETS
from gnl_data.config.run import RunConfig
from gnl_data.config.stream import StreamConfig
from gnl_data.config.study import StudyConfig
from gnl_data.config.task import TaskConfig
from gnl_data.errors import DataError, suggestion
from gnl_models.registry import find_model

Source = str | Path | Mapping[str, Any] | None

# Each flag, and keyword of `gnl.fit`, with its place in a config.
OPTIONS: dict[str, tuple[str, ...]] = {
    **{name: ("data", name) for name in DataConfig.model_fields},
    **{name: ("task", name) for name in TaskConfig.model_fields},
    **{name: ("model", "stream", name) for name in StreamConfig.model_fields},
    **{name: ("model", name) for name in ModelConfig.model_fields if name != "stream"},
    **{name: ("training", name) for name in TrainingConfig.model_fields},
    "data": ("data", "name"),
    "model": ("model", "name"),
    **{name: (name,) for name in ("threshold", "rules", "robustness")},
    "calibrate": ("calibration", "enabled"),
    "calibrate_by": ("calibration", "by"),
}
del OPTIONS["name"]
_BOUNDARIES = ("val_start", "test_start", "test_end")
_FILES = ("series", "graph", "nodes", "covariates", "exposure", "nearby")


def resolve_run(source: Source, options: Mapping[str, Any], own_series: bool = False) -> RunConfig:
    """Lay the options that are not None over a config. `own_series` says a frame comes too."""
    content, name = _read(source)
    if is_study(content):
        raise DataError(f"{name} is a study. Run it with `gnl study run` or `gnl probe run`.")
    return _checked(_with_options(content, name, options, own_series), name)


def resolve_study(
    source: Source, options: Mapping[str, Any], seeds: int | None = None
) -> tuple[dict[str, Any], dict[str, RunConfig]]:
    """A study's contract, with the options applied, and each arm's settings."""
    content, name = _read(source)
    if "arms" not in content:
        raise DataError(f"{name} has no arms, so it is not a study. Fit it with `gnl fit`.")
    study = validate(StudyConfig, content | ({} if seeds is None else {"seeds": seeds}), name)
    base, arms = _with_options(*_read(study.base), options, False), {}
    for arm, own in study.arms.items():
        for option, value in options.items():
            if value is not None and _holds(own, OPTIONS[option]):
                raise DataError(
                    f"{_flag(option)} would undo what sets the arm {arm} apart. Leave it out."
                )
        arms[arm] = _checked(merge(base, own), f"{name}, arm {arm}")
    first = next(iter(arms.values())).training.seed
    unused = {"base"} if study.once else {"base", "once"}
    contract = study.model_dump(mode="json", exclude=unused, exclude_none=True) | {
        "seeds": list(range(first, first + study.seeds)),
        "arms": {arm: config.model_dump(mode="json") for arm, config in arms.items()},
        "gate": study.gate.model_dump() if study.gate else None,
    }
    return contract, arms


def with_absolute_paths(config: RunConfig) -> RunConfig:
    """The same settings for a process in another working folder."""
    content = config.model_dump(exclude_unset=True)
    _anchor_paths(content, Path.cwd())
    return RunConfig.model_validate(content)


def resolve_diffusion(
    source: Source, options: Mapping[str, Any], seeds: int | None = None
) -> DiffusionConfig | None:
    """The settings of the diffusion study, or None if the config is of another kind."""
    content, name = _read(source)
    if content.get("kind") != "diffusion":
        return None
    given = {option: value for option, value in options.items() if value is not None}
    for option in sorted(given.keys() - DiffusionConfig.model_fields.keys()):
        raise DataError(
            f"{name} simulates its own data and runs in one process, so {_flag(option)} has no "
            "meaning for it. Leave it out."
        )
    return validate(
        DiffusionConfig, content | given | ({} if seeds is None else {"replicates": seeds}), name
    )


def is_study(source: Source) -> bool:
    """Whether a config describes a study rather than one fit."""
    return not {"arms", "kind"}.isdisjoint(_read(source)[0])


def shipped_configs(under: str = "") -> dict[str, Path]:
    """The configs that come with gnl: inside the wheel, or at the top of a checkout."""
    package = Path(__file__).parent
    folder = (
        package / "configs" if (package / "configs").is_dir() else package.parents[3] / "configs"
    )
    return {path.stem: path for path in sorted((folder / under).glob("*.yaml"))}


def rules_file(source: str | Path) -> str:
    """The path of a file of screening rules, which may be named as a shipped one."""
    path = Path(source).expanduser().absolute()
    return str(path if path.is_file() else shipped_configs("rules").get(str(source), path))


def _read(source: Source) -> tuple[dict[str, Any], str]:
    """A config's content, and what to call it in messages."""
    if source is None or isinstance(source, Mapping):
        return dict(source or {}), "The settings"
    path, shipped = Path(source).expanduser(), shipped_configs()
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise DataError(f"The config {source} does not exist. Check the path.")
        if str(source) not in shipped:
            raise DataError(
                f"There is no config {str(source)!r}. {suggestion(str(source), shipped)}"
            )
        path = shipped[str(source)]
    content = read_yaml(path)
    _anchor_paths(content, path.parent)
    return content, str(source)


def _anchor_paths(content: dict[str, Any], folder: Path) -> None:
    """Read a config's file names from its own folder, so that it works from anywhere."""
    base = content.get("base")
    if isinstance(base, str) and (folder / base).is_file():
        content["base"] = str(folder / base)
    elif isinstance(base, dict):
        _anchor_paths(base, folder)
    if isinstance(content.get("rules"), str):
        content["rules"] = str((folder / Path(content["rules"]).expanduser()).absolute())
    data = content.get("data")
    for role in _FILES:
        if isinstance(data, dict) and isinstance(data.get(role), str):
            path = folder / Path(data[role]).expanduser()
            # An exposure that is no file is a column.
            if role != "exposure" or path.is_file():
                data[role] = str(path.absolute())


def _with_options(
    content: dict[str, Any], name: str, options: Mapping[str, Any], own_series: bool
) -> dict[str, Any]:
    given = {option: value for option, value in options.items() if value is not None}
    if "rules" in given:
        given["rules"] = rules_file(given["rules"])
    if "calibrate_by" in given:
        given.setdefault("calibrate", True)
    config = validate(RunConfig, content, name)  # So that its own faults are blamed on it.
    content = config.model_dump(exclude_unset=True)
    other_set = given.get("data", config.data.name) != config.data.name
    if other_set or (
        config.data.name and "data" not in given and (own_series or "series" in given)
    ):
        # The config's files and dates belong to the data that it names, not to these.
        content.pop("data", None)
        content.pop("rules", None)
        if any(key in given for key in _BOUNDARIES[:2]):
            content["task"] = {
                k: v for k, v in content.get("task", {}).items() if k not in _BOUNDARIES
            }
        elif "test_end" not in given and any(getattr(config.task, key) for key in _BOUNDARIES):
            own = NAMED_SETS[given["data"]].split if given.get("data") in NAMED_SETS else {}
            content = merge(content, {"task": own or {"strict_split": False}})
    for option, value in given.items():
        if option not in OPTIONS:
            raise DataError(f"There is no option {option!r}. {suggestion(option, OPTIONS)}")
        for key in reversed(OPTIONS[option]):
            value = {key: value}
        validate(RunConfig, value, _flag(option))
        content = merge(content, value)
    return content


def _checked(content: Mapping[str, Any], name: str) -> RunConfig:
    config = validate(RunConfig, content, name)
    find_model(config.model, MODELS)
    return config


def _holds(content: Any, path: tuple[str, ...]) -> bool:
    return not path or (
        isinstance(content, dict) and path[0] in content and _holds(content[path[0]], path[1:])
    )


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"
