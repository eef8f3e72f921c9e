from .config.data import DataConfig as DataConfig
from .errors import DataError as DataError
from .graph import Graph as Graph
from .panel import Covariate as Covariate
from .panel import Panel as Panel
from .timeline import Timeline as Timeline
