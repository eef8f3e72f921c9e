"""The models by name. A model's module loads only when it is used."""

from collections.abc import Mapping
from dataclasses import dataclass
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
    """Where a model lives, whether it needs a family chosen for it, and whether it learns."""

    module: str
    name: str
    distributional: bool = False
    trained: bool = False

    def load(self) -> "type[Model]":
        """Import the model's class."""
        return getattr(import_module(self.module), self.name)


def _own(module: str, name: str, distributional: bool = True, trained: bool = True) -> Entry:
    return Entry(f"gnl_models.{module}", name, distributional, trained)


MODELS = {
    "graph_namlss": _own("additive.model", "GraphNamlss"),
    "namlss": _own("additive.model", "Namlss"),
    "bayesian_graph_namlss": _own("posterior.bayesian", "BayesianGraphNamlss"),
    "stochastic_graph_namlss": _own("posterior.stochastic", "StochasticGraphNamlss"),
    "distributional_gnn": _own("gnn", "Gnn"),
    "point_gnn": _own("gnn", "Gnn", distributional=False),
    "lightgbm": _own("trees.model", "LightGbm", distributional=False),
    "br_mtgnn": _own("sequence.models", "BrMtgnn", distributional=False),
    "mtgnn": _own("sequence.models", "Mtgnn", distributional=False),
    "lstm": _own("sequence.models", "Lstm", distributional=False),
    "transformer": _own("sequence.models", "Transformer", distributional=False),
    "last_value": _own("naive", "LastValue", distributional=False, trained=False),
    "seasonal_naive": _own("naive", "SeasonalNaive", distributional=False, trained=False),
    "recent_median": _own("naive", "RecentMedian", distributional=False, trained=False),
    "last_count": _own("naive_counts", "LastCount", distributional=False, trained=False),
    "seasonal_count": _own("naive_counts", "SeasonalCount", distributional=False, trained=False),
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


def named_parameters(config: ModelConfig) -> set[str]:
    """The parameters that the settings speak of."""
    return {*config.terms, *(config.stream.parameters or ())}


def check_parameters(config: ModelConfig, parameters: tuple[str, ...]) -> None:
    """Refuse terms for a parameter that the family lacks."""
    for name in sorted(named_parameters(config) - set(parameters)):
        raise ModelError(
            f"The settings name a parameter {name!r}, but the family has only "
            f"{', '.join(parameters)}. Change the name or --family."
        )
