"""Scores and comparisons as plain text for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

_HEADLINE = {
    "nll": "NLL",
    "crps": "CRPS",
    "wis": "WIS",
    "mae": "MAE",
    "rmse": "RMSE",
    "rae": "RAE",
    "rse": "RSE",
    "correlation": "Correlation",
    "pit_ks": "PIT KS",
}
_INTERVALS = {
    "coverage": "Coverage",
    "pit_coverage": "PIT coverage",
    "width": "Width",
    "interval_score": "Interval score",
}
_BY_GROUP = ("n", "nll", "crps", "wis", "mae", "rmse", "coverage_0.9", "width_0.9", "pit_ks")
_LOSSES = _HEADLINE | {"absolute_error": "MAE", "squared_error": "MSE"}
_VERDICTS = {"lower": "A is better", "higher": "B is better"}


def printable(text: str) -> str:
    """Text whose control characters, which a terminal would obey, are spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def format_scores(scores: Mapping[str, Any]) -> str:
    """The result of `score`."""
    kind = f"{scores['kind']}, {scores['family']}" if scores["family"] else scores["kind"]
    head = f"Scored {scores['n']:,} forecasts ({kind}) in the units of y."
    if scores["missing"]:
        head += f" Left out {scores['missing']:,} with no observation."
    labels = dict(_HEADLINE)
    if scores["crps_estimator"]:
        labels["crps"] = f"CRPS ({scores['crps_estimator']} estimator)"
    rows = [[label, scores[key]] for key, label in labels.items() if scores[key] is not None]
    blocks = [head, _table(rows)]
    if keys := [key for key in _INTERVALS if scores[key]]:
        rows = [
            [_percent(level), *(scores[key].get(level) for key in keys)]
            for level, covered in scores["coverage"].items()
            if covered is not None
        ]
        if rows:
            blocks.append(_table([["Interval", *(_INTERVALS[key] for key in keys)], *rows]))
    return "\n\n".join([*blocks, *scores["notes"]])


def format_groups(rows: Sequence[Mapping[str, Any]], by: Sequence[str]) -> str:
    """The main columns of the rows of `score_by`."""
    shown = [key for key in _BY_GROUP if any(row.get(key) is not None for row in rows)]
    body = [[*(str(row[key]) for key in by), *(row[key] for key in shown)] for row in rows]
    return _table([[*by, *shown], *body])


def format_comparison(result: Mapping[str, Any], a: str, b: str) -> str:
    """The result of `compare`, for forecasts named `a` and `b`."""
    level = _percent(next(iter(result["losses"].values()))["level"])
    rows: list[list[Any]] = [
        ["Loss", "A", "B", "A - B", f"{level} interval", "DM p", "t p", "dz", ""]
    ]
    for name, loss in result["losses"].items():
        interval = loss["interval"] and " to ".join(map(_cell, loss["interval"]))
        verdict = _VERDICTS.get(loss["verdict"], loss["verdict"])
        numbers = [
            None if loss[key] is None else f"{loss[key]:.2g}" for key in ("dm_p", "t_p", "dz")
        ]
        rows.append(
            [_LOSSES[name], loss["a"], loss["b"], loss["mean"], interval, *numbers, verdict]
        )
    notes, compared = list(result["notes"]), f"{result['n']:,} nodes"
    if result["times"] is None:
        rows = [row[:5] + row[6:] for row in rows]  # Nodes have no order, and so no DM test.
    else:
        compared = f"{result['n']:,} cells at {result['times']:,} times"
        notes.insert(
            0,
            "The interval (block bootstrap) and DM (Diebold-Mariano) allow for autocorrelation; "
            "the t-test does not.",
        )
    if result["crps_estimator"]:
        notes.append(f"The CRPS of samples uses the {result['crps_estimator']} estimator.")
    for side, alone in result["unmatched"].items():
        if alone["count"]:
            more = ["..."] if alone["count"] > len(alone["cells"]) else []
            lines = [f"Left out {alone['count']:,} that only {side.upper()} has:", *alone["cells"]]
            notes.append("\n  ".join([*lines, *more]))
    head = f"A: {a}\nB: {b}\nCompared on {compared}."
    return "\n\n".join([head, _table(rows), "\n".join(notes)])


def format_calibration(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """Two results of `score` side by side."""
    rows: list[list[Any]] = [["", "Uncalibrated", "Calibrated"]]
    rows += [[_HEADLINE[key], before[key], after[key]] for key in ("nll", "crps", "wis", "mae")]
    for key in ("coverage", "width", "interval_score"):
        for level, value in after[key].items():
            label = f"{_INTERVALS[key]}, {_percent(level)}"
            if value is not None:
                rows.append([label, (before[key] or {}).get(level), value])
    return _table([row for row in rows if row[1:] != [None, None]])


def _percent(level: str | float) -> str:
    return f"{100 * float(level):g}%"


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else printable(str(value))


def _table(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in cells]
    return "\n".join("  ".join(line).rstrip() for line in lines)
