"""Every network on a second device, which is the CPU held to the rules of a GPU.

It shows that tensors meet on one device and come back before NumPy reads them. It cannot show
that CUDA has a kernel for each operation, and it does not see into the backward pass.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from gnl_data.config.diffusion import DiffusionConfig
from gnl_data.config.model import ModelConfig, TrainingConfig
from gnl_data.config.task import TaskConfig
from gnl_data.task.task import Task
from gnl_models.additive.decompose import neighbour_effects, term_inputs
from gnl_models.additive.model import GraphNamlss
from gnl_models.diffusion.study import run_models
from gnl_models.fitting import fit_task
from gnl_models.neural import workers
from gnl_models.saving import Saved, from_files, to_files

FAR = torch.device("cpu:1")
# These take tensors of two devices on a GPU too.
CROSSING = {"copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type"}


def _memory(tensor):
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def _is_far(tensor):
    return hasattr(_memory(tensor), "is_far")


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


class SecondDevice(TorchFunctionMode):
    """Marks the memory of what is on `FAR`, and refuses what a GPU would."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords, name = keywords or {}, getattr(function, "__name__", "")
        given = _tensors(arguments, keywords)
        is_far = any(map(_is_far, given))
        if is_far and function == Tensor.device.__get__:
            return FAR
        if is_far and name == "cpu":
            return arguments[0].clone()
        assert not (is_far and name in ("numpy", "__array__")), "NumPy cannot read a GPU's tensor."
        if name in CROSSING:
            is_far = name == "__getitem__" and _is_far(given[0])
        elif is_far:
            assert all(_is_far(each) or not each.ndim for each in given), f"{name} mixes devices."
        result = function(*arguments, **keywords)
        is_sent = FAR in _devices(arguments, keywords)
        if is_sent and isinstance(result, Tensor) and not _is_far(result):
            result, is_far = result.clone(), True
        for tensor in _tensors(result) if is_far else ():
            _memory(tensor).is_far = True
        return result


def _devices(arguments, keywords):
    return [each for each in (*arguments, *keywords.values()) if isinstance(each, torch.device)]


@pytest.fixture(autouse=True)
def second_device(monkeypatch):
    def threads(count, initializer):
        def start():
            initializer()
            SecondDevice().__enter__()  # A mode holds in one thread only.

        return ThreadPoolExecutor(count, initializer=start)

    monkeypatch.setattr(workers, "DEVICES", str(FAR))
    monkeypatch.setattr(workers, "ThreadPoolExecutor", threads)
    with SecondDevice():
        yield


def test_the_stand_in_refuses_what_a_gpu_would():
    near = torch.ones(2)
    far = near.to(FAR) * 2
    assert far.device == FAR != near.device
    assert (far.cpu() + near).numpy().tolist() == [3, 3]
    for mistake in (far.numpy, lambda: far + near, lambda: torch.cat([far.new_zeros(1), near])):
        with pytest.raises(AssertionError):
            mistake()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("graph_namlss", {"family": "johnson_su", "stream": {"long_range": 2}}),
        ("graph_namlss", {"stream": {"access": "self", "sharing": "separate"}}),
        ("graph_namlss", {"stream": {"access": "self", "injection": "shapes"}}),
        ("namlss", {"family": "zero_inflated_negative_binomial"}),
        ("bayesian_graph_namlss", {"family": "student_t", "posterior": {"draws": 2}}),
        ("stochastic_graph_namlss", {"posterior": {"draws": 2}}),
        ("distributional_gnn", {}),
        ("br_mtgnn", {"sequence": {"passes": 2}}),
        ("lstm", {}),
        ("transformer", {}),
    ],
)
def test_a_model_fits_saves_and_explains_on_another_device(traffic, name, settings):
    panel = traffic.panel.window(0, 200)
    panel = replace(panel, values=panel.values.round())
    task = Task.build(panel, traffic.graph, TaskConfig(horizon="1,2"))
    training = TrainingConfig(steps=2, members=1, refit="none")
    config = ModelConfig(**{"name": name, "family": "normal"} | settings)
    fit = fit_task(task, config, training.model_copy(update={"device": str(FAR)}))
    model = from_files(to_files(Saved(name, fit.model, panel, {})), str(FAR)).model
    again = model.forecast(panel, {2: task.origins("test", 2)}).table["median"]
    np.testing.assert_allclose(again, fit.test.table.filter(horizon=2)["median"], rtol=1e-5)
    model.paths(panel, 190)
    if isinstance(model, GraphNamlss):
        assert _is_far(model.tables[0].shapes)
        assert term_inputs(model, model.inputs(panel), 190, 1, 2)
        assert neighbour_effects(model, model.inputs(panel), 190, 1, 2).is_empty() == (
            name == "namlss"
        )


def test_the_diffusion_study_runs_on_another_device():
    config = DiffusionConfig(steps=24, folds=3, epochs=1, replicates=1, tuning=True)
    results = run_models(config.model_copy(update={"device": str(FAR)}))["results"]
    assert results["test_mse"].is_finite().all()
