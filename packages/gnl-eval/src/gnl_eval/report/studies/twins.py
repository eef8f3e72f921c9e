"""Find the arm that differs from another in one respect, by their settings."""

from typing import Any

from gnl_eval.gate.evidence import Evidence


def twin(evidence: Evidence, arm: str, model: str | None = None, **task: Any) -> str | None:
    """The first arm with the settings of `arm`, but for the model's name and these of the task."""
    arms = evidence.bundle.contract["arms"]
    wanted = _essence(arms[arm], model, task)
    return next((name for name in arms if _essence(arms[name], None, {}) == wanted), None)


def _essence(config: dict[str, Any], model: str | None, task: dict[str, Any]) -> list[Any]:
    """The settings that decide a fit, without those that its model does not read."""
    name = model or config["model"]["name"]
    unread = {"namlss": ("stream", "posterior"), "graph_namlss": ("posterior",)}.get(name, ())
    settings = {key: value for key, value in config["model"].items() if key not in unread}
    return [settings | {"name": name}, config["task"] | task, config["data"], config["training"]]
