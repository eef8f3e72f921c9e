import numpy as np
import pytest

from gnl_data import Panel, Timeline
from gnl_data.task.features import FeatureSet
from gnl_data.task.inputs import Inputs
from gnl_data.task.preparation import prepare


@pytest.fixture
def panel_of():
    def build(values, start=1, step=1, **fields):
        values = np.asarray(values, float).reshape(len(values), -1)
        nodes = tuple(f"n{j}" for j in range(values.shape[1]))
        return Panel(Timeline.regular(start, step, len(values)), nodes, values, **fields)

    return build


@pytest.fixture
def read():
    """Features in a reader's units, as {name: [origin, node]}."""

    def compute(panel, names, origins, horizon=1, train=None, transform="identity", period=None):
        training = panel.window(0, train or panel.timeline.length)
        profiles = any("usual" in name for name in names)
        preparation, _ = prepare(training, transform, period, profiles)
        features = FeatureSet(names, panel, preparation)
        values = features.compute(Inputs(preparation, panel, horizon), np.array(origins), horizon)
        pairs = zip(features.features.items(), values, strict=True)
        return {name: f.shown(each) for (name, f), each in pairs}

    return compute
