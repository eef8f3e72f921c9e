"""The findings of the matrix: the worth of each choice in the graph term, and where it helps."""

from statistics import fmean

from gnl_eval.explain.text import ABSENT, Table, listing, number, percent
from gnl_eval.explain.units import parameter_units
from gnl_eval.gate.evidence import Contrast, Evidence
from gnl_eval.gate.rules import LABELS, Thresholds, change, change_text
from gnl_eval.report.page import Page
from gnl_eval.report.studies import effects
from gnl_eval.report.studies.effects import described, signals, verdict
from gnl_eval.report.studies.factors import CELLS, FACTORS, Arms, Pass
from gnl_eval.report.studies.words import TOO_SHORT, UNCLEAR, compare, is_too_short, reading

_CHOICES = {
    "sharing": ("one for each parameter", "a shared representation"),
    "injection": ("a sum of graph-aware shapes", "the additive contribution"),
    "access": ("a self-inclusive one", "a neighbour-focused term"),
}
_MEANINGFUL = {"nll": Thresholds.nll_meaningful, "crps": Thresholds.crps_meaningful}
_MATCHED_WITHIN = 0.05
_SHOWN = ("nll", "crps", "mae")

MainEffects = dict[str, dict[str, Contrast]]
"""By the name of the pass, and then by factor."""


def add_findings(page: Page, evidence: Evidence) -> None:
    """Answer whether one representation is enough and where the graph helps; then the evidence."""
    arms = Arms.of(evidence.bundle.contract)
    found = {each.name: each.main_effects(evidence) for each in arms.passes}
    main = {name: by_factor for name, (by_factor, _) in found.items() if by_factor}
    places, problems = _compare_places(evidence, arms)
    problems += [problem for _, reasons in found.values() for problem in reasons]
    lone = _lone_parameter(evidence)

    page.text("Does the graph help the scale differently from the location?")
    page.answer(*_place_answer(places, lone))
    page.text("Is one shared representation of the graph enough?")
    page.answer(*_sharing_answer(main, lone))
    labelled = {
        f"{FACTORS[factor][1]}, {name.removeprefix('parameter-')}": by_factor[factor]
        for factor in FACTORS
        for name, by_factor in main.items()
    }
    page.text(effects.rule(evidence), effects.seed_caution(labelled | places))
    page.bullets(problems)

    if main:
        page.section("Main effects")
        page.text(
            "A main effect is the change in the test score from one choice to the other, averaged",
            "over the four settings of the other two factors and over seeds. In the same-recipe",
            "pass a design has as many weights as it needs. In the parameter-matched pass all are",
            "widened to the largest, so that capacity is not taken for design.",
        )
        page.bullets(_effect_sentence(factor, main) for factor in FACTORS)
        title = "The main effects, each against the tracer bullet's choice"
        page.table(effects.effect_table("choice, pass", labelled))
        effects.add_forest(page, evidence, "main_effects", title, labelled)
    if places:
        page.section("Location and scale")
        page.text(
            "The tracer bullet with its graph term on one parameter, on both, or on none",
            f"({arms.reference}). This goes by ablation: gates on different links don't compare.",
        )
        page.table(effects.effect_table("", places))
        title = "What the graph term is worth by place"
        effects.add_forest(page, evidence, "places", title, places)
    _add_cells(page, evidence, arms)


def _compare_places(evidence: Evidence, arms: Arms) -> tuple[dict[str, Contrast], list[str]]:
    named = {**arms.only, "both": arms.passes[0].arms.get(CELLS[0]), "none": arms.reference}
    wanted = [
        ("location", "none"),
        ("scale", "none"),
        ("both", "none"),
        ("scale", "location"),
        ("both", "location"),
        ("both", "scale"),
    ]
    pairs = {
        f"{a} against {b}": (ours, theirs)
        for a, b in wanted
        if (ours := named.get(a)) and (theirs := named.get(b))
    }
    return compare(evidence, pairs)


def _lone_parameter(evidence: Evidence) -> str | None:
    """The name of the runs' family, if it has a single parameter."""
    runs = (run for by_seed in evidence.runs.values() for run in by_seed.values())
    families = {run.document("fit")["family"] for run in runs} - {None}
    lone = all(len(parameter_units(family)) == 1 for family in families)
    return families.pop() if families and lone else None


def _place_answer(places: dict[str, Contrast], lone: str | None) -> list[str]:
    alone = {role: places.get(f"{role} against none") for role in ("location", "scale")}
    gains = [f"On the {role} alone it is {described(c)}." for role, c in alone.items() if c]
    if lone:
        return [f"This can't be asked of the {lone} family, which has no scale.", *gains[:1]]
    if len(gains) < 2 or (between := places.get("scale against location")) is None:
        return ["There is no answer: that needs runs with the graph on each alone, and on none."]
    if is_too_short(between):
        return [TOO_SHORT]
    helped = [
        role for role, contrast in alone.items() if contrast and verdict(contrast) == "better"
    ]
    ahead = {"better": "scale", "worse": "location"}
    more = {
        LABELS[name]: ahead[word]
        for name in signals(between)
        if (word := reading(between, name)) != UNCLEAR
    }
    if not helped:
        lead = "No: on neither does it clearly help by itself."
    elif not more:
        lead = "Not clearly: its gains through the two can't be told apart."
    elif len(set(more.values())) > 1:
        parts = [f"{score} gains more through the {role}" for score, role in more.items()]
        lead = f"Yes: {listing(parts)}."
    else:
        lead = f"Yes: it helps more through the {next(iter(more.values()))}, in {listing([*more])}."
    if both := places.get("both against none"):
        gains.append(f"On both it is {described(both)}.")
    return [lead, *gains]


