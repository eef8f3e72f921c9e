"""Contrasts in both proper scores, as a table, a figure and a word."""

from collections.abc import Mapping

from gnl_eval.explain.text import ABSENT, Table, listing
from gnl_eval.gate.evidence import Contrast, Difference, Evidence
from gnl_eval.gate.rules import LABELS, SIGNALS, change_text, interval_text
from gnl_eval.report.figures import contrasts
from gnl_eval.report.page import Page
from gnl_eval.report.studies.words import UNCLEAR, change, reading


def rule(evidence: Evidence) -> str:
    """What it takes for a difference to be called clear."""
    return (
        f"A difference is called better or worse if its 95% {evidence.interval_name} excludes "
        "zero and all seeds but one agree. The interval leaves out the variation between seeds, "
        "and is not widened for the number of comparisons."
    )


def signals(contrast: Contrast) -> list[str]:
    """NLL and CRPS, or what there is in their place."""
    return [name for name in SIGNALS if name in contrast.scores] or ["mae"]


def verdict(contrast: Contrast) -> str:
    """Better or worse if one score clearly says so and the other doesn't contradict it."""
    clear = {reading(contrast, name) for name in signals(contrast)} - {UNCLEAR}
    return "mixed" if len(clear) > 1 else clear.pop() if clear else UNCLEAR


def described(contrast: Contrast) -> str:
    """Such as "better in NLL and not clearly different in CRPS", with the figures in brackets."""
    scores: dict[str, list[str]] = {}
    for name in signals(contrast):
        scores.setdefault(reading(contrast, name), []).append(LABELS[name])
    words = listing([f"{word} in {listing(names)}" for word, names in scores.items()])
    return f"{words} ({'; '.join(change(contrast, name) for name in signals(contrast))})"


def agreeing(difference: Difference) -> str:
    """How many seeds share the sign of the mean, such as "2 of 3"."""
    same = sum(value * difference.mean > 0 for value in difference.by_seed)
    return f"{same} of {len(difference.by_seed)}"


def seed_caution(compared: Mapping[str, Contrast]) -> str:
    """A sentence for contrasts that rest on too few seeds to tell design from luck."""
    if all(len(contrast.seeds) > 2 for contrast in compared.values()):
        return ""
    return "Some of this rests on fewer than three seeds, so a small difference may be luck."


def effect_table(first: str, compared: Mapping[str, Contrast]) -> Table:
    """A row a contrast: each score's change, its interval, and the seeds that agree."""
    rows = []
    for label, contrast in compared.items():
        row = [label]
        for name in SIGNALS:
            if found := contrast.scores.get(name):
                row += [change_text(name, found), interval_text(name, found), agreeing(found)]
            else:
                row += [ABSENT] * 3
        rows.append([*row, verdict(contrast)])
    columns = [text for name in SIGNALS for text in (LABELS[name], "95% interval", "seeds agree")]
    return Table([first, *columns, "reading"], rows).trimmed()


def add_forest(
    page: Page, evidence: Evidence, name: str, title: str, compared: Mapping[str, Contrast]
) -> None:
    """The figure of some contrasts, if there are any."""
    if compared:
        page.figure(
            name,
            contrasts.forest(dict(compared), {}),
            title,
            f"The dot is the mean over seeds, the bar its 95% {evidence.interval_name}, and the",
            "ticks the seeds. Intervals are not widened for the number of comparisons.",
        )
