"""The likelihoods on torch tensors, where torch happens to be installed."""

import itertools

import numpy as np
import pytest

import gnl_eval as ge

torch = pytest.importorskip("torch", reason="torch is no dependency of gnl-eval")
families = pytest.mark.parametrize("family", ge.FAMILIES.values(), ids=ge.FAMILIES)


def parameters(family, raw):
    return family.from_eta(dict(zip(family.names, raw.T, strict=True)), torch)


@families
def test_single_precision_agrees_with_numpy(family):
    raw = torch.randn(50, len(family.names), generator=torch.Generator().manual_seed(0))
    params, y = parameters(family, raw), torch.arange(1.0, 51) % 7 + (family.support == "positive")
    plain = family.from_eta(dict(zip(family.names, raw.double().numpy().T, strict=True)))
    close = {"rel": 1e-4, "abs": 1e-5}
    log_density = family.log_density(y, params, torch)
    assert log_density.dtype == torch.float32
    assert log_density.numpy() == pytest.approx(family.log_density(y.numpy(), plain), **close)
    assert family.mean(params, torch).numpy() == pytest.approx(family.mean(plain), **close)
    if family.has_closed_median:
        assert family.median(params, torch).numpy() == pytest.approx(family.median(plain), **close)


@families
def test_gradients_match_differences_even_where_y_is_the_location(family):
    raw = torch.full((3, len(family.names)), 1.0, dtype=torch.float64, requires_grad=True)
    y = torch.tensor([1.0, 4.0, 2.0 if family.support == "positive" else 0.0], dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda r: family.log_density(y, parameters(family, r), torch), raw
    )


@families
@pytest.mark.parametrize("y", [0.0, 3.0, 1e6])
def test_extreme_raw_outputs_give_finite_losses_and_gradients(family, y):
    corners = list(itertools.product([-100.0, 0.0, 800.0], repeat=len(family.names)))
    raw = torch.tensor(corners, requires_grad=True)
    y = torch.full((len(corners),), max(y, 1e-6) if family.support == "positive" else y)
    loss = family.log_density(y, parameters(family, raw), torch)
    loss.sum().backward()
    assert np.isfinite(loss.detach().numpy()).all()
    assert np.isfinite(raw.grad.numpy()).all()


def test_a_nearly_poisson_negative_binomial_in_single_precision():
    params = {"mu": torch.tensor(5.0), "size": torch.tensor(1e6)}
    nll = -ge.get_family("negative_binomial").log_density(torch.tensor(3.0), params, torch)
    assert nll.item() == pytest.approx(1.9634452, abs=2e-7)
