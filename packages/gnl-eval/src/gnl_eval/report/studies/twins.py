"""Find the arm that differs from another in one respect, by their settings."""

from typing import Any

from gnl_eval.gate.evidence import Evidence

# The groups of settings that a model takes no notice of.
_UNREAD = {"namlss": ("stream", "posterior"), "graph_namlss": ("posterior",)}


def twin(
    evidence: Evidence,
    arm: str,
    model: str | None = None,
    task: dict[str, Any] | None = None,
    stream: dict[str, Any] | None = None,
) -> str | None:
    """The first arm with the settings of `arm`, but for the model's name and those given."""
    arms = evidence.bundle.contract["arms"]
    own = arms[arm]["model"]
    settings = own | {"name": model or own["name"], "stream": own["stream"] | (stream or {})}
    wanted = _essence(arms[arm] | {"model": settings, "task": arms[arm]["task"] | (task or {})})
    return next((name for name, config in arms.items() if _essence(config) == wanted), None)


def _essence(config: dict[str, Any]) -> list[Any]:
    """The settings that decide a fit."""
    unread = _UNREAD.get(config["model"]["name"], ())
    model = {key: value for key, value in config["model"].items() if key not in unread}
    return [model, *(config[section] for section in ("data", "rules", "task", "training"))]
