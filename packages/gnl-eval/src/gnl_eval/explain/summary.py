"""A fit as text, in the manner of a GAMLSS summary."""

import textwrap

from gnl_eval.explain import mixture, ratios, tables
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.importance import HIGH_CONCURVITY
from gnl_eval.explain.text import Table, at_horizon, number, printable
from gnl_eval.explain.units import Units, parameter_units
from gnl_eval.runs.record import RunRecord

_WIDTH = 96


def summarise(record: RunRecord) -> str:
    """Each parameter's terms, linear effects, gates, convergence and validation scores."""
    fit, metrics = record.fit, record.metrics
    blocks = [_titled("Fit", tables.fit_facts(fit)), _titled("Data", tables.split_table(fit))]
    if record.explanation is None:
        blocks.append(_wrapped(f"{fit['model']} is not an additive model, so it has no terms."))
    else:
        blocks += _explanation(record.explanation)
        table = ratios.rate_ratios(record.explanation, record.tables.get(ratios.LOG_RATES))
        if table.rows:
            blocks.append(
                f"{_titled('Rate ratios', table)}\n{_wrapped(ratios.RATIO_READING, '  ')}"
            )
    blocks.append(_sentences("Uncertainty", mixture.variance_reading(record.forecast)))
    draws = record.tables.get(mixture.GATE_DRAWS)
    blocks.append(_titled("Gates in each draw", mixture.gate_intervals(draws)))
    scores = tables.score_table("part", [("validation", metrics["validation"]), ("test", metrics)])
    blocks.append(_sentences("Convergence", tables.convergence(fit)))
    blocks.append(_titled(f"Scores, in {metrics['units']}", scores))
    if metrics["validation"].get("nll") is not None:
        deviance = 2 * metrics["validation"]["nll"] * metrics["validation"]["n"]
        blocks[-1] += f"\n  Validation global deviance: {deviance:,.1f}"
    blocks.append(_sentences("Notes", fit.get("notes") or []))
    return "\n\n".join(filter(None, blocks))


def _explanation(explanation: Explanation) -> list[str]:
    blocks = []
    for units in parameter_units(explanation.family).values():
        blocks += _parameter(explanation, units)
    blocks.append(
        _wrapped(
            f"Terms{at_horizon(explanation.horizons[0])} are in link units. sd is a term's "
            "standard deviation on the training data, and share its part of the terms' summed "
            f"variances. From a concurvity of {HIGH_CONCURVITY} on, marked !, other terms could "
            "stand in for it, so read them together."
        )
    )
    blocks.append(_titled("Features", tables.feature_table(explanation)))
    if explanation.gates:
        gates = _titled("Graph gates", tables.gate_table(explanation.gates))
        blocks.append(f"{gates}\n{_wrapped(tables.GATE_READING, '  ')}")
    return blocks


def _parameter(explanation: Explanation, units: Units) -> list[str]:
    key = {"parameter": units.parameter, "horizon": explanation.horizons[0]}
    fixed = [
        f"{'mean ' if term == 'offset' else ''}{term} {number(mean)}"
        for term, mean in explanation.fixed.filter(**key).select("term", "mean").iter_rows()
    ]
    lines = [tables.formula(explanation, units), units.link_note, "; ".join(fixed)]
    terms = tables.term_table(explanation.ranking(units.parameter, explanation.horizons[0]))
    blocks = [_sentences(units.title, [line for line in lines if line])]
    blocks += [t.text() for t in (terms, tables.linear_effects(explanation, units)) if t.rows]
    return blocks + [_wrapped(line, "  ") for line in tables.level_effects(explanation, units)]


def _titled(title: str, table: Table) -> str:
    return f"{title}\n{table.text()}" if table.rows else ""


def _sentences(title: str, sentences: list[str]) -> str:
    return "\n".join([title, *(_wrapped(s, "  ") for s in sentences)]) if sentences else ""


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
