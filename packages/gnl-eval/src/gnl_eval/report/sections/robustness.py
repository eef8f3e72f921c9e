"""How a fitted model fares when its graph is damaged."""

from gnl_eval.explain.damage import LEVEL_READING, ROBUSTNESS, changes, damage_table, gate_columns
from gnl_eval.report.figures.damage import damage_curves, without_refitting
from gnl_eval.report.page import Page
from gnl_eval.runs.record import RunRecord

GATES_AT_PREDICTION = (
    "Here a gate is the spread of the graph term on test cells. Wrong neighbours move a fitted "
    "model just as real ones do, so it need not fall."
)


def add(page: Page, record: RunRecord) -> None:
    """Scores and gates against the level of damage, if the settings asked for them."""
    if not record.config.get("robustness"):
        return
    page.section("On a damaged graph")
    if (table := record.tables.get(ROBUSTNESS)) is None:
        page.text(f"{record.fit['model']} has no edges to damage once it is fitted.")
        return
    rows, edges = changes(table), record.explanation.edges if record.explanation else None
    page.answer(without_refitting(rows))
    page.text(
        f"The fitted model forecast the same {table['n'][0]:,} test cells on each graph.",
        "This shows how much it relies on its edges, not whether a model fitted to other edges,",
        "or to none, would do as well.",
        "Its learned long-range neighbours were left as they were."
        if edges is not None and "learned" in edges["kind"]
        else "",
    )
    page.figure(
        "robustness",
        damage_curves(rows),
        "Damage at prediction",
        LEVEL_READING,
        GATES_AT_PREDICTION if gate_columns(rows) else "",
    )
    page.table(damage_table(rows))
