"""Verdicts, evidence, predictive checks and comparison."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import (
    SHORT,
    assert_same_mean,
    chain,
    chain_edges,
    edge_set,
    hierarchy,
    noise,
    selection,
)
from scipy import sparse, special, stats

import bayescorr as bc
from bayescorr import models
from bayescorr.diagnostics import posterior_predictive, prior_predictive
from bayescorr.posteriors.selection.matrices import stored_matrices
from bayescorr.registry import posterior_of
from bayescorr.storage.groups import with_groups


def test_a_converged_fit_passes(fit):
    verdict = bc.check(fit)
    assert verdict.ok is True and str(verdict).startswith("Converged.") and "Next:" in str(verdict)
    assert "<table" in verdict._repr_html_() and verdict.edges["error"].max() < 0.075


def test_chains_in_different_modes_fail(selection_fit, data):
    """One chain sees two columns swapped, which leaves every hyperparameter as it was."""
    swapped = selection(data[["v0", "v5", "v2", "v3", "v4", "v1", "v6", "v7"]], draws=400)
    chains = [
        [(m.row, m.col, m.data) for m in map(sparse.tril, list(posterior_of(x).matrices)[:400])]
        for x in (selection_fit, swapped)
    ]
    verdict = bc.check(with_groups(selection_fit, matrix=stored_matrices(chains)))
    assert not verdict.ok and "not settled" in str(verdict) and "extend" in verdict.advice
    assert verdict.edges["chain_gap"].max() > 0.9 and verdict.edges["could_flip"].any()


def test_constant_entries_neither_pass_nor_fail_a_fit(data):
    verdict = bc.check(bc.fit_independence(data, **SHORT))
    assert verdict.ok and verdict.chains.loc["links"].isna().all()


@pytest.mark.parametrize("fit_of", [hierarchy, selection])
@pytest.mark.parametrize("draws", [1, 12])
def test_a_short_fit_warns_once(fit_of, data, draws):
    with pytest.warns(bc.ConvergenceWarning, match="more draws") as caught:
        fit_of(data, draws=draws, chains=1)
    assert len(caught) == 1


def test_the_monte_carlo_error_of_an_edge_is_the_right_size():
    fits = [selection(chain(30, 6, rho=0.4), random_seed=seed) for seed in range(12)]
    tables = [bc.evidence(fit) for fit in fits]
    actual = np.var([x["probability"] for x in tables], axis=0, ddof=1).mean()
    assert 0.7 < np.sqrt(np.mean([x["probability_error"] ** 2 for x in tables]) / actual) < 1.6


@pytest.mark.parametrize(
    ("fit_of", "n", "prior"),
    [
        (hierarchy, 120, {}),
        (selection, 120, {"eta": 1, "draws": 400}),
        (selection, 120, {"zeros": "L", "draws": 400}),
        (selection, 1000, {}),  # A slab that allows weak edges needs more samples to rule one out.
    ],
)
def test_evidence(fit_of, n, prior):
    table = bc.evidence(fit_of(chain(n, 8), **prior), threshold=5)
    assert (
        np.isfinite(np.log(table["bayes_factor"])).all() and np.isfinite(table["log_error"]).all()
    )
    assert edge_set(table[table["evidence"] == "present"]) >= chain_edges(8)
    assert set(table["evidence"]) == {"present", "absent", "undecided"}


def test_most_pairs_of_a_large_sparse_table_are_absent():
    assert (bc.evidence(selection(noise(300, 60), eta=1))["evidence"] == "absent").mean() > 0.5


def test_the_bayes_factor_of_two_variables():
    """With psi fixed at a half, the prior of an edge is P(rho > 0.1) / 2 = 0.225."""
    for zeros in ("W", "L"):
        fit = selection(chain(30, 2, rho=0.3), psi=0.5, eta=1, zeros=zeros)
        rows = [bc.evidence(fit, min_strength=x).iloc[0] for x in (None, 0.1)]
        assert [x["hypothesis"] for x in rows] == ["partial != 0", "|partial| > 0.1"]
        assert [x["prior_probability"] for x in rows] == pytest.approx([0.5, 0.225], abs=0.01)


def test_a_small_but_sure_partial_correlation_is_not_absent():
    data = chain(20_000, 2, rho=0.05)
    (row,) = bc.evidence(selection(data, marginals="normal", eta=1)).itertuples()
    jeffreys = np.sqrt(np.pi / 40_000) * (1 - data.corr().iloc[0, 1] ** 2) ** -10_000
    assert row.evidence == "present" and row.bayes_factor == pytest.approx(jeffreys, rel=0.1)


def test_required_links_do_not_inflate_the_prior_odds():
    named = [(f"v{a}", f"v{b}", 1) for a in range(7) for b in range(a)]
    table = bc.evidence(selection(noise(200, 10), prior_edges=named, eta=1, draws=500))
    required = table["prior_probability"] == 1
    assert required.sum() == 21 and table["bayes_factor"][required].isna().all()
    assert table["prior_probability"][~required].max() < 0.1


def test_the_two_priors_are_ranked_and_ranks_get_a_held_out_score():
    data = np.exp(chain(40, 4))
    fits = {zeros: selection(data, zeros=zeros, draws=100) for zeros in "WL"}
    table, score = bc.compare(fits, folds=2), bc.held_out(fits["W"], folds=2)
    with pytest.raises(TypeError, match=r"use bayescorr\.compare"):
        az.loo(fits["W"])
    assert list(score.elpd_i["observation"]) == list(data.index)
    assert (
        table.loc["W", "elpd"]
        == pytest.approx(score.elpd)
        == pytest.approx(table.loc["L", "elpd"], abs=4)
    )


def test_sensitivity():
    data, _ = bc.simulate("modules", 15, 120, 0)
    table = bc.sensitivity(hierarchy(data), random_seed=0, progressbar=False)
    assert table["changes"].any() and set(table["edge_under"][table["changes"]]) == {"as fitted"}
    table = bc.sensitivity(selection(chain(200, 4)), random_seed=0, progressbar=False)
    assert table.shape == (3, 10) and not table["changes"].any()


@pytest.mark.parametrize("marginals", ["normal", "copula"])
def test_posterior_predictive_of_selection(data, marginals):
    data = data.mask(noise(120, 8, 1) > 2)
    fit = posterior_predictive(selection(data, marginals=marginals), 10, random_seed=0)
    tables = fit.posterior_predictive["x"].values.reshape(-1, 120, 8)
    assert (np.isnan(tables) == data.isna().to_numpy()).all()
    np.testing.assert_allclose(pd.DataFrame(tables.reshape(-1, 8)).corr(), data.corr(), atol=0.2)


def test_predictive_groups_serve_arviz(fit):
    priors = (
        {"mu": pm.Normal.dist(), "sigma": pm.HalfNormal.dist()} if "mu" in fit.posterior else {}
    )
    full = prior_predictive(
        posterior_predictive(fit, 10, random_seed=0), 20, random_seed=0, **priors
    )
    assert {"prior", "prior_predictive", "posterior_predictive"} <= set(full.children) - set(
        fit.children
    )
    for group in ("prior_predictive", "posterior_predictive"):
        az.plot_ppc_dist(full, group=group, num_samples=5)


def test_a_flat_prior_has_no_predictive_but_a_proper_one_has(data):
    fit = hierarchy(data, parent="normal")
    with pytest.raises(ValueError, match=r"flat prior.*'alpha', 'beta'"):
        prior_predictive(fit)
    full = prior_predictive(
        fit, alpha=pm.Normal.dist(2, 0.01), beta=pm.HalfNormal.dist(0.01), random_seed=0
    )
    assert full.prior_predictive["z"].mean() == pytest.approx(2, abs=0.02)


def test_the_papers_parent_visibly_fails_on_modules():
    data, _ = bc.simulate("modules", 30, 200, 0)
    tables = [
        bc.plots.parent_table(hierarchy(data, parent=parent)) for parent in ("normal", "mixture")
    ]
    beyond = [np.maximum(x["observed"] - x["high"], 0)[x["left"] > 0.8].sum() for x in tables]
    assert beyond[0] > 100 and beyond[1] < 10


def test_arviz_works_on_fits_and_on_named_pairs(fit):
    draws = bc.pair_draws(fit, [("v0", "v1"), ("v5", "v2")])
    assert "correlation[v5 ~ v2]" in az.summary(draws).index
    shown = set(az.summary(fit).index)
    assert {"total_strength", "partial[v0 ~ v1]"} <= shown or "strong_positive_share" in shown
    assert "shift" not in shown
    for trace, names in (
        (draws, ["correlation"]),
        (fit, ["psi", "sigma"] if "psi" in fit.posterior else ["strong_positive_share"]),
    ):
        for plot in (az.plot_trace_dist, az.plot_forest, az.plot_rank):
            plot(trace, var_names=names)


def test_the_log_likelihood_integrates_missing_cells_out():
    data = chain(20, 4).mask(noise(20, 4, 1) > 0.6)
    data.iloc[0] = np.nan
    fit = selection(data, marginals="normal", draws=5)
    draw = fit.posterior.isel(chain=0, draw=3)
    sd = draw["sigma"].values
    covariance = models.correlation(posterior_of(fit).matrices[3].toarray()) * np.outer(sd, sd)
    expected = [
        stats.multivariate_normal(
            draw["mu"].values[0, seen], covariance[np.ix_(seen, seen)]
        ).logpdf(row[seen])
        if seen.any()
        else 0
        for row, seen in zip(data.to_numpy(), data.notna().to_numpy(), strict=True)
    ]
    np.testing.assert_allclose(fit.log_likelihood["x"][0, 3], expected, atol=1e-9)


def test_loo_agrees_with_refits():
    data = chain(60, 3)
    loo = az.loo(selection(data, draws=2000), pointwise=True).elpd_i.values
    for row in range(0, 60, 8):
        fit = selection(data.drop(index=data.index[row]), marginals="normal", draws=1000)
        mu, sigma = (fit.posterior[name].values.reshape(-1, 3) for name in ("mu", "sigma"))
        factors = np.linalg.cholesky([x.toarray() for x in posterior_of(fit).matrices])
        white = np.einsum("di,dij->dj", (data.iloc[row].to_numpy() - mu) / sigma, factors)
        density = (
            stats.norm.logpdf(white) + np.log(np.diagonal(factors, axis1=1, axis2=2) / sigma)
        ).sum(axis=1)
        assert special.logsumexp(density, b=1 / len(density)) == pytest.approx(loo[row], abs=0.1)


def test_sparse_truth_prefers_selection():
    data = chain(40, 15, rho=0.8)
    fits = {
        "selection": selection(data, draws=500),
        "independence": bc.fit_independence(data, **SHORT),
    }
    table = bc.compare(fits | {"hierarchy": hierarchy(data)})
    assert (
        list(table.index) == ["selection", "hierarchy", "independence"]
        and table.attrs["method"] == "kfold"
    )
    az.plot_compare(table)


@pytest.mark.compiled
def test_the_lkj_baseline_of_two_variables_is_selection_with_its_link_required():
    data = chain(15, 2)
    fits = {
        "lkj": bc.fit_lkj(data, **SHORT | {"draws": 1500, "tune": 400}),
        "link": selection(data, psi=1.0, draws=1500),
    }
    assert_same_mean(
        *(bc.pair_draws(x, [("v0", "v1")]).posterior["correlation"] for x in fits.values())
    )
    for name in ("mu", "sigma"):
        assert_same_mean(*(x.posterior[name].values ** 2 for x in fits.values()))
    assert bc.compare(fits)["elpd_diff"].abs().max() < 0.5


def test_noise_ties_selection_with_independence():
    data = noise(150, 4)
    fits = {
        "selection": selection(data, draws=500),
        "independence": bc.fit_independence(data, **SHORT),
    }
    table = bc.compare(fits)
    assert table.attrs["method"] == "loo" and table["elpd_diff"].abs().max() < 2
    np.testing.assert_allclose(table["elpd"], az.compare(fits, round_to="none")["elpd"], atol=0.2)
    np.testing.assert_allclose(bc.compare(fits, method="kfold")["elpd"], table["elpd"], atol=5)


def test_dense_truth_in_few_samples_prefers_the_hierarchy():
    data, _ = bc.simulate("market", 15, 25, 0)
    assert (
        bc.compare({"selection": selection(data), "hierarchy": hierarchy(data)}).index[0]
        == "hierarchy"
    )


def test_fits_that_cannot_be_compared_are_refused(selection_fit, data):
    with pytest.raises(ValueError, match="different data"):
        bc.compare({"a": selection_fit, "b": hierarchy(data * 2)})
    with pytest.raises(ValueError, match="scales that cannot be compared"):
        bc.compare({"a": selection_fit, "b": hierarchy(data, marginals="copula")})


def test_calibration_notices_a_posterior_that_is_too_narrow():
    def experiment(rng):
        truth = rng.normal()
        return {"right": (truth, rng.normal(size=99)), "narrow": (truth, rng.normal(0, 0.5, 99))}

    ranks = bc.diagnostics.simulation_based_calibration(experiment, 300, random_seed=0)
    assert ranks.attrs["p_values"]["narrow"] < 1e-4 and ranks.attrs["p_values"]["right"] > 0.01
    assert len(bc.plots.calibration_ranks(ranks).lines) == 2


def test_the_exact_draws_of_the_independence_baseline_are_those_of_the_sampler():
    data = noise(14, 3).mask(noise(14, 3, 1) > 1) * [1, 10, 0.1]
    keywords = {"covariates": np.linspace(0, 1, 14), "marginals": "normal", "draws": 1500}
    exact = bc.fit_independence(data, random_seed=1, **keywords)["posterior"]
    sampled = selection(data, psi=0.0, **keywords)["posterior"]
    for name in ("mu", "sigma"):
        assert_same_mean(*(np.abs(x[name].values) for x in (exact, sampled)))


def test_the_held_out_score_of_ranks_ignores_monotone_transformations():
    data = chain(30, 5)
    fits = (hierarchy(x, marginals="copula", draws=20) for x in (data, np.exp(data / 2)))
    a, b = (bc.held_out(fit, folds=2, progressbar=False).elpd for fit in fits)
    assert a == pytest.approx(b)
