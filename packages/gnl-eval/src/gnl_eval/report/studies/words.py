"""Contrasts between arms, put into words."""

from gnl_eval.errors import EvalError
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import LABELS, change_text, interval_text

UNCLEAR = "not clearly different"
TOO_SHORT = "There is no answer: the test part has too few times. Move --test-start earlier."


def compare(
    evidence: Evidence, pairs: dict[str, tuple[str, str]]
) -> tuple[dict[str, Contrast], list[str]]:
    """The named (candidate, reference) pairs that can be compared, and why the others can't."""
    compared, problems = {}, []
    for name, (candidate, reference) in pairs.items():
        try:
            contrast = evidence.contrast(candidate, reference)
        except EvalError as error:
            problems.append(f"{candidate} is not compared with {reference}. {error}")
            continue
        if "mae" in contrast.scores:
            compared[name] = contrast
        else:
            problems.append(f"{candidate} and {reference} share no finished seed with a score.")
    return compared, problems


def main_score(contrast: Contrast) -> str:
    """CRPS compares any two distributions; against a point forecast there is only MAE."""
    return "crps" if "crps" in contrast.scores else "mae"


def reading(contrast: Contrast, name: str | None = None) -> str:
    """Better or worse only if the interval over time and all seeds but one say so."""
    difference = contrast.scores[name or main_score(contrast)]
    for sign, word in ((-1, "better"), (1, "worse")):
        if not difference.doubts(sign):
            return word
    return UNCLEAR


def change(contrast: Contrast, name: str | None = None) -> str:
    """The difference in a score, by default the main one, with its interval."""
    name = name or main_score(contrast)
    difference = contrast.scores[name]
    interval = f", 95% interval {interval_text(name, difference)}" if difference.interval else ""
    return f"{LABELS[name]} {change_text(name, difference)}{interval}"


def outcome(contrast: Contrast, name: str | None = None) -> str:
    """The reading, with the change in brackets."""
    return f"{reading(contrast, name)} ({change(contrast, name)})"


def than(word: str) -> str:
    """A reading with the preposition that it takes."""
    return f"{word} {'from' if word == UNCLEAR else 'than'}"


def is_too_short(*contrasts: Contrast) -> bool:
    """Whether the test part has too few times for an interval, so that nothing can be clear."""
    return any(contrast.scores["mae"].interval is None for contrast in contrasts)
