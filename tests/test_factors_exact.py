"""The learned slab and the hidden factors, against posteriors that were computed without them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import (
    assert_calibrated,
    assert_mean,
    chain,
    noise,
    sample,
    selection,
)
from reference_factors import FACTORS
from test_precision_exact import ALONE, SMALL, use_only

import bayescorr as bc
from bayescorr import models
from bayescorr.diagnostics import compare_with_exact, exact_precision
from bayescorr.numerics.slabs import slab_family
from bayescorr.samplers.selection.precision import plan

# Weak links in a table that is long enough for the slab's normal part to matter.
WEAK = chain(60, 4, rho=0.25, seed=3)


def assert_matches(fit, reference):
    whole, residual = (
        bc.pair_draws(fit, bc.pairs(fit), var_name=name).posterior for name in (None, "residual")
    )
    draws = {"p_link": whole["W"] != 0, "residual_partial": residual["partial"]}
    for name, values in (draws | {x: whole[x] for x in ("correlation", "partial")}).items():
        assert_mean(values, np.array(reference[name]), reference["error"])


@pytest.mark.parametrize("table", FACTORS)
def test_reference_posteriors(table):
    reference = FACTORS[table]
    keywords = {x: reference[x] for x in ("factors", "eta")}
    marginals = "copula" if reference["margins"] == "ranks" else "normal"
    fit = selection(np.array(reference["data"], float), marginals=marginals, draws=2500, **keywords)
    assert_matches(fit, reference)


@pytest.mark.parametrize("move", ALONE)
def test_each_move_is_exact_alone_under_the_learned_slab(monkeypatch, move):
    use_only(move, monkeypatch)
    fit = selection(WEAK, marginals="normal", draws=4000, psi=0.5)
    assert compare_with_exact(fit)["z"].abs().max() < 4


def test_a_poor_guess_at_the_diagonal_is_corrected(monkeypatch):
    observe = plan.Plan.observe

    def misled(self, state):
        observe(self, state)
        state.typical_sd[:] *= 1.5

    monkeypatch.setattr(plan.Plan, "observe", misled)
    fit = selection(WEAK, marginals="normal", draws=3000)
    assert compare_with_exact(fit)["z"].abs().max() < 4


@pytest.mark.parametrize(
    "data",
    [SMALL, noise(4, 4, 3), chain(300, 4, rho=0.98)],
    ids=["small", "fewer samples than needed", "nearly collinear"],
)
def test_a_default_fit_against_the_enumeration(data):
    fit = selection(data, marginals="normal", draws=2000)
    assert compare_with_exact(fit)["z"].abs().max() < 4


@pytest.mark.parametrize("eta", [None, 1.0, 4.0])
def test_averaged_conditional_probabilities_are_the_posterior_ones(eta):
    data = noise(60, 4, 1)
    fit = selection(data, marginals="normal", eta=eta, psi=0.05, draws=1000)
    exact = exact_precision(data, eta=eta, psi=0.05)["p_link"]
    np.testing.assert_allclose(bc.evidence(fit)["probability"], exact, rtol=0.08)


def test_a_fixed_graph_under_a_factor_matches_nuts(nuts_reference):
    """NUTS has the slab and the factor's variance written out, and none of our distributions."""
    rows = chain(25, 4, rho=0.4) + noise(25, 1, 5).to_numpy()
    ends, sd, wide = ([0, 2], [1, 3]), slab_family(4)[:, 0, :1], slab_family(4)[0, :, 1]
    with pm.Model() as by_nuts:
        root, partial = pt.exp(pm.Flat("log_root", shape=4)), pm.Uniform("rho", -1, 1, shape=2)
        # The product of the two edges' slabs, averaged over every sd and every wide share.
        bells = pt.exp(pm.logp(pm.Normal.dist(0, sd), partial))
        narrow = np.mean((1 - wide) ** 2) * (bells[:, 0] * bells[:, 1]).mean()
        mixed = np.mean(wide * (1 - wide)) * bells.mean()
        pm.Potential("slab", pt.log(narrow + mixed + np.mean(wide**2) / 4))
        upper = pt.zeros((4, 4))[ends].set(-partial)
        unit, loadings = np.eye(4) + upper + upper.T, pm.Flat("loadings", shape=4)
        t = pt.log(1 - partial**2).sum() / 2 - 2.5 * pt.log(
            0.05 / 4 + loadings @ unit @ loadings / 2
        )
        covariance = (pt.linalg.inv(unit) + pt.outer(loadings, loadings)) / pt.outer(root, root)
        pm.Deterministic("covariance", covariance)
        misfit = 24 * pt.trace(pt.linalg.solve(covariance, rows.cov().to_numpy()))
        pm.Potential("rest", t - 12 * pt.log(pt.linalg.det(covariance)) - misfit / 2)

    def recipe(**run):
        nuts = sample(by_nuts, initvals={"loadings": np.ones(4)}, target_accept=0.9, **run)
        precision, upper = np.linalg.inv(nuts.posterior["covariance"].values), np.triu_indices(4, 1)
        return {
            "correlation": models.correlation(precision)[..., *upper],
            "partial": models.partial_correlation(precision)[..., *upper],
        }

    named = [(f"v{a}", f"v{b}", 1.0 * (a + b in (1, 5))) for a in range(4) for b in range(a + 1, 4)]
    fit = selection(rows, marginals="normal", factors=1, prior_edges=named, draws=1500)
    found = bc.pair_draws(fit, bc.pairs(fit)).posterior
    nuts_reference(by_nuts, recipe).assert_matches(
        {x: found[x] for x in ("correlation", "partial")}
    )


def test_a_bare_sample_picks_the_step():
    reference = FACTORS["one factor"]
    model = models.selection_model(np.array(reference["data"]), marginals="normal", factors=1)
    assert_matches(sample(model, 1500), reference)


def test_simulation_based_calibration(replicates):
    experiment = bc.diagnostics.selection_experiment(variables=6, samples=15, factors=1)
    assert_calibrated(experiment, replicates(30))
