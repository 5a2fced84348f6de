"""The prior with zeros in L as a distribution."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import assert_mean, assert_same_mean, chain, sample
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from bayescorr import models
from bayescorr.models import SparseInverseCorrelation
from bayescorr.samplers.selection.cholesky.kernels.factor_moves import complete


@pytest.fixture(scope="module")
def logp():
    factor, psi, eta = pt.dmatrix(), pt.dscalar(), pt.dscalar()
    return pytensor.function(
        [factor, psi, eta], pm.logp(SparseInverseCorrelation.dist(3, psi, eta), factor)
    )


def filled(entries, eta=1.0):
    factor = np.zeros((3, 3))
    factor[np.tril_indices(3, -1)] = entries
    return complete(factor, np.array([0.1, 0.5, 0.9]), eta, False)


@pytest.mark.parametrize("eta", [1.0, 2.5])
def test_density_integrates_to_one(logp, eta):
    line = integrate.quad(
        lambda x: np.exp(logp(filled([0, x, 0]).factor, 0.5, eta)), -np.inf, np.inf
    )
    assert line[0] == pytest.approx(1 / 8, rel=1e-4)
    entries = stats.cauchy.rvs(size=(20_000, 3), random_state=0)
    full = np.array([logp(filled(row).factor, 0.5, eta) for row in entries])
    assert_mean(np.exp(full - stats.cauchy.logpdf(entries).sum(axis=1)).reshape(2, -1), 1 / 8)


@given(st.lists(st.sampled_from([0.0, 0.3, -1.2, 7.0]), min_size=3, max_size=3), st.floats(0.3, 4))
def test_kernel_agrees_with_the_log_density(logp, entries, eta):
    state = filled(entries, eta)
    np.testing.assert_allclose(models.correlation(state.factor), state.correlation, atol=1e-10)
    assert logp(state.factor, 0.5, eta) == pytest.approx(state.log_prior + 3 * np.log(0.5))


def test_values_outside_the_support(logp):
    factor = filled([0.5, 0, 0]).factor
    assert np.isfinite(logp(factor, 0.5, 1))
    assert logp(factor[::-1, ::-1].copy(), 0.5, 1) == logp(2 * factor, 0.5, 1) == -np.inf


@pytest.mark.parametrize("order", ["given", "average"])
def test_forward_draws_and_the_chain_without_data_return_the_prior(order):
    with pm.Model(coords={"a": list("wxyz"), "b": list("wxyz")}) as model:
        SparseInverseCorrelation("L", 4, eta=2, order=order, dims=("a", "b"))
    forward = pm.draw(model["L"], 6000, random_seed=0).reshape(2, -1, 4, 4)
    sampled = sample(model, 3000).posterior["L"].values
    for factors in (forward, sampled):
        counts = (factors != 0).sum(axis=-2) - 1
        assert_mean(counts.sum(axis=-1)[..., None] == np.arange(7), 1 / 7)
        explained = 1 - np.diagonal(factors, axis1=-2, axis2=-1) ** -2.0
        uniform = stats.beta.cdf(explained, np.maximum(counts, 1) / 2, 2)
        assert_mean(((uniform - 0.5) * (counts > 0)).sum(axis=-1), 0)
        matrices = models.correlation(factors)
        np.testing.assert_allclose(np.diagonal(matrices, axis1=-2, axis2=-1), 1)
        assert np.linalg.eigvalsh(matrices).min() > 0
    assert_same_mean(*(models.correlation(x)[..., 0, 1:] ** 2 for x in (forward, sampled)))


def test_helpers_agree_on_tensors_and_arrays():
    factor = filled([0.4, -0.3, 0.8]).factor
    precision = models.precision(factor)
    assert models.partial_correlation(factor)[0, 1] == pytest.approx(
        -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    )
    for helper in (models.precision, models.correlation, models.partial_correlation):
        np.testing.assert_allclose(helper(pt.as_tensor(factor)).eval(), helper(factor))


def test_selection_model_serves_arviz():
    data = chain(30, 3)
    model = models.selection_model(data, zeros="L")
    trace = sample(model, 50)
    pm.compute_log_likelihood(trace, model=model, progressbar=False)
    draw = trace.posterior.isel(chain=1, draw=7)
    sd = draw["sigma"].values
    covariance = models.correlation(draw["L"].values) * np.outer(sd, sd)
    expected = stats.multivariate_normal(draw["mu"].values[0], covariance).logpdf(data)
    np.testing.assert_allclose(trace.log_likelihood["x"][1, 7], expected)
    new = pm.sample_posterior_predictive(trace, model, random_seed=0, progressbar=False)
    rows = new.posterior_predictive["x"].values.reshape(-1, 3)
    np.testing.assert_allclose(np.corrcoef(rows.T), data.corr(), atol=0.15)


@pytest.mark.parametrize("zeros", ["W", "L"])
@pytest.mark.parametrize("marginals", ["normal", "copula"])
def test_latent_models_have_a_density_that_their_draws_obey(marginals, zeros):
    data = chain(12, 3).round(1)
    data.iloc[2, 1] = np.nan
    model = models.selection_model(data, marginals=marginals, zeros=zeros)
    draw = sample(model, 5, tune=5).posterior.isel(chain=0, draw=-1)
    point, logp = {x.name: draw[x.name].values for x in model.value_vars}, model.compile_logp()
    assert np.isfinite(logp(point))
    assert logp(point | {"latent": point["latent"][::-1].copy()}) == -np.inf
