"""The parametric families. A new one is one file and one line in this table."""

from gnl_eval.errors import EvalError
from gnl_eval.families.base import Family, Parameter
from gnl_eval.families.gamma import Gamma
from gnl_eval.families.johnson_su import JohnsonSU
from gnl_eval.families.log_normal import LogNormal
from gnl_eval.families.negative_binomial import NegativeBinomial
from gnl_eval.families.normal import Normal
from gnl_eval.families.poisson import Poisson
from gnl_eval.families.student_t import StudentT
from gnl_eval.families.zero_inflated_negative_binomial import ZeroInflatedNegativeBinomial

__all__ = ["FAMILIES", "Family", "Parameter", "get_family"]

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Normal(),
        StudentT(),
        JohnsonSU(),
        LogNormal(),
        Gamma(),
        Poisson(),
        NegativeBinomial(),
        ZeroInflatedNegativeBinomial(),
    )
}


def get_family(name: str) -> Family:
    """The family of that name."""
    if name not in FAMILIES:
        raise EvalError(f"Unknown family {name!r}. Use one of: {', '.join(FAMILIES)}.")
    return FAMILIES[name]
