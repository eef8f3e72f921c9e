from .arrays.families import crps_gamma as crps_gamma
from .arrays.families import crps_johnson_su as crps_johnson_su
from .arrays.families import crps_log_normal as crps_log_normal
from .arrays.families import crps_negative_binomial as crps_negative_binomial
from .arrays.families import crps_normal as crps_normal
from .arrays.families import crps_poisson as crps_poisson
from .arrays.families import crps_student_t as crps_student_t
from .arrays.families import (
    crps_zero_inflated_negative_binomial as crps_zero_inflated_negative_binomial,
)
from .arrays.families import nll_gamma as nll_gamma
from .arrays.families import nll_johnson_su as nll_johnson_su
from .arrays.families import nll_log_normal as nll_log_normal
from .arrays.families import nll_negative_binomial as nll_negative_binomial
from .arrays.families import nll_normal as nll_normal
from .arrays.families import nll_poisson as nll_poisson
from .arrays.families import nll_student_t as nll_student_t
from .arrays.families import (
    nll_zero_inflated_negative_binomial as nll_zero_inflated_negative_binomial,
)
from .arrays.generic import crps as crps
from .arrays.generic import crps_mixture as crps_mixture
from .arrays.generic import crps_samples as crps_samples
from .arrays.generic import nll as nll
from .arrays.generic import nll_mixture as nll_mixture
from .arrays.generic import pit as pit
from .arrays.generic import pit_bounds as pit_bounds
from .arrays.generic import pit_histogram as pit_histogram
from .arrays.generic import pit_ks as pit_ks
from .arrays.points import correlation as correlation
from .arrays.points import mae as mae
from .arrays.points import rae as rae
from .arrays.points import rmse as rmse
from .arrays.points import rse as rse
from .arrays.quantiles import coverage as coverage
from .arrays.quantiles import interval_score as interval_score
from .arrays.quantiles import interval_width as interval_width
from .arrays.quantiles import pinball as pinball
from .arrays.quantiles import wis as wis
from .comparison import compare as compare
from .conformal import Conformal as Conformal
from .conformal import conformal_quantile as conformal_quantile
from .errors import EvalError as EvalError
from .explain.summary import summarise as summarise
from .families import FAMILIES as FAMILIES
from .families import get_family as get_family
from .forecast import Forecast as Forecast
from .gate import Verdict as Verdict
from .gate import check_gate as check_gate
from .hubverse import from_hubverse as from_hubverse
from .hubverse import to_hubverse as to_hubverse
from .paired import PairedTest as PairedTest
from .paired import paired_test as paired_test
from .report import write_report as write_report
from .report.plots import plot_shapes as plot_shapes
from .runs.folder import read_run as read_run
from .runs.record import RunRecord as RunRecord
from .scoring import cell_losses as cell_losses
from .scoring import score as score
from .scoring import score_by as score_by
