"""The models by name. A model's module loads only when it is used."""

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
    """Where a model lives, whether it has a family, and whether it learns weights."""

    module: str
    name: str
    distributional: bool = False
    trained: bool = False

    def load(self) -> "type[Model]":
        """Import the model's class."""
        return getattr(import_module(f"gnl_models.{self.module}"), self.name)


MODELS = {
    "graph_namlss": Entry("additive.model", "GraphNamlss", distributional=True, trained=True),
    "namlss": Entry("additive.model", "Namlss", distributional=True, trained=True),
    "distributional_gnn": Entry("gnn", "Gnn", distributional=True, trained=True),
    "point_gnn": Entry("gnn", "Gnn", trained=True),
    "last_value": Entry("naive", "LastValue"),
    "seasonal_naive": Entry("naive", "SeasonalNaive"),
}


def find_model(config: ModelConfig) -> Entry:
    """Look the model up, and check the names in its settings. This needs no data."""
    if config.name not in MODELS:
        raise ModelError(f"There is no model {config.name!r}. {suggestion(config.name, MODELS)}")
    if config.family != "auto":
        if config.family not in FAMILIES:
            choices = ["auto", *FAMILIES]
            raise ModelError(
                f"There is no family {config.family!r}. {suggestion(config.family, choices)}"
            )
        check_parameters(config, FAMILIES[config.family].names)
    return MODELS[config.name]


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
