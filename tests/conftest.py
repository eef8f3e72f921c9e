import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
    if "GNL_DATA_DIR" not in os.environ:
        pytest.skip("GNL_DATA_DIR is not set, so the real data sets are not at hand")
    return Path(os.environ["GNL_DATA_DIR"])


@pytest.fixture(scope="session")
def command():
    """Run gnl as a process of its own."""

    def run(*arguments, status=0, cwd=None):
        line = [sys.executable, "-m", "gnl", *map(str, arguments)]
        result = subprocess.run(line, capture_output=True, text=True, cwd=cwd, check=False)
        assert result.returncode == status, result.stderr
        return result

    return run
