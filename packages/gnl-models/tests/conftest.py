import numpy as np
import pytest

from gnl_data import Panel, Timeline
from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.config.task import TaskConfig
from gnl_data.synthetic import traffic_fixture
from gnl_data.task.task import Task
from gnl_models.fitting import fit_task


@pytest.fixture(scope="session")
def traffic():
    return traffic_fixture()


@pytest.fixture(scope="session")
def panel_of():
    def build(values, start=1, step=1, **fields):
        values = np.asarray(values, float).reshape(len(values), -1)
        nodes = tuple(f"n{j}" for j in range(values.shape[1]))
        return Panel(Timeline.regular(start, step, len(values)), nodes, values, **fields)

    return build


@pytest.fixture(scope="session")
def fit():
    """Fit with flat settings. Unless told otherwise: normal, one member, no refit."""

    def run(panel, graph=None, **settings):
        settings = {"family": "normal", "members": 1, "refit": "none"} | settings
        task, model, training = (
            kind(**{key: settings.pop(key) for key in kind.model_fields if key in settings})
            for kind in (TaskConfig, ModelConfig, TrainingConfig)
        )
        assert not settings
        return fit_task(Task.build(panel, graph, task), model, training)

    return run
