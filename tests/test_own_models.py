"""The priors in a user's own model, and any trace read as a fit."""

from functools import partial
from pathlib import Path

import arviz as az
import numpy as np
import own_models
import pandas as pd
import pymc as pm
import pytest
from helpers import chain, chain_edges, edge_set, hierarchy, noise, sample, selection

import bayescorr as bc
from bayescorr import models

SMALL = {
    "regression": partial(own_models.regression, p=8),
    "random effects": partial(own_models.random_effects, n=80, p=4),
    "Poisson log-normal": partial(own_models.poisson_log_normal, n=80, p=4),
    "VAR(1)": partial(own_models.autoregression, p=4),
    "Student-t": partial(own_models.student, p=4),
    "two groups": partial(own_models.two_groups, p=4),
}
SHORT = {"draws": 400, "tune": 400, "compute_convergence_checks": False}


@pytest.mark.parametrize("name", SMALL)
def test_a_bare_sample_converges_and_recovers_the_graph(name):
    trace = own_models.sampled(SMALL[name], own_models.sparse_prior, **SHORT)
    assert "accept_block_flip" in trace.sample_stats
    for prior in ["patients::W", "controls::W"] if name == "two groups" else ["W"]:
        assert own_models.recovery(trace, prior) == (True, 0, 0)
    if name == "two groups":
        with pytest.raises(ValueError, match=r"var_name=.*'patients::W'"):
            bc.edges(trace)


@pytest.mark.long
@pytest.mark.compiled
def test_random_effects_do_not_collapse_under_the_prior_on_l():
    rng = np.random.default_rng(0)
    y = own_models.chain_rows(rng, 80, 4) + rng.normal(0, 0.7, (4, 80, 4))
    with pm.Model() as model:
        factor, sd = models.SparseInverseCorrelation("L", 4), pm.HalfNormal("sd", 2, shape=4)
        effects = models.CorrelatedNormal("effects", factor, 0, sd, shape=(80, 4))
        pm.Normal("y", effects, pm.HalfNormal("noise", 1), observed=y)
    assert own_models.recovery(sample(model, 500, tune=400), "L") == (True, 0, 0)


def own_model(data):
    with pm.Model(coords={"gene": data.columns, "other": data.columns}) as model:
        matrix = models.SparsePrecision("W", data.shape[1], dims=("gene", "other"))
        pm.MvNormal("y", np.zeros(data.shape[1]), tau=matrix, observed=data)
    return model


def listed_model(data):
    z = np.arctanh(data.corr().where(np.tri(data.shape[1], k=-1) > 0).stack().dropna())
    return models.normal_hierarchy(z, 1 / (len(data) - 3))


@pytest.mark.parametrize(
    "build",
    [
        own_model,
        listed_model,
        models.selection_model,
        partial(models.selection_model, zeros="L", marginals="copula"),
        models.hierarchy_model,
        partial(models.hierarchy_model, parent="normal", explicit=True),
    ],
)
def test_every_trace_is_a_fit(build, data, tmp_path):
    sample(build(data), 400, tune=200).to_netcdf(tmp_path / "trace.nc")
    trace = az.from_netcdf(tmp_path / "trace.nc")
    assert edge_set(bc.edges(trace)) >= chain_edges(8) and bc.check(trace).ok
    assert len(bc.pairs(trace)) == len(bc.evidence(trace)) == 28 and len(bc.hubs(trace)) == 8
    assert bc.write_edges(trace, tmp_path / "edges.csv") == len(bc.to_networkx(trace).edges)
    for plot in (bc.plots.network, bc.plots.heatmap, bc.plots.shrinkage, bc.plots.parent):
        assert plot(trace).has_data()


def test_divergences_fail_a_trace(data):
    trace = sample(own_model(data), 400)
    trace["sample_stats"]["diverging"] = trace["sample_stats"]["links"] * 0 + 1 > 0
    assert "800 transitions diverged" in str(bc.check(trace))


def test_a_potential_is_not_ignored_whatever_its_name(data):
    with models.selection_model(data) as model:
        pm.Potential("seen", -(model["W"][0, 1] ** 2))
    with pytest.raises(ValueError, match="would ignore 'seen'"):
        sample(model)


def test_the_builder_works_in_a_named_submodel(data):
    with pm.Model() as model, pm.Model("study"):
        models.selection_model(data, marginals="copula")
    assert edge_set(bc.edges(sample(model, 200, tune=100))) == chain_edges(8)


OLD = az.from_netcdf(Path(__file__).parent / "saved_fits/format-1-selection.nc").load()


@pytest.mark.parametrize("chosen", [{"draw": slice(10, None)}, {"chain": [1]}, {"chain": 1}])
@pytest.mark.parametrize("which", ["selection_fit", "cholesky_fit", "format 1"])
def test_selected_chains_and_draws_are_those_of_the_whole(request, which, chosen):
    fit = OLD if which == "format 1" else request.getfixturevalue(which)
    table = bc.pairs(fit)
    draws = bc.pair_draws(fit, table).posterior["partial"].sel(chosen)
    expected = draws.mean([dim for dim in draws.dims if dim != "pair"])
    np.testing.assert_allclose(bc.pairs(fit.sel(chosen))["partial"], expected, atol=1e-9)


def test_a_fit_cut_by_variables_is_refused(fit):
    with pytest.raises(ValueError, match="Select only chains and draws"):
        bc.pairs(fit.sel(feature=["v0", "v1", "v2"]))


@pytest.mark.parametrize("fit_of", [hierarchy, selection])
@pytest.mark.parametrize("matrix", [pd.DataFrame.corr, pd.DataFrame.cov])
def test_a_matrix_gives_the_answer_of_its_rows(fit_of, matrix):
    data = chain(60, 5, rho=0.5) * [1, 2, 3, 4, 5]
    fits = fit_of(data, marginals="normal", draws=2000), fit_of(matrix(data), n=60, draws=2000)
    pd.testing.assert_frame_equal(*map(bc.pairs, fits), atol=0.04)


def test_an_impossible_matrix_is_named():
    matrix = noise(50, 4).corr()
    matrix.iloc[:3, :3] = [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]
    with pytest.raises(ValueError, match="not positive semi-definite"):
        selection(matrix, n=50)


def test_each_calibration_run_has_chain_seeds_of_its_own():
    def experiment(rng):
        fit = selection(chain(20, 2), draws=3, tune=2, chains=1, random_seed=rng)
        seen.add(float(fit.posterior["psi"][0, 0]))
        return {"x": (0.0, np.ones(3))}

    seen = set()
    bc.diagnostics.simulation_based_calibration(experiment, 4, random_seed=0)
    assert len(seen) == 4
