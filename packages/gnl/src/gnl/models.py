"""Every model by name: those of gnl-models, and those that an adapter runs elsewhere."""

from gnl_models import registry
from gnl_models.registry import Entry

MODELS = registry.MODELS | {
    "gamlss": Entry("gnl.r.models", "Gamlss", trained=True, external=True, regresses=True),
    "bamlss": Entry("gnl.r.models", "Bamlss", trained=True, external=True, regresses=True),
}
