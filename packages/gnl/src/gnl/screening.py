"""Screen a series file: a screened copy, and an account of every change."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from gnl.loading import read_dataset
from gnl.settings import Source, resolve_run
from gnl_data.config.run import RunConfig
from gnl_data.dataset import Dataset
from gnl_data.errors import DataError
from gnl_data.readers.inputs import ROLES
from gnl_data.screening.apply import apply_rules
from gnl_data.screening.changes import altered_ranges, removed_edges
from gnl_data.screening.copy import check_copyable, write_copy
from gnl_data.screening.duplicates import near_duplicates
from gnl_data.screening.rules import Forbid, Rules
from gnl_eval.files import write_json
from gnl_eval.runs.manifest import describe, owned_files
from gnl_eval.runs.publish import check_target, publishing
from gnl_models.base import Progress, silent

if TYPE_CHECKING:
    from gnl_adapters.audit.run import Audit

SCREENING = "screening"
CONFIG, REPORT, PAIRS, PROPOSED = (
    "config.yaml",
    "screening.json",
    "pairs.yaml",
    "proposed_rules.yaml",
)


@dataclass(frozen=True)
class Screening:
    """A screening's folder, and the content of its `screening.json`."""

    folder: Path
    report: dict[str, Any]

    @property
    def config(self) -> Path:
        """The config with which `fit` reads the screened copy."""
        return self.folder / CONFIG


def screen(
    series: str | Path | None = None,
    *,
    output: str | Path,
    config: Source = None,
    audit: bool = False,
    audit_model: str | None = None,
    cache: bool | str | Path = True,
    force: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Screening:
    """Apply `rules`, flag near-duplicates, and write a screened copy with its report.

    `options` are `rules` and the data options of `fit`, with files rather than frames. Only
    `audit=True` sends anything anywhere. `cache` is the audit's: a folder, or False for none.
    """
    if not audit and (audit_model or cache is not True):
        raise DataError("--audit-model, --cache-dir and --no-cache go with --audit. Add it.")
    settings, folder = resolve_run(config, options | {"series": series}), Path(output)
    check_target(folder, SCREENING, (CONFIG, REPORT), force)
    raw = read_dataset(settings)
    check_copyable(raw)
    _protect_inputs(folder, [config, settings.rules, *(getattr(raw.config, r) for r in ROLES)])
    screened = apply_rules(raw, settings.rules) if settings.rules else raw
    rules = Rules.model_validate(screened.rules or {})
    audited = _audit(screened, audit_model, cache, progress) if audit else None
    ranges = altered_ranges(raw.panel, rules)
    report: dict[str, Any] = {
        "series": raw.config.series,
        "rules": settings.rules,
        "digests": screened.digests,
        "series_read": len(raw.panel.nodes),
        "excluded": list(rules.excluded),
        "altered_cells": sum(each["cells"] for each in ranges),
        "altered": ranges,
        "forbidden": sorted(map(sorted, screened.forbidden)),
        "removed_edges": list(map(list, removed_edges(raw, screened))),
        "near_duplicates": list(map(asdict, near_duplicates(screened.panel))),
        "audit": audited.to_json() if audited else None,
        "notes": list(screened.notes),
    }
    with publishing(folder, SCREENING, force) as staging:
        _write_config(staging, settings, write_copy(raw, rules, staging), report["forbidden"])
        if audited:
            (staging / PROPOSED).write_text(_proposal(rules, audited), encoding="utf-8")
        write_json(staging / REPORT, report)
        describe(staging, SCREENING)
    return Screening(folder, report)


def _protect_inputs(folder: Path, inputs: list[Any]) -> None:
    """`force` replaces an earlier screening, whose copy or rules may be what is being read."""
    owned = {(folder / name).resolve() for name in owned_files(folder)}
    for path in inputs:
        if isinstance(path, str | Path) and Path(path).expanduser().resolve() in owned:
            raise DataError(f"{path} is an input, and would be replaced. Choose another --output.")


def _audit(
    dataset: Dataset, model: str | None, cache: bool | str | Path, progress: Progress
) -> "Audit":
    from gnl_adapters.audit.run import DEFAULT_MODEL, audit_panel, default_cache

    folder = default_cache() if cache is True else Path(cache).expanduser() if cache else None
    return audit_panel(dataset.panel, model or DEFAULT_MODEL, cache=folder, progress=progress)


def _write_config(
    folder: Path, settings: RunConfig, data: dict[str, Any], pairs: list[list[str]]
) -> None:
    """The settings for the copy. No table of readings can hold a pair rule, so those stay rules."""
    content = {"data": data} | settings.model_dump(
        mode="json", exclude_unset=True, exclude={"data", "rules"}
    )
    if pairs:
        rules = Rules(forbid=tuple(map(Forbid.model_validate, pairs)))
        heading = "The pairs that stay apart in the screened copy."
        (folder / PAIRS).write_text(rules.to_yaml(heading), encoding="utf-8")
        content["rules"] = PAIRS
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    (folder / CONFIG).write_text(text, encoding="utf-8")


def _proposal(applied: Rules, audit: "Audit") -> str:
    joined = {section: (*own, *getattr(audit.proposed, section)) for section, own in applied}
    return Rules.model_validate(joined).to_yaml(
        "The rules that were applied and, after them, those that a language model proposes.\n"
        "Check each proposal, delete those that you reject, and give this file as --rules\n"
        "with the original series."
    )
