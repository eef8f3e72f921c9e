"""The models by name. A model's module loads only when it is used."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

from gnl_data.config.model import ModelConfig
from gnl_data.errors import suggestion
from gnl_eval.families import FAMILIES
from gnl_models.errors import ModelError

if TYPE_CHECKING:
    from gnl_models.base import Model


@dataclass(frozen=True)
class Entry:
    """Where a model lives, and what kind it is.

    Attributes:
        distributional: A family must be chosen for it.
        trained: It learns, and so gains from a refit.
        external: It rests on an optional library or program.
        counts: It is for counts only.
        regresses: It can do without the series' past, as horizon 0 asks.
    """

    module: str
    name: str
    distributional: bool = False
    trained: bool = False
    external: bool = False
    counts: bool = False
    regresses: bool = False

    def check_ready(self) -> None:
        """Raise if something that the model needs is not installed."""
        if self.external:
            self.load().check_ready()

    def load(self) -> "type[Model]":
        """Import the model's class."""
        return getattr(import_module(self.module), self.name)


def _own(module: str, name: str, distributional: bool = True, trained: bool = True) -> Entry:
    return Entry(f"gnl_models.{module}", name, distributional, trained)


def _regression(module: str, name: str, distributional: bool = True) -> Entry:
    return replace(_own(module, name, distributional), regresses=True)


MODELS = {
    "graph_namlss": _regression("additive.model", "GraphNamlss"),
    "namlss": _regression("additive.model", "Namlss"),
    "bayesian_graph_namlss": _own("posterior.bayesian", "BayesianGraphNamlss"),
    "stochastic_graph_namlss": _own("posterior.stochastic", "StochasticGraphNamlss"),
    "distributional_gnn": _regression("gnn", "Gnn"),
    "point_gnn": _regression("gnn", "Gnn", distributional=False),
    "lightgbm": Entry("gnl_models.trees.model", "LightGbm", trained=True, external=True),
    "br_mtgnn": _own("sequence.models", "BrMtgnn", distributional=False),
    "mtgnn": _own("sequence.models", "Mtgnn", distributional=False),
    "lstm": _own("sequence.models", "Lstm", distributional=False),
    "transformer": _own("sequence.models", "Transformer", distributional=False),
    "last_value": _own("naive", "LastValue", distributional=False, trained=False),
    "seasonal_naive": _own("naive", "SeasonalNaive", distributional=False, trained=False),
    "recent_median": _own("naive", "RecentMedian", distributional=False, trained=False),
    "last_count": Entry("gnl_models.naive_counts", "LastCount", trained=True, counts=True),
    "seasonal_count": Entry("gnl_models.naive_counts", "SeasonalCount", trained=True, counts=True),
}


def find_model(config: ModelConfig, models: Mapping[str, Entry] = MODELS) -> Entry:
    """Look the model up, and check the names in its settings. This needs no data."""
    if config.name not in models:
        raise ModelError(f"There is no model {config.name!r}. {suggestion(config.name, models)}")
    if config.family != "auto":
        if config.family not in FAMILIES:
            choices = ["auto", *FAMILIES]
            raise ModelError(
                f"There is no family {config.family!r}. {suggestion(config.family, choices)}"
            )
        check_parameters(config, FAMILIES[config.family].names)
    return models[config.name]


def check_horizons(name: str, horizons: tuple[int, ...], models: Mapping[str, Entry]) -> None:
    """Refuse horizon 0 to a model that would be handed the very reading that it is to forecast."""
    if horizons == (0,) and not models[name].regresses:
        able = ", ".join(other for other, entry in models.items() if entry.regresses)
        raise ModelError(
            f"{name} forecasts from the series' past, which horizon 0 does not read. "
            f"Choose one of {able}."
        )


def named_parameters(config: ModelConfig) -> set[str]:
    """The parameters that the settings speak of."""
    return {*config.terms, *config.stream.named}


def check_parameters(config: ModelConfig, parameters: tuple[str, ...]) -> None:
    """Refuse terms for a parameter that the family lacks."""
    for name in sorted(named_parameters(config) - set(parameters)):
        raise ModelError(
            f"The settings name a parameter {name!r}, but the family has only "
            f"{', '.join(parameters)}. Change the name or --family."
        )
