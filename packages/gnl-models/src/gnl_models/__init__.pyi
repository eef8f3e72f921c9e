from .errors import ModelError as ModelError
from .fitting import fit_task as fit_task
from .registry import MODELS as MODELS
