from .errors import EvalError as EvalError
from .families import FAMILIES as FAMILIES
from .families import get_family as get_family
from .forecast import Forecast as Forecast
from .scoring import cell_losses as cell_losses
from .scoring import score as score
from .scoring import score_by as score_by
