"""What the terms of a parameter are measured in."""

from dataclasses import dataclass

from gnl_eval.families import get_family

_LINK_NOTES = {
    "softplus": "The unit is a constant of the fit, which carries the data's own scale.",
    "bounded": "A bounded link is a logistic curve between limits that keep the variance finite.",
}


@dataclass(frozen=True)
class Units:
    """How to read one parameter's terms.

    Attributes:
        parameter: Its name.
        role: What it does, such as "scale".
        link: The name of its link.
        ratio: What exp(term) is called under a log link; None under any other.
    """

    parameter: str
    role: str
    link: str
    ratio: str | None

    @property
    def title(self) -> str:
        """Such as "sigma: scale, softplus link"."""
        return f"{self.parameter}: {self.role}, {self.link} link"

    @property
    def link_note(self) -> str:
        """A sentence on what `inverse` names, where that is not plain."""
        return _LINK_NOTES.get(self.link, "")

    def inverse(self, eta: str) -> str:
        """How the parameter follows from its predictor, such as "exp(eta)"."""
        if self.link == "identity":
            return eta
        names = {"log": "exp", "logit": "logistic", "softplus": "unit * softplus"}
        return f"{names.get(self.link, self.link)}({eta})"

    @property
    def axis(self) -> str:
        """The label of an axis of effects."""
        return self.ratio or f"effect on {self.parameter}"

    @property
    def reading(self) -> str:
        """A sentence on how to read an effect."""
        if self.ratio:
            return (
                f"Effects read as {self.ratio}s: 1.2 multiplies {self.parameter} by 1.2 against "
                "the term's average, with the other terms held fixed."
            )
        if self.link == "identity":
            return f"Effects add to {self.parameter} in its own units."
        return (
            f"Effects add up before the {self.link} link: a higher value means a larger "
            f"{self.parameter}, but not in proportion."
        )


def parameter_units(family_name: str) -> dict[str, Units]:
    """Each parameter of a family, in order."""
    family = get_family(family_name)
    units = {}
    for parameter in family.parameters:
        is_rate = family.support == "count" and parameter is family.parameters[0]
        ratio = ("rate ratio" if is_rate else "ratio") if parameter.link.name == "log" else None
        units[parameter.name] = Units(parameter.name, parameter.role, parameter.link.name, ratio)
    return units
