"""The shapes of several arms, laid over one another."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from gnl_eval.explain.agreement import shape_agreement
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import ABSENT, Table
from gnl_eval.explain.units import Units, parameter_units
from gnl_eval.gate.evidence import Evidence
from gnl_eval.report.canvas import PALETTE, grid, short
from gnl_eval.report.figures.terms import draw_term, finish_effect_axis, is_curve
from gnl_eval.report.page import Page
from gnl_eval.report.plots import ranked_shapes
from gnl_eval.report.sections.explanations import DENSITY_READING

_MOST_PANELS = 6


def add_overlay(page: Page, evidence: Evidence, reference: str, others: list[str]) -> None:
    """The largest shapes of the reference's first seed, with those of the same family on top."""
    first = {arm: evidence.first_run(arm) for arm in (reference, *others)}
    ours = first.pop(reference).explanation()
    if ours is None:
        return
    fits = {arm: run.explanation() for arm, run in first.items()}
    theirs = {arm: fit for arm, fit in fits.items() if fit and fit.family == ours.family}
    if not theirs:
        return
    units = parameter_units(ours.family)
    page.section("Shapes")
    page.text(
        "These models have the same features, offset and links, so their shapes compare directly.",
        f"The table gives the correlation of each arm's shapes with those of {reference}, weighted",
        "by the data. Where terms overlap, two fits can split one sum differently, and so agree",
        "less in their shapes than in their forecasts.",
    )
    rows = []
    for arm, fit in theirs.items():
        values = (shape_agreement([ours], [fit], name) for name in units)
        rows.append((arm, *(ABSENT if value is None else f"{value:.2f}" for value in values)))
    page.table(Table(("arm", *units), rows))
    for name, unit in units.items():
        terms = [term for term in ranked_shapes(ours, name) if is_curve(term)][:_MOST_PANELS]
        if terms:
            page.figure(
                f"overlay_{name}",
                _panels(
                    reference, [t.filter(horizon=ours.horizons[0]) for t in terms], theirs, unit
                ),
                f"The largest shapes of {name}, at horizon {ours.horizons[0]}",
                unit.reading,
                "A chain's band is its pointwise 95% credible interval."
                if any(fit.shapes["lower"].is_not_null().any() for fit in theirs.values())
                else "",
                DENSITY_READING,
            )


def _panels(
    reference: str, terms: list[pl.DataFrame], others: dict[str, Explanation], units: Units
) -> Figure:
    figure, axes = grid(len(terms), height=2.5, margins=(0.8, 0.6, 0.14, 0.42))
    for ax, term in zip(axes, terms, strict=True):
        draw_term(ax, term, units)
        ax.lines[0].set_label(short(reference, 24))
        key = {column: term[column][0] for column in ("parameter", "term", "horizon")}
        for (arm, fit), colour in zip(others.items(), PALETTE[1:], strict=False):
            line = fit.shapes.filter(**key).sort("x")
            if line.is_empty():
                continue
            # Each fit centres its shapes on its own sample. Here all are centred on one.
            level = np.interp(term["x"], line["x"], line["value"]) - term["value"].to_numpy()
            shift = np.average(level, weights=term["share"])
            ax.plot(line["x"], line["value"] - shift, color=colour, lw=1.1, label=short(arm, 24))
            if not line["lower"].has_nulls():
                band = line["lower"] - shift, line["upper"] - shift
                ax.fill_between(line["x"], *band, color=colour, alpha=0.15, lw=0)
        finish_effect_axis(ax, units)
        ax.set_title(short(f"{units.parameter}: {key['term']}", 36))
    axes[0].legend(loc="best", handlelength=1.4)
    return figure
