"""Which model to fit, and how to train it. A setting left at None follows from the data."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from gnl_data.config.base import Settings
from gnl_data.config.load import plain_word
from gnl_data.config.posterior import PosteriorConfig
from gnl_data.config.r import RConfig
from gnl_data.config.sequence import SequenceConfig
from gnl_data.config.stream import StreamConfig
from gnl_data.config.terms import Term
from gnl_data.config.trees import TreesConfig

DEVICES = r"^(auto|cpu|cuda(:\d+)?)$"
Ingredient = Literal["usual", "windows", "pairs", "node_terms", "outages"]


class ModelConfig(Settings):
    """`recipe: plain` is the tracer bullet: lags, calendar and the given edges, nothing more."""

    name: str = "graph_namlss"
    family: str = "auto"
    recipe: Literal["full", "plain"] = "full"
    terms: dict[str, tuple[Term, ...]] = Field(default_factory=dict)
    """Terms by parameter. One that is left out gets the default terms; `[]` is a constant."""
    omit: tuple[Ingredient, ...] = ()
    """Ingredients of the full recipe to leave out."""
    summaries: bool = False
    """Add plain summaries of the neighbours to the local features."""
    stream: StreamConfig = StreamConfig()
    posterior: PosteriorConfig = PosteriorConfig()
    sequence: SequenceConfig = SequenceConfig()
    trees: TreesConfig = TreesConfig()
    r: RConfig = RConfig()

    @field_validator("name", "family")
    @classmethod
    def _as_gnl_spells_it(cls, name: str) -> str:
        return plain_word(name)

    @field_validator("terms", mode="before")
    @classmethod
    def _listed(cls, terms: Any) -> Any:
        """Let one term stand for a list of one."""
        if not isinstance(terms, Mapping):
            raise ValueError("should give each parameter its terms, as in {mu: [...], sigma: []}")
        return {p: [t] if isinstance(t, Term | Mapping | str) else t for p, t in terms.items()}

    @field_validator("terms")
    @classmethod
    def _distinct(cls, terms: dict[str, tuple[Term, ...]]) -> dict[str, tuple[Term, ...]]:
        for parameter, listed in terms.items():
            keys = [frozenset(t.features) if t.kind == "pair" else t.name for t in listed]
            for term, key in zip(listed, keys, strict=True):
                if keys.count(key) > 1:
                    raise ValueError(f"{parameter} has two terms for {term.name!r}. Keep one")
        return terms


class TrainingConfig(Settings):
    """Settings of the one trainer."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    device: str = Field(default="auto", pattern=DEVICES)
    loss: Literal["blend", "likelihood"] | None = None
    """`blend` adds the errors of the mean and of central quantiles to the likelihood."""
    members: int | None = Field(default=None, ge=1, le=100)
    """Fits from different seeds, averaged in link space."""
    steps: int | None = Field(default=None, ge=0)
    batch: int | None = Field(default=None, ge=1)
    """Time steps in a batch, each with all nodes."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    shrinkage: float = Field(default=1.0, ge=0)
    """A factor on all penalties."""
    refit: Literal["none", "validation", "all"] | None = None
