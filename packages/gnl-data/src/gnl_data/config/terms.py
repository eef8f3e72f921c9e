"""The terms of an additive predictor, as written in Python or YAML.

`smooth("lag_1")` is `{smooth: lag_1}` in YAML, and `pair("a", "b")` is `{pair: [a, b]}`.
"""

from typing import Any, Literal, Self

from pydantic import model_serializer, model_validator

from gnl_data.config.base import Settings
from gnl_data.errors import suggestion

Kind = Literal[
    "smooth",
    "linear",
    "cyclic",
    "categorical",
    "monotone",
    "pair",
    "node_intercept",
    "node_slope",
    "node_profile",
]
# For each kind: how many features it takes, and the pattern of its name.
_FORMS = {
    "smooth": (1, "{}"),
    "linear": (1, "{}"),
    "cyclic": (1, "{}"),
    "categorical": (1, "{}"),
    "monotone": (1, "{}"),
    "pair": (2, "{} x {}"),
    "node_intercept": (0, "node"),
    "node_slope": (1, "{} by node"),
    "node_profile": (1, "{} by node"),
}


class Term(Settings):
    """One summand of a parameter's predictor."""

    kind: Kind
    features: tuple[str, ...] = ()
    direction: Literal["increasing", "decreasing"] = "increasing"

    @property
    def name(self) -> str:
        """The term's name in decompositions and reports."""
        return _FORMS[self.kind][1].format(*self.features)

    @property
    def is_main(self) -> bool:
        """Whether it is the effect of one feature, the same at every node."""
        return self.kind != "pair" and not self.kind.startswith("node_")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        value = {value: ()} if isinstance(value, str) else value
        if not isinstance(value, dict) or "kind" in value:
            return value
        kind = next((key for key in value if key != "direction"), "")
        if kind not in _FORMS:
            raise ValueError(
                f"{kind!r} is not a kind of term, as in {{smooth: lag_1}}. "
                + suggestion(str(kind), _FORMS)
            )
        rest = dict(value)
        given = rest.pop(kind) or ()
        features = given if isinstance(given, list | tuple) else [given]
        return {"kind": kind, "features": [str(feature) for feature in features], **rest}

    @model_validator(mode="after")
    def _check_features(self) -> Self:
        wanted = _FORMS[self.kind][0]
        if len(self.features) != wanted or len(set(self.features)) != wanted:
            words = ("no feature", "one feature", "two different features")[wanted]
            raise ValueError(f"a {self.kind} term takes {words}")
        if self.kind != "monotone" and self.direction != "increasing":
            raise ValueError("only a monotone term has a direction")
        return self

    @model_serializer
    def _to_short_form(self) -> dict[str, Any]:
        direction = {"direction": self.direction} if self.kind == "monotone" else {}
        features = self.features[0] if len(self.features) == 1 else list(self.features)
        return {self.kind: features, **direction}


def smooth(feature: str) -> Term:
    """A penalised cubic spline, flat beyond the training range."""
    return Term(kind="smooth", features=(feature,))


def linear(feature: str) -> Term:
    """A straight line, flat beyond the training range."""
    return Term(kind="linear", features=(feature,))


def cyclic(feature: str) -> Term:
    """A spline whose ends meet, for `time_of_day` or `season`."""
    return Term(kind="cyclic", features=(feature,))


def categorical(feature: str) -> Term:
    """A value for each level."""
    return Term(kind="categorical", features=(feature,))


def monotone(feature: str, direction: Literal["increasing", "decreasing"] = "increasing") -> Term:
    """A spline that never turns back."""
    return Term(kind="monotone", features=(feature,), direction=direction)


def pair(first: str, second: str) -> Term:
    """What two features do together, beyond their main effects."""
    return Term(kind="pair", features=(first, second))


def node_intercept() -> Term:
    """A level for each node, shrunk towards the common one."""
    return Term(kind="node_intercept")


def node_slope(feature: str) -> Term:
    """A slope for each node, shrunk towards the common shape."""
    return Term(kind="node_slope", features=(feature,))


def node_profile(feature: str) -> Term:
    """A curve for each node, such as its own day or year, shrunk towards the common one."""
    return Term(kind="node_profile", features=(feature,))
