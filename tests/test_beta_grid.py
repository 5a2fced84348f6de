"""The paper's model and its analytic step."""

import numpy as np
import pymc as pm
import pytest
from helpers import (
    assert_calibrated,
    assert_mean,
    chain,
    hierarchy,
    noise,
    sample,
)
from scipy import stats

import bayescorr as bc
from bayescorr.diagnostics import ExactHierarchy, compare_with_exact
from bayescorr.models import hierarchy_model, normal_hierarchy
from bayescorr.numerics import beta_grid
from bayescorr.samplers import BetaGridStep

SCHOOLS = (
    np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
    np.array([15.0, 10, 16, 11, 9, 11, 10, 18]) ** 2,
)


def assert_quantiles(draws, cdf):
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    cuts = [ExactHierarchy.quantile(cdf, level) for level in levels]
    assert_mean(np.asarray(draws)[..., None] < cuts, levels)


@pytest.mark.parametrize(("generator", "p"), [("factor", 3), ("identity", 30), ("factor", 1001)])
def test_step_matches_quadrature_from_3_pairs_to_500_000(generator, p):
    data, _ = bc.simulate(generator, 12, p, 0)
    fit = hierarchy(data, parent="normal", marginals="normal", draws=3000)
    assert compare_with_exact(fit)["z"].abs().max() < 4


def test_comparison_notices_a_wrong_density(monkeypatch):
    right = beta_grid.beta_log_likelihood
    monkeypatch.setattr(
        "bayescorr.samplers.hierarchy.beta_grid.beta_log_likelihood",
        lambda beta, *rest: right(beta, *rest) + np.log(beta),
    )
    fit = hierarchy(chain(12, 4), parent="normal", marginals="normal", draws=3000)
    assert compare_with_exact(fit)["z"].abs().max() > 6


def test_each_pair_has_its_own_n():
    data = chain(25, 6).mask(noise(25, 6, 1) > 0.7)
    fit = hierarchy(data, parent="normal", marginals="normal", draws=2000)
    upper = np.triu_indices(6, 1)
    z = np.arctanh(data.corr().to_numpy()[upper])
    variance = 1 / ((1 * data.notna().T @ (1 * data.notna())).to_numpy()[upper] - 3)
    exact = ExactHierarchy.of(z, variance)
    assert len(set(variance)) > 3
    assert_quantiles(fit.posterior["beta"], exact.beta_cdf)
    for row, pair in zip(bc.pairs(fit).itertuples(), zip(z, variance, strict=True), strict=True):
        assert exact.effect_cdf(np.arctanh(row.correlation_low), *pair) == pytest.approx(
            0.025, abs=0.003
        )
        tails = (
            exact.effect_cdf(-np.arctanh(0.3), *pair),
            1 - exact.effect_cdf(np.arctanh(0.3), *pair),
        )
        assert row.probability == pytest.approx(max(tails), abs=0.01)


def test_eight_schools():
    draws, exact = sample(normal_hierarchy(*SCHOOLS), 4000).posterior, ExactHierarchy.of(*SCHOOLS)
    assert_quantiles(draws["beta"], exact.beta_cdf)
    assert_quantiles(draws["alpha"], exact.alpha_cdf)
    assert_quantiles(draws["Gamma"][..., 0], lambda x: exact.effect_cdf(x, 28, 225))
    # Gelman et al., Bayesian Data Analysis, Table 5.3, which comes from 200 draws.
    medians = draws["Gamma"].median(["chain", "draw"])
    np.testing.assert_allclose(medians, [10, 8, 7, 8, 5, 6, 10, 8], atol=1)


@pytest.mark.parametrize(
    ("prior", "log_density"),
    [
        (pm.HalfNormal.dist(2), stats.halfnorm(scale=2).logpdf),
        (pm.Uniform.dist(3, 3.02), stats.uniform(3, 0.02).logpdf),
    ],
)
def test_own_prior_on_beta(prior, log_density):
    draws = sample(normal_hierarchy(*SCHOOLS, beta=prior), 2000).posterior
    if float(draws["beta"].std()) < 0.1:
        assert_mean(draws["beta"], 3.01)
    else:
        assert_quantiles(
            draws["beta"], ExactHierarchy.of(*SCHOOLS, beta_log_prior=log_density).beta_cdf
        )


def test_step_matches_nuts_on_the_explicit_model(nuts_reference):
    priors = {"alpha": pm.Normal.dist(1, 0.2), "beta": pm.Gamma.dist(3, 6)}
    model = hierarchy_model(chain(60, 5), parent="normal", explicit=True, **priors)

    def moments(**keywords):
        draws = sample(model, **keywords).posterior
        assert draws["pair"].values[0] == "v0 ~ v1"
        return {f"{x}^{k}": draws[x] ** k for x in ("alpha", "beta", "Gamma") for k in (1, 2)}

    reference = nuts_reference(model, lambda **run: moments(step=pm.NUTS(model=model), **run))
    reference.assert_matches(moments())


def test_log_density_is_that_of_all_pairs():
    data = chain(15, 5)
    model = hierarchy_model(data, parent="normal", marginals="normal")
    z = np.arctanh(data.corr().to_numpy()[np.triu_indices(5, 1)])
    logp = model.compile_logp(jacobian=False)({"alpha": 0.2, "beta_log__": np.log(0.4)})
    assert logp == pytest.approx(stats.norm.logpdf(z, 0.2, np.sqrt(0.16 + 1 / 12)).sum())


def test_a_hierarchy_in_plain_pymc_can_use_the_step():
    with pm.Model() as model:
        effects = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=8)
        pm.Normal("y", effects, np.sqrt(SCHOOLS[1]), observed=SCHOOLS[0])
        step = BetaGridStep()
    assert_quantiles(
        sample(model, step=step).posterior["tau"], ExactHierarchy.of(*SCHOOLS).beta_cdf
    )


@pytest.mark.parametrize(
    "addition",
    [
        lambda m: pm.Potential("extra", -(m["alpha"] ** 2)),
        lambda m: pm.Normal("extra", m["Gamma"][0], 1, observed=3.0),
        lambda m: pm.Normal("extra", 0, m["beta"]),
    ],
)
def test_what_the_step_would_ignore_is_refused(addition):
    with normal_hierarchy(*SCHOOLS) as model:
        addition(model)
    with pytest.raises(ValueError, match=r"'extra'.*NUTS"):
        sample(model)


def test_improper_posterior_is_refused():
    with pytest.raises(ValueError, match="improper"):
        sample(normal_hierarchy([0.1, 0.2], [1.0, 1.0]))


def test_simulation_based_calibration(replicates):
    experiment = bc.diagnostics.hierarchy_experiment()
    assert_calibrated(experiment, replicates(40))
