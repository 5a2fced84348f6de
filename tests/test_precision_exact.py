"""The sampler of the prior with zeros in W, against posteriors that were computed without it."""

import helpers
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import reference_precision as precision
from helpers import assert_calibrated, assert_mean, chain, noise, sample
from reference_posteriors import COPULA, MISSING, REFERENCE
from scipy import special

import bayescorr as bc
from bayescorr import models
from bayescorr.diagnostics import compare_with_exact, exact_precision
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.selection import latent
from bayescorr.samplers.selection.precision import moves, overall_scale, plan

THREE = np.array(REFERENCE["three"]["data"])
SMALL = chain(9, 4, rho=0.8)
GROUPS = np.array(
    [
        [[0, 1], [0, 2], [-1, -1]],
        [[0, 2], [1, 2], [1, 3]],
        [[0, 3], [2, 3], [-1, -1]],
        [[0, 1], [2, 3], [0, 3]],
        [[1, 3], [0, 3], [-1, -1]],
        [[1, 2], [0, 1], [-1, -1]],
    ]
)
BLOCKS = {"slot_draws": np.zeros(4, int), "block_rates": np.full(12, 1 / 24), "column_moves": 12}
ALONE = {
    "columns": {"block_rates": np.zeros(12)},
    "columns that are seldom redrawn": {"block_rates": np.zeros(12), "redraw_chance": 0.1},
    "blocks": BLOCKS | {"block_sizes": np.resize([2, 3, 4], 12)},
    "groups": BLOCKS | {"block_sizes": np.full(12, 4), "flip_share": 0.0, "groups": GROUPS},
}


def selection(data, **keywords):
    """These references are for the uniform slab without hidden factors."""
    return helpers.selection(data, **{"eta": 1.0, "factors": 0} | keywords)


def draws_of(fit):
    found = bc.pair_draws(fit, bc.pairs(fit)).posterior
    return {"p_link": found["W"] != 0} | {x: found[x] for x in ("correlation", "partial")}


def assert_matches(fit, reference, error):
    for name, values in draws_of(fit).items():
        assert_mean(values, np.asarray(reference[name]), error)


@pytest.mark.parametrize("table", REFERENCE)
def test_reference_posteriors(table):
    data, reference = np.array(REFERENCE[table]["data"]), precision.REFERENCE[table]
    # With so many draws, the tolerance of 0.015 is about four Monte Carlo errors.
    fit, exact = selection(data, draws=12_000), exact_precision(data)
    for name, values in draws_of(fit).items():
        np.testing.assert_allclose(values.mean(["chain", "draw"]), reference[name], atol=0.015)
        np.testing.assert_allclose(exact[name], reference[name], atol=0.006)


def use_only(move, monkeypatch):
    schedule = plan.Plan.schedule

    def alone(*arguments):
        return schedule(*arguments)[0]._replace(**ALONE[move]), 1.0

    monkeypatch.setattr(plan.Plan, "schedule", alone)


@pytest.mark.parametrize("move", ALONE)
@pytest.mark.parametrize("eta", [1.0, 3.0])
def test_each_move_is_exact_alone(monkeypatch, move, eta):
    use_only(move, monkeypatch)
    fit = selection(SMALL, marginals="normal", draws=3000, eta=eta, psi=0.4)
    assert compare_with_exact(fit)["z"].abs().max() < 4


@pytest.mark.parametrize("move", ALONE)
def test_a_wrong_power_of_the_determinant_is_noticed_in_each_move(monkeypatch, move):
    sweep = moves.sweep

    def broken(rng, target, *rest):
        return sweep(rng, target._replace(dof=target.dof + 2), *rest)

    use_only(move, monkeypatch)
    monkeypatch.setattr(moves, "sweep", broken)
    fit = selection(SMALL, marginals="normal", draws=3000, psi=0.4)
    assert compare_with_exact(fit)["z"].abs().max() > 6


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (noise(4, 4, 3) + noise(4, 1).to_numpy(), {}),
        (chain(300, 4, rho=0.98), {}),
        (chain(20, 3), {"eta": 0.6}),
        (chain(20, 3), {"covariates": noise(20, 2, 4)}),
        (SMALL, {"prior_edges": [("v0", "v1", 0), ("v0", "v3", 1), ("v1", "v3", 0.9)]}),
    ],
    ids=["fewer samples than needed", "nearly collinear", "eta", "covariates", "prior edges"],
)
def test_against_the_enumeration(data, settings):
    fit = selection(data, marginals="normal", draws=2000, **settings)
    assert compare_with_exact(fit)["z"].abs().max() < 4


def test_uneven_effort_is_exact():
    model = models.selection_model(SMALL, marginals="normal", eta=1.0)
    trace = sample(model, 1500, step=SelectionStep(model=model, effort=[1, 5, 1, 2]))
    assert_matches(trace, exact_precision(SMALL), 0.002)


