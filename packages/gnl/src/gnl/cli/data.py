"""`gnl data fetch` and `gnl data inspect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gnl.cli.options import DATA_FLAGS, Config, with_flags
from gnl.cli.output import progress_bars, say
from gnl_eval.cli import AsJson, show


def fetch(
    name: Annotated[str, typer.Argument(help="metr-la or pems-bay.")],
    output: Annotated[Path | None, typer.Option(help="[default: $GNL_DATA_DIR/NAME]")] = None,
) -> None:
    """Download a named data set, and check its digests."""
    from gnl_adapters.fetch import fetch

    with progress_bars() as progress:
        paths = fetch(name, output, progress)
    say("\n".join(map(str, paths)))


@with_flags(DATA_FLAGS)
def inspect(
    options: dict[str, Any],
    source: Annotated[
        str | None, typer.Argument(help="A series file, or a data set's name.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Describe a series and its graph as gnl reads them."""
    from gnl.settings import resolve_run
    from gnl_data.config.named import NAMED_SETS
    from gnl_data.dataset import load_dataset
    from gnl_data.describe import describe, format_description
    from gnl_data.screening.apply import apply_rules

    if source is not None:
        options = {"data" if source in NAMED_SETS else "series": source} | options
    settings = resolve_run(config, options)
    dataset = load_dataset(settings.data)
    description = describe(apply_rules(dataset, settings.rules) if settings.rules else dataset)
    show(description, format_description(description), as_json)
