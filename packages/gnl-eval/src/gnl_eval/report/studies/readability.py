"""How much of an additive model can be read as shapes, and how nearly additive a black box is."""

from statistics import fmean

import polars as pl

from gnl_eval.explain import tables
from gnl_eval.explain.agreement import shape_agreement
from gnl_eval.explain.decomposition import ONE_FEATURE_KINDS
from gnl_eval.explain.explanation import Explanation
from gnl_eval.explain.text import Table, listing, number, percent
from gnl_eval.explain.units import parameter_units
from gnl_eval.gate.evidence import Evidence
from gnl_eval.report.page import Page


class Readability:
    """The measures of one arm, each a mean over its seeds at the first horizon."""

    def __init__(self, evidence: Evidence, arm: str, reference: str | None) -> None:
        self.arm, self.reference = arm, reference
        self._ours, self._theirs = (_explanations(evidence, each) for each in (arm, reference))
        names = [list(parameter_units(fit.family)) for fit in self._ours]
        # With `--family auto`, seeds may differ in their family.
        self.parameters = [n for n in next(iter(names), []) if all(n in each for each in names)]
        self.surrogates = {
            name: pl.concat(by_seed.values())
            .group_by("parameter", maintain_order=True)
            .agg(pl.col("own", "with_neighbours").mean())
            for name, by_seed in evidence.extras("surrogate").items()
        }

    def share(self, parameter: str, column: str = "eta_share") -> float | None:
        """The one-feature shapes' sum of a column of the importance table, if the runs have it."""
        rankings = [fit.ranking(parameter, fit.horizons[0]) for fit in self._ours]
        if any(column not in terms.columns or terms.is_empty() for terms in rankings):
            return None
        readable = pl.col("kind").is_in(ONE_FEATURE_KINDS)
        return fmean(terms.filter(readable)[column].sum() for terms in rankings)

    def sentences(self) -> list[str]:
        """The measures of the location and the scale, in words."""
        names = self.parameters[:2]
        shares = {name: self.share(name) for name in names}
        between, against = (
            {name: shape_agreement(self._ours, other, name) for name in names}
            for other in (self._ours, self._theirs)
        )
        sentences = [
            _sentence(f"Of the variance of {self.arm}'s eta, one-feature shapes hold", shares),
            _sentence("Their correlation between seeds is", between, as_share=False),
            _sentence(f"Their correlation with {self.reference}'s is", against, as_share=False),
        ]
        for arm, table in self.surrogates.items():
            fit = dict(table.head(2).select("parameter", "with_neighbours").iter_rows())
            sentences.append(
                _sentence(f"Of the variance of {arm}'s eta, an additive surrogate explains", fit)
            )
        return [sentence for sentence in sentences if sentence]

    def add_tables(self, page: Page) -> None:
        """The additive arm's table, and each black box's."""
        if self.parameters:
            self._add_shapes(page)
        for arm, table in self.surrogates.items():
            page.text(
                f"How nearly additive is {arm}? A sum of one-feature shapes is fitted to its eta,",
                "less the offset, on training cells; under the full recipe it has node intercepts",
                "too. The table gives the share of that eta's variance that the sum explains on",
                "test cells: with shapes of the node's own features, and with shapes of the",
                "neighbours' weighted means as well. The rest is what no such shape can show.",
            )
            rows = [(name, percent(own), percent(both)) for name, own, both in table.iter_rows()]
            page.table(Table(("parameter", "own features", "with neighbours' means"), rows))

    def _add_shapes(self, page: Page) -> None:
        page.text(
            f"For each parameter of {self.arm}: the share of eta's variance, less the offset's,",
            "that lies in shapes of one feature; their share of the terms' summed variances, which",
            "ignores that terms overlap; the correlation of those shapes between seeds and with",
            f"those of {self.reference or 'the reference'}; and the gate.",
            tables.GATE_READING,
        )
        rows = [
            (
                name,
                percent(self.share(name)),
                percent(self.share(name, "share")),
                number(shape_agreement(self._ours, self._ours, name), 3),
                number(shape_agreement(self._ours, self._theirs, name), 3),
                _gate_range(self._ours, name),
            )
            for name in self.parameters
        ]
        header = (
            "parameter",
            "of eta in one-feature shapes",
            "of summed variances",
            "agreement between seeds",
            "with the reference",
            "gate (range over seeds)",
        )
        page.table(Table(header, rows).trimmed())


def _explanations(evidence: Evidence, arm: str | None) -> list[Explanation]:
    runs = evidence.runs[arm].values() if arm else ()
    return [explanation for run in runs if (explanation := run.explanation())]


def _sentence(opening: str, values: dict[str, float | None], as_share: bool = True) -> str:
    known = [
        f"{percent(value, 0) if as_share else format(value, '.2f')} for {name}"
        for name, value in values.items()
        if value is not None
    ]
    return f"{opening} {listing(known)}." if known else ""


def _gate_range(fits: list[Explanation], parameter: str) -> str:
    gates = [row[min(row)] for fit in fits if (row := fit.gates.get(parameter))]
    if not gates:
        return ""
    return f"{number(fmean(gates), 3)} ({number(min(gates), 3)} to {number(max(gates), 3)})"
