"""The matrix's arms by what their settings say, and the main effects of its three factors."""

from dataclasses import dataclass
from itertools import product
from typing import Any

from gnl_eval.errors import EvalError
from gnl_eval.gate.evidence import Contrast, Evidence

# Each factor's two levels. The first is the tracer bullet's.
FACTORS = {
    "sharing": ("shared", "separate"),
    "injection": ("additive", "shapes"),
    "access": ("neighbours", "self"),
}
Cell = tuple[str, ...]
CELLS: list[Cell] = list(product(*FACTORS.values()))
# Matching widens the other cells to this one, which therefore serves in both passes.
LARGEST: Cell = ("separate", "additive", "self")
_ROLES = ("location", "scale")


@dataclass(frozen=True)
class Pass:
    """One arm for each cell, as far as the study has them."""

    name: str
    arms: dict[Cell, str]

    def main_effects(self, evidence: Evidence) -> tuple[dict[str, Contrast], list[str]]:
        """By factor, its second level minus its first, averaged over the other two factors.

        Also says which are missing, and why. A part of the four pairs would be another quantity,
        so only seeds that finished all eight cells count.
        """
        if missing := [c for c in CELLS if not evidence.runs.get(self.arms.get(c, ""))]:
            names = "; ".join(", ".join(cell) for cell in missing)
            return {}, [
                f"The {self.name} pass has no main effects, as no run finished for {names}."
            ]
        effects = {}
        for k, (factor, levels) in enumerate(FACTORS.items()):
            first, second = ([self.arms[c] for c in CELLS if c[k] == level] for level in levels)
            try:
                effects[factor] = evidence.mean_contrast(list(zip(second, first, strict=True)))
            except EvalError as error:
                return {}, [f"The {self.name} pass has no main effects. {error}"]
        if not all(effect.seeds for effect in effects.values()):
            return {}, [f"The {self.name} pass has no main effects: no seed finished every cell."]
        return effects, []


@dataclass(frozen=True)
class Arms:
    """`only` has the arms whose graph term is on the "location" or the "scale" alone."""

    passes: list[Pass]
    only: dict[str, str]
    reference: str

    @classmethod
    def of(cls, contract: dict[str, Any]) -> "Arms":
        """Sort a contract's arms. Where two have the same place, the first keeps it."""
        same: dict[Cell, str] = {}
        matched: dict[Cell, str] = {}
        only: dict[str, str] = {}
        for arm, settings in contract["arms"].items():
            if settings["model"]["name"] != "graph_namlss":
                continue
            stream = settings["model"]["stream"]
            cell, chosen = tuple(stream[factor] for factor in FACTORS), stream["parameters"] or []
            if len(chosen) == 1 and chosen[0] in _ROLES:
                only.setdefault(chosen[0], arm)
            elif cell in CELLS:
                (matched if stream["matched"] else same).setdefault(cell, arm)
        passes = [Pass("same-recipe", same)]
        if matched:
            shared = {LARGEST: same[LARGEST]} if LARGEST in same else {}
            passes.append(Pass("parameter-matched", shared | matched))
        return cls(passes, only, contract.get("reference") or next(iter(contract["arms"])))