def _sharing_answer(main: MainEffects, lone: str | None) -> list[str]:
    if lone:
        return [f"This can't be asked of the {lone} family, which has a single parameter."]
    if not main:
        return ["There is no answer: that needs a seed that finished all eight cells."]
    sharing = {name: by_factor["sharing"] for name, by_factor in main.items()}
    if is_too_short(*sharing.values()):
        return [TOO_SHORT]
    gains = [name for name, effect in sharing.items() if _is_meaningful_gain(effect)]
    verdicts = {verdict(effect) for effect in sharing.values()}
    matched = sharing.get("parameter-matched")
    bar = f"{-_MEANINGFUL['nll']:g} in NLL or {percent(-_MEANINGFUL['crps'], 0)} in CRPS"
    if "parameter-matched" in gains:
        lead = "No: separate ones are meaningfully better, even with the same number of weights."
    elif gains and matched and _may_be_meaningful(matched):
        lead = "It can't be told: separate ones are meaningfully better, but perhaps only by size."
    elif gains and matched:
        lead = f"Yes, if it is as large: separate ones then gain less than a meaningful {bar}."
    elif gains:
        lead = "No, though without a parameter-matched pass the gain may be that of size."
    elif any(_may_be_meaningful(effect) for effect in sharing.values()):
        lead = f"It can't be told: separate ones have no clear gain of {bar}, nor is it ruled out."
    elif verdicts & {"better", "mixed"}:
        lead = f"Yes, in practice: separate ones gain less than a meaningful {bar}."
    else:
        lead = "Yes: separate ones are not clearly better."
    return [
        lead,
        *(f"In the {name} pass they are {described(effect)}." for name, effect in sharing.items()),
    ]


def _is_meaningful_gain(effect: Contrast) -> bool:
    """Whether it is better, and in a score that says so by as much as the gate asks."""
    return verdict(effect) == "better" and any(
        reading(effect, name) == "better" and change(name, found, found.mean) <= bar
        for name, bar in _MEANINGFUL.items()
        if (found := effect.scores.get(name))
    )


def _may_be_meaningful(effect: Contrast) -> bool:
    return any(
        found.interval and change(name, found, found.interval[0]) <= bar
        for name, bar in _MEANINGFUL.items()
        if (found := effect.scores.get(name))
    )


def _effect_sentence(factor: str, main: MainEffects) -> str:
    choice, other = _CHOICES[factor]
    words = {name: verdict(by_factor[factor]) for name, by_factor in main.items()}
    if len(words) > 1 and len(set(words.values())) == 1:
        return f"In both passes, against {other}, {choice} is {words.popitem()[1]}."
    parts = [f"{word} in the {name} pass" for name, word in words.items()]
    return f"Against {other}, {choice} is {listing(parts)}."


def _add_cells(page: Page, evidence: Evidence, arms: Arms) -> None:
    passes = [each for each in arms.passes if any(evidence.runs[a] for a in each.arms.values())]
    if passes:
        page.section("The cells")
        page.text(
            f"Each cell's change in the test scores against {arms.reference}. To choose a cell,",
            "use its validation CRPS.",
        )
    for each in passes:
        page.subsection(f"The {each.name} pass")
        sizes = _add_pass(page, evidence, each, arms.reference)
        if each is not arms.passes[0] and len(sizes) > 1:
            excess = max(sizes) / min(sizes) - 1
            page.text(
                f"The largest has {percent(excess)} more trainable weights than the smallest,",
                f"{'within' if excess <= _MATCHED_WITHIN else 'which is beyond'} the",
                f"{percent(_MATCHED_WITHIN, 0)} that matching aims for.",
            )


def _add_pass(page: Page, evidence: Evidence, one: Pass, reference: str) -> list[int]:
    """A row a finished cell. Returns their numbers of weights."""
    arms = {cell: one.arms[cell] for cell in CELLS if evidence.runs.get(one.arms.get(cell, ""))}
    compared, _ = compare(evidence, {arm: (arm, reference) for arm in arms.values()})
    rows, sizes = [], []
    for cell, arm in arms.items():
        runs = evidence.runs[arm].values()
        scores = compared[arm].scores if arm in compared else {}
        sizes.append(round(fmean(run.document("fit")["parameters"] for run in runs)))
        changes = [change_text(n, scores[n]) if n in scores else ABSENT for n in _SHOWN]
        validation = fmean(run.document("metrics")["validation"]["crps"] for run in runs)
        rows.append([*cell, f"{sizes[-1]:,}", *changes, number(validation)])
    header = [*FACTORS, "weights", *(LABELS[name] for name in _SHOWN), "validation CRPS"]
    page.table(Table(header, rows).trimmed())
    return sizes
