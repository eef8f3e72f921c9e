import os
from pathlib import Path

import pytest

from gnl_data import DataConfig, load_dataset


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def load(write):
    """Load a data set. An option that holds a line break is the text of that role's file."""

    def load(series, until=None, **options):
        fields = {
            key: write(f"{key}.csv", value) if isinstance(value, str) and "\n" in value else value
            for key, value in {"series": series, **options}.items()
        }
        return load_dataset(DataConfig(**fields), graph_until=until)

    return load


@pytest.fixture
def real():
    if not os.environ.get("GNL_DATA_DIR"):
        pytest.skip("GNL_DATA_DIR is unset, so the real data sets are not at hand")
    return Path(os.environ["GNL_DATA_DIR"])
