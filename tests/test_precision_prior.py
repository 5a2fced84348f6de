"""``SparsePrecision`` as a distribution, and the algebra that its sampler rests on."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from helpers import assert_mean, assert_same_mean, chain, checked, sample
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayescorr import models
from bayescorr.models import SparseInverseCorrelation, SparsePrecision
from bayescorr.numerics.sparse_roots import Elimination, nonzero_entries, sparse_root
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.selection.kernels.joint_knots import joint_knot_move
from bayescorr.samplers.selection.latent import LatentTable

UPPER = np.triu_indices(4, 1)


def by_rejection(count, eta):
    """Partial correlations of the prior with a uniform psi, and that psi."""
    rng = np.random.default_rng(0)
    psi, upper = rng.random(count), np.zeros((count, 4, 4))
    linked = rng.random((count, 6)) < psi[:, None]
    upper[:, *UPPER] = linked * (2 * rng.beta(eta, eta, (count, 6)) - 1)
    kept = np.flatnonzero(np.linalg.eigvalsh(np.eye(4) + upper + upper.mT)[:, 0] > 0)[:20_000]
    return upper[kept][:, *UPPER].reshape(2, -1, 6), psi[kept].reshape(2, -1)


def test_forward_draws_and_the_chain_without_data_return_the_restricted_prior():
    with pm.Model() as model:
        SparsePrecision("W", 4, eta=1.5, scale=3.0, scale_spread=0.5)
    forward = pm.sample_prior_predictive(3000, model, random_seed=0).prior
    partial, psi = by_rejection(60_000, 1.5)
    for draws in (forward, sample(model, 1500).posterior):
        found = models.partial_correlation(draws["W"].values)[..., *UPPER]
        assert_same_mean(found != 0, partial != 0)
        assert_same_mean(found**2, partial**2)
        assert_same_mean(draws["W_psi"].values, psi)
        standard = (np.log(np.diagonal(draws["W"], axis1=-2, axis2=-1)) + 2 * np.log(3)) / 1.0
        assert_mean(standard, 0)
        assert_mean(standard**2, 1)


def test_the_density_of_two_variables_is_whole():
    """With two variables the restriction takes nothing away, so the global constant is 1."""
    value = pt.dmatrix()
    prior = SparsePrecision.dist(2, 0.3, 2.0, scale=2.0, scale_spread=0.7)
    logp = pytensor.function([value], pm.logp(prior, value))
    scales = stats.lognorm.logpdf([4, 9], 1.4, scale=1 / 4).sum()
    slab = stats.beta.logpdf(-0.5, 2, 2, -1, 2) - np.log(6)
    assert logp([[4, 0], [0, 9]]) == pytest.approx(np.log(0.7) + scales)
    assert logp([[4, 3], [3, 9]]) == pytest.approx(np.log(0.3) + scales + slab)
    assert logp([[4, 7], [7, 9]]) == logp([[4, 3], [0, 9]]) == -np.inf


@pytest.mark.parametrize("prior", [SparsePrecision, SparseInverseCorrelation])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 3, 0.5)], "no variable '3'"),
        ([(-1, 1, 0.5)], "no variable '-1'"),
        ([(0.5, 1, 0.5)], "no variable '0.5'"),
        ([(0, 1, 1.5)], "needs a probability"),
        ([(1, 1, 0.5)], "itself"),
        ([(0, 1, 0.5), (1, 0, 0.6)], "twice"),
    ],
)
def test_bad_prior_edges_are_named(prior, rows, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        prior("M", 3, prior_edges=rows)


@pytest.mark.parametrize("prior", [SparsePrecision, SparseInverseCorrelation])
def test_prior_edges_by_label_and_helpers_that_keep_labels(prior):
    known = pd.DataFrame({"source": ["z", "x"], "target": ["x", "y"], "probability": [1, 0]})
    with pm.Model(coords={"a": list("xyz"), "b": list("xyz")}) as model:
        prior("M", 3, prior_edges=known, dims=("a", "b"))
    draws = pm.sample_prior_predictive(20, model, random_seed=0).prior["M"]
    assert (draws.sel(a="x", b="y") == 0).all() and (draws.sel(a="y", b="x") == 0).all()
    partial = models.partial_correlation(draws)
    assert isinstance(partial, xr.DataArray) and (partial.sel(a="x", b="z") != 0).all()
    np.testing.assert_allclose(models.correlation(draws).sel(a="y", b="y"), 1)


@given(st.integers(1, 12), st.floats(0, 1), st.integers(0, 99))
def test_a_sparse_root_is_a_root(p, density, seed):
    rng, work = np.random.default_rng(seed), Elimination.empty(p)
    for _ in range(2):
        upper = np.triu(rng.normal(size=(p, p)) * (rng.random((p, p)) < density), 1)
        matrix = upper + upper.T + np.diag(1 + abs(upper + upper.T).sum(axis=1))
        root, (rows, columns, values) = (
            np.zeros((p, p)),
            sparse_root(*nonzero_entries(matrix), work),
        )
        root[rows, columns] = values
        np.testing.assert_allclose(root @ root.T, matrix, atol=1e-12)


def test_what_is_kept_in_step_with_the_matrix_stays_so():
    model = models.selection_model(chain(60, 30, 0.9), marginals="copula", eta=2.0)
    step, point = SelectionStep(model=model, rng=0), model.initial_point()
    for _ in range(7):
        point, _ = step.step(point)
    state = step.updates[0].moves.state
    covariance, (settled, added, removed, (pending,), diagonal) = (
        np.linalg.inv(state.precision),
        state.covariance,
    )
    kept = settled + added[:pending].T @ added[:pending] - removed[:pending].T @ removed[:pending]
    np.testing.assert_allclose(np.tril(kept), np.tril(covariance), atol=1e-9)
    np.testing.assert_allclose(diagonal, np.diag(covariance))
    assert state.log_determinant[0] == pytest.approx(np.linalg.slogdet(state.precision)[1])
    assert 2 * state.free_edges[0] == state.degree.sum() == np.count_nonzero(point["W"]) - 30
    np.testing.assert_allclose(np.diag(np.linalg.inv(point["W"])), 1)


@pytest.mark.parametrize("joint", [False, True])
def test_moves_of_the_latent_table_keep_its_law_and_its_ranks(joint):
    """A table drawn from the model is a draw given its own ranks, and so must stay one."""
    matrix = np.array([[1, -0.9, 0.5], [-0.9, 1, -0.4], [0.5, -0.4, 1]])
    precision, rng, changes, moved = np.linalg.inv(matrix), np.random.default_rng(0), [], 0
    for _ in range(600):
        before = np.linalg.cholesky(matrix) @ rng.standard_normal((3, 24))
        data = np.column_stack(
            [before[0], before[1].argsort().argsort() // 2, before[2].argsort().argsort() // 6]
        )
        latent, after = LatentTable(checked(data, marginals="copula")), before.copy()
        given = rng, after, 0 * after, precision, np.ones(3)
        latent.joint_moves = 0
        for _ in range(40):
            if joint:
                joint_knot_move(*given, latent.ranks, np.array([1.0, -1, 1]))
            else:
                latent.draw(*given)
        assert all(
            (np.diff(x[np.argsort(z)]) >= 0).all() for x, z in zip(data.T, after, strict=True)
        )
        moved += np.abs(after - before).mean() / 600
        summaries = [
            [*z.mean(1), *(z**2).mean(1), *(z**4).mean(1), (z * (precision @ z)).mean()]
            for z in (after, before)
        ]
        changes.append(np.subtract(*summaries))
    assert moved > 0.1
    assert_mean(np.reshape(changes, (2, 300, -1)), 0)
