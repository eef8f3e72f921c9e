"""Audit a panel ten series at a time, remembering each whole answer."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pooch

from gnl_adapters.audit.answers import Answer, parse_answer, proposed_rules, question, years_of
from gnl_adapters.audit.gemini import Gemini, PassingError
from gnl_adapters.errors import AdapterError
from gnl_data.errors import DataError
from gnl_data.panel import Panel
from gnl_data.screening.rules import SCHEMA_VERSION, Rules
from gnl_eval.files import write_json

DEFAULT_MODEL = "gemini-3.8-flash"
SERIES_A_CALL = 10
WAITS = (2.0, 8.0)
"""Seconds before the second attempt at a call, and before the last."""


@dataclass(frozen=True)
class Audit:
    """The answers, how many of them came from the cache, and the rules that they propose."""

    model: str
    answers: list[Answer]
    cached: int
    proposed: Rules

    def to_json(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "model": self.model,
            "calls": len(self.answers) - self.cached,
            "cached": self.cached,
            "proposed": self.proposed.to_json(),
            "answers": [answer.model_dump() for answer in self.answers],
        }


def default_cache() -> Path:
    """gnl/audit in the user's cache folder."""
    return Path(pooch.os_cache("gnl")) / "audit"


def audit_panel(
    panel: Panel,
    model: str = DEFAULT_MODEL,
    *,
    cache: Path | None = None,
    base_url: str | None = None,
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> Audit:
    """Send the series' names and yearly summaries to Gemini. Without `cache`, none is touched."""
    if panel.timeline.kind == "integer":
        raise DataError(
            "The audit judges years, but these times are plain numbers. Write them as dates."
        )
    starts = range(0, len(panel.nodes), SERIES_A_CALL)
    answers: list[Answer] = []
    cached, gemini = 0, None
    for start in starts:
        progress("Audit", len(answers), len(starts))
        batch = panel.select(panel.nodes[start : start + SERIES_A_CALL])
        path = cache / f"{cache_key(batch, model)}.json" if cache else None
        if path and (answer := _remembered(path, batch)):
            cached += 1
        else:
            gemini = gemini or Gemini(model, base_url)  # A fully cached audit needs no key.
            try:
                answer = _ask(gemini, batch)
            except AdapterError as error:
                kept = " The answers before it are cached." if cache and answers else ""
                raise AdapterError(
                    f"The audit stopped at call {len(answers) + 1} of {len(starts)}. {error}{kept} "
                    "Run the command again, or leave --audit out."
                ) from None
            if path:
                write_json(path, answer.model_dump())
        answers.append(answer)
    progress("Audit", len(starts), len(starts))
    verdicts = (verdict for answer in answers for verdict in answer.series)
    return Audit(model, answers, cached, proposed_rules(verdicts, years_of(panel)[0], model))


def cache_key(panel: Panel, model: str) -> str:
    """A hash of the values at their times, the names, the model and the rule-schema version."""
    facts = [SCHEMA_VERSION, model, panel.nodes, panel.timeline.to_json()]
    values = np.where(np.isnan(panel.values), np.nan, panel.values)  # NaN has many bit patterns.
    return hashlib.sha256(json.dumps(facts).encode() + values.astype("<f8").tobytes()).hexdigest()


def _remembered(path: Path, panel: Panel) -> Answer | None:
    """A cached answer, checked like a new one. A damaged entry counts as none."""
    try:
        return parse_answer(path.read_text(encoding="utf-8"), panel)
    except (FileNotFoundError, UnicodeError, PassingError):
        return None


def _ask(gemini: Gemini, panel: Panel) -> Answer:
    for wait in WAITS:
        with suppress(PassingError):
            return _ask_once(gemini, panel)
        time.sleep(wait)
    return _ask_once(gemini, panel)


def _ask_once(gemini: Gemini, panel: Panel) -> Answer:
    text, sources = gemini.ask(question(panel))
    answer = parse_answer(text, panel)
    answer.sources = sources
    # The reasons are the only words of the server's own that a valid answer holds.
    for found in (found for verdict in answer.series for found in verdict.findings):
        found.reason = gemini.hide(found.reason)
    return answer
