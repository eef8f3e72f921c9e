"""Find R, and check that it has a package."""

import os
import shutil
from functools import cache
from pathlib import Path
from typing import Literal

from gnl_adapters.errors import AdapterError, RFailure
from gnl_adapters.r.process import workspace

Package = Literal["gamlss", "bamlss"]

_MEND = (
    "Run scripts/install-r in a checkout of gnl, install the package in your own R, or set "
    "GNL_RSCRIPT to an Rscript that has it."
)
_CHECK_SECONDS = 120


def find_rscript(package: Package) -> str:
    """The Rscript to fit with: GNL_RSCRIPT, else that of `scripts/install-r`, else PATH's.

    Raises `AdapterError` if there is none, or if it lacks the package.
    """
    if given := os.environ.get("GNL_RSCRIPT"):
        if not (found := shutil.which(Path(given).expanduser())):
            raise AdapterError(
                f"GNL_RSCRIPT is {given}, which is not a program. Set it to the path of Rscript, "
                "or unset it."
            )
    else:
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        if not (found := shutil.which(data / "gnl/r/bin/Rscript") or shutil.which("Rscript")):
            raise AdapterError(f"{package} needs R and its package, but R was not found. {_MEND}")
    rscript = str(Path(found).absolute())
    _check(rscript, package)
    return rscript


@cache
def _check(rscript: str, package: Package) -> None:
    try:
        with workspace() as space:
            space.run(rscript, "check", package, _CHECK_SECONDS)
    except RFailure as failure:
        raise AdapterError(f"{rscript} cannot run {package}. {failure} {_MEND}") from None
