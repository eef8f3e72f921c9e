"""Every model by name: those of gnl-models, and those that an adapter runs elsewhere."""

from gnl_models import registry
from gnl_models.registry import Entry

MODELS = registry.MODELS | {
    "gamlss": Entry("gnl.r_models", "Gamlss", trained=True, external=True, regresses=True),
    "bamlss": Entry("gnl.r_models", "Bamlss", trained=True, external=True, regresses=True),
}