@pytest.mark.parametrize(("n", "rho"), [(25, 0.0), (200, 0.7)])
def test_two_variables_give_jeffreys_bayes_factor(n, rho):
    """The second table has the edge in every draw."""
    data = chain(n, 2, rho)
    r2 = data.corr().iloc[0, 1] ** 2
    factor = np.sqrt(np.pi) / 2 * np.exp(special.gammaln((n + 1) / 2) - special.gammaln(n / 2 + 1))
    factor *= (1 - r2) ** (2 - n / 2) * special.hyp2f1(1.5, 1.5, n / 2 + 1, r2)
    row = bc.evidence(selection(data, marginals="normal", draws=3000)).iloc[0]
    assert row["probability"] == pytest.approx(factor / (1 + factor), abs=0.025)
    assert row["bayes_factor"] == pytest.approx(factor, rel=0.15)


@pytest.mark.parametrize("joint_share", [0.0, 0.5])
def test_ranks(monkeypatch, joint_share):
    monkeypatch.setattr(latent, "JOINT_SHARE", joint_share)
    fit = selection(np.array(COPULA["data"], dtype=float), marginals="copula", draws=4000)
    assert_matches(fit, precision.COPULA, 0.0015)


def test_missing_cells():
    fit = selection(np.array(MISSING["data"], dtype=float), marginals="normal", draws=4000)
    assert_matches(fit, precision.MISSING, 0.001)


@pytest.mark.compiled
@pytest.mark.parametrize("likelihood", ["MvNormal", "Potential"])
def test_exact_beside_nuts_in_a_model_of_ones_own(likelihood):
    with pm.Model() as model:
        matrix, mu = models.SparsePrecision("W", 3, scale_spread=np.inf), pm.Flat("mu", shape=3)
        if likelihood == "MvNormal":
            pm.MvNormal("x", mu, tau=matrix, observed=THREE)
        else:
            pm.Potential("x", pm.logp(pm.MvNormal.dist(mu, tau=matrix), THREE))
    trace = sample(model, 1500, tune=300)
    assert ("accept_block_flip" in trace.sample_stats) == (likelihood == "MvNormal")
    assert_matches(trace, precision.REFERENCE["three"], 0.002)


@pytest.mark.parametrize("nu", [None, 4])
def test_a_fixed_graph_matches_nuts_on_the_log_density(nu, nuts_reference, monkeypatch):
    """A cycle of four has no closed form. The scales have a firm prior, and eta is not 1."""
    data, ends = chain(12, 4).to_numpy(), ([0, 1, 2, 0], [1, 2, 3, 3])
    named = [(0, 2, 0), (1, 3, 0), *((a, b, 1) for a, b in zip(*ends, strict=True))]
    prior = {"psi": 0.5, "eta": 4.0, "scale": [1, 2, 1, 0.5], "scale_spread": 0.3}

    def rows(matrix):
        if nu is None:
            return pm.MvNormal("x", np.zeros(4), tau=matrix, observed=data)
        return pm.MvStudentT("x", nu, mu=np.zeros(4), tau=matrix, observed=data)

    with pm.Model() as by_nuts:
        root, partial = pt.exp(pm.Flat("log_root", shape=4)), pm.Flat("partial", shape=4)
        upper = pt.zeros((4, 4))[ends].set(-partial)
        matrix = pm.Deterministic("W", (np.eye(4) + upper + upper.T) * pt.outer(root, root))
        density = pm.logp(models.SparsePrecision.dist(4, **prior), matrix)
        pm.Potential("prior", density + 4 * pt.log(root).sum())  # With the Jacobian.
        rows(matrix)
    with pm.Model() as ours:
        rows(models.SparsePrecision("W", 4, prior_edges=named, **prior))
    free = ([0, 1, 2, 3, *ends[0]], [0, 1, 2, 3, *ends[1]])

    def entries(model, **keywords):
        return {"W": sample(model, **keywords).posterior["W"].values[..., *free]}

    start = {"initvals": {"partial": np.full(4, 0.1)}, "init": "adapt_diag"}
    reference = nuts_reference(by_nuts, lambda **run: entries(by_nuts, **start, **run))
    reference.assert_matches(entries(ours, draws=1500))
    if nu is not None:
        # The same check notices a wrong ratio in the move of the overall scale.
        right = overall_scale.log_density
        monkeypatch.setattr(overall_scale, "log_density", lambda x, *y: right(x, *y) - 10 * x)
        with pytest.raises(AssertionError):
            reference.assert_matches(entries(ours, draws=500))


def test_simulation_based_calibration(replicates):
    experiment = bc.diagnostics.selection_experiment(variables=6, samples=15, eta=1.0)
    assert_calibrated(experiment, replicates(40))
