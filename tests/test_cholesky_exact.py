"""The sampler of the prior with zeros in L, against posteriors that were computed without it."""

from functools import cache

import numba
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import assert_calibrated, assert_mean, assert_same_mean, chain, noise, sample
from helpers import cholesky_selection as selection
from reference_posteriors import COPULA, MISSING, REFERENCE
from scipy import integrate, special, stats

import bayescorr as bc
from bayescorr import models
from bayescorr.diagnostics import compare_with_exact, exact_selection
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.selection.cholesky.effort import Effort
from bayescorr.samplers.selection.cholesky.kernels import reversal, surrogate
from bayescorr.samplers.selection.cholesky.kernels.chain import Scratch, Target, first_partners
from bayescorr.samplers.selection.cholesky.kernels.graph import Graph, load

FOUR = np.array(REFERENCE["four"]["data"])


def draws_of(fit):
    found = bc.pair_draws(fit, bc.pairs(fit)).posterior
    return {
        "p_link": found["L"] != 0,
        "correlation": found["correlation"],
        "partial": found["partial"],
    }


def assert_matches(draws, reference, error):
    for name, values in draws.items():
        assert_mean(values, np.asarray(reference[name]), error)


@cache
def exact_of_a_chain(order):
    return exact_selection(chain(9, 4, rho=0.8), order=order)


def with_schedule(monkeypatch, **changes):
    plan = Effort._plan
    monkeypatch.setattr(Effort, "_plan", lambda self: plan(self)._replace(**changes))


@pytest.mark.parametrize("table", REFERENCE)
@pytest.mark.parametrize("entry", range(3))
def test_reference_posteriors(table, entry):
    reference = REFERENCE[table]["posteriors"][entry]
    settings = {name: reference[name] for name in ("order", "scale")}
    fit = selection(np.array(REFERENCE[table]["data"]), draws=16000, **settings)
    assert_matches(draws_of(fit), reference, 0.002)
    for name, values in draws_of(fit).items():
        np.testing.assert_allclose(values.mean(["chain", "draw"]), reference[name], atol=0.015)
    sd = draws_of(fit)["correlation"].std(["chain", "draw"])
    np.testing.assert_allclose(sd, reference["correlation_sd"], atol=0.015)


@pytest.mark.parametrize(
    "schedule",
    [
        {"column_moves": 0, "batches": 12, "fresh": 1.0, "informed": 0.0},
        {"column_moves": 0, "batches": 12, "fresh": 1.0, "informed": 0.95},
        {"column_moves": 0, "batches": 12, "fresh": 0.2},
        {"column_moves": 80, "batches": 1, "batch_moves": 0},
    ],
    ids=["batches", "informed choices", "batches that carry their errors over", "column moves"],
)
def test_each_kind_of_move_is_exact_alone(monkeypatch, schedule):
    with_schedule(monkeypatch, **schedule)
    order = "given" if schedule["column_moves"] else "average"
    fit = selection(chain(9, 4, rho=0.8), order=order, marginals="normal", draws=8000)
    assert compare_with_exact(fit)["z"].abs().max() < 4


@pytest.mark.parametrize("order", ["average", "given"])
@pytest.mark.parametrize(
    "schedule",
    [{}, {"column_moves": 0, "informed": 0.0}, {"column_moves": 0, "informed": 0.5}],
    ids=["all moves", "batches", "informed choices"],
)
def test_uneven_effort_is_exact(monkeypatch, order, schedule):
    with_schedule(monkeypatch, **schedule)
    model = models.selection_model(chain(9, 4, rho=0.8), order=order, marginals="normal")
    trace = sample(model, 3000, step=SelectionStep(model=model, effort=[1, 12, 1, 4]))
    assert_matches(dense_draws(trace.posterior["L"].values), exact_of_a_chain(order), 0.002)


@numba.njit
def propose_reversal(rng, target, graph, work, v):
    """Python cannot call inner kernels, so this and the next function do."""
    for j in range(len(graph.size)):
        work.score[j] = surrogate.score(target, j, graph.parents[j], graph.size[j], work.block)
    proposal = reversal.propose_reversal(rng, target, graph, work, v)
    return proposal, reversal.reversal_log_ratio(target, graph, work, proposal)


@numba.njit
def commit_reversal(rng, graph, work, proposal):
    reversal.commit_reversal(rng, graph, work, proposal)


@pytest.mark.parametrize("seed", range(4))
def test_the_reversal_ratio_gives_detailed_balance(seed):
    rng, correlation, odds = np.random.default_rng(seed), chain(12, 5).corr().to_numpy().copy(), 0.4
    evidence = surrogate.evidence_table(5, 11.0, 1.0)
    target = Target(correlation, 11.0, 1.0, evidence, np.zeros((0, 0)), np.array([odds]), True)
    turns = np.array([1, 2, 5, 1, 3])
    work = Scratch.empty(first_partners(correlation), turns, np.zeros((8, 2), np.int64))
    u, v, keys = 2, 1, np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    graph, factor = Graph.empty(5), np.eye(5)
    factor[[v, u, 3, 4], [0, v, v, u]] = 0.5
    load(graph, factor, keys, np.ones(5))

    def proposals(child, parent):
        for _ in range(5000):
            proposal, log_ratio = propose_reversal(rng, target, graph, work, child)
            if proposal.u == parent:
                yield proposal, log_ratio

    def log_posterior():
        return work.score.sum() + odds * graph.size.sum()

    forth, log_ratio = next(proposals(v, u))
    before, pick_forth = log_posterior(), turns[v] / graph.size[v]
    commit_reversal(rng, graph, work, forth)
    assert graph.keys[u] < graph.keys[v] and v in graph.parents[u, : graph.size[u]]
    after, pick_back = log_posterior(), turns[u] / graph.size[u]

    restores, chance_back = [], np.nan
    for back, _ in proposals(u, v):
        parents = set(work.new_parents[: back.size_u]), set(work.second_parents[: back.size_v])
        restores.append(parents == ({u, 3}, {4}))
        chance_back = back.chance if restores[-1] else chance_back
    assert stats.binomtest(sum(restores), len(restores), chance_back).pvalue > 1e-3

    # The upper end's key lies between variable 0's and its parents'; the lower end's lies below it.
    ceiling_v = keys[graph.parents[v, : graph.size[v]]].min(initial=1)
    density_forth = pick_forth * forth.chance / ((ceiling_v - keys[0]) * forth.room_u)
    assert forth.room_u == pytest.approx(graph.keys[graph.parents[u, : graph.size[u]]].min())
    density_back = pick_back * chance_back / ((keys[4] - keys[0]) * (keys[u] - keys[0]))
    assert log_ratio == pytest.approx(after - before + np.log(density_back / density_forth))


def test_dropping_the_prior_ratio_is_noticed(monkeypatch):
    with_schedule(monkeypatch, corrected=False, column_moves=0, batches=12, fresh=1.0)
    fit = selection(chain(9, 4, rho=0.8), marginals="normal", draws=8000)
    assert compare_with_exact(fit)["z"].abs().max() > 6


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (noise(4, 4, 3) + noise(4, 1).to_numpy(), {}),
        (chain(300, 4, rho=0.9), {}),
        (chain(20, 3), {"eta": 3.0, "psi": 0.2}),
        (chain(20, 3), {"covariates": noise(20, 2, 4)}),
        (chain(15, 3), {"scale": "unit"}),
    ],
    ids=["fewer samples than needed", "strong data", "eta and psi", "covariates", "unit, averaged"],
)
def test_against_the_exact_posterior(data, settings):
    fit = selection(data, marginals="normal", draws=4000, **settings)
    assert compare_with_exact(fit)["z"].abs().max() < 4


def test_two_variables_give_jeffreys_bayes_factor():
    data, n = chain(25, 2, rho=0.3), 25
    factor = (
        np.sqrt(np.pi) / 2 * np.exp(special.gammaln((n + 1) / 2) - special.gammaln((n + 2) / 2))
    )
    factor *= special.hyp2f1((n - 1) / 2, (n - 1) / 2, (n + 2) / 2, data.corr().iloc[0, 1] ** 2)
    assert_mean(draws_of(selection(data, draws=4000))["p_link"], factor / (1 + factor))


def test_two_variables_at_unit_scale_match_quadrature():
    data = chain(20, 2, rho=0.3)

    def likelihood(rho):
        return stats.multivariate_normal([0, 0], [[1, rho], [rho, 1]]).pdf(data).prod() * 1e20

    factor = integrate.quad(likelihood, -0.999, 0.999)[0] / 2 / likelihood(0)
    fit = selection(data, scale="unit", order="given", draws=4000)
    assert_mean(draws_of(fit)["p_link"], factor / (1 + factor))


@pytest.mark.parametrize(("reference", "marginals"), [(COPULA, "copula"), (MISSING, "normal")])
def test_ranks_and_missing_cells(reference, marginals):
    fit = selection(np.array(reference["data"], dtype=float), marginals=marginals, draws=4000)
    assert_matches(draws_of(fit), reference, 0.001)


def test_prior_edges_reweight_the_exact_posterior():
    """The same prior probability for every pair by name is a fixed psi."""
    named = pd.DataFrame(np.transpose(np.triu_indices(4, 1)), columns=["source", "target"])
    fit = selection(FOUR, prior_edges=named.assign(probability=0.3), draws=4000)
    assert_matches(draws_of(fit), exact_selection(FOUR, psi=0.3), 0.002)


def own_model(values, likelihood, **prior):
    """The default model as a user would write it, so that NUTS takes the means and the scales."""
    p = values.shape[1]
    with pm.Model() as model:
        factor = models.SparseInverseCorrelation("L", p, **{"psi": pm.Uniform("psi")} | prior)
        mu, sigma = pm.Flat("mu", shape=p), pt.exp(pm.Flat("log_sigma", shape=p))
        if likelihood == "MvNormal":
            covariance = models.correlation(factor) * pt.outer(sigma, sigma)
            pm.MvNormal("x", mu, covariance, observed=values)
        else:
            models.CorrelatedNormal("x", factor, mu, sigma, observed=values)
    return model


def dense_draws(factors):
    rows, columns = np.triu_indices(factors.shape[-1], 1)
    return {
        "p_link": (factors != 0)[..., rows, columns] | (factors != 0)[..., columns, rows],
        "correlation": models.correlation(factors)[..., rows, columns],
        "partial": models.partial_correlation(factors)[..., rows, columns],
    }


@pytest.mark.compiled
@pytest.mark.parametrize("likelihood", ["CorrelatedNormal", "MvNormal"])
def test_exact_beside_nuts_in_a_model_of_ones_own(likelihood):
    trace = sample(own_model(np.array(REFERENCE["three"]["data"]), likelihood), 2000, tune=400)
    assert "tree_depth" in trace.sample_stats and "accept_add_zero" in trace.sample_stats
    assert_matches(
        dense_draws(trace.posterior["L"].values), REFERENCE["three"]["posteriors"][2], 0.002
    )


@pytest.mark.compiled
def test_uneven_prior_edges_agree_between_the_two_samplers():
    named = [(0, 1, 0.9), (0, 2, 0.0), (1, 3, 1.0), (2, 3, 0.05)]
    general = sample(own_model(FOUR, "CorrelatedNormal", prior_edges=named), 2000, tune=400)
    conjugate = draws_of(selection(FOUR, prior_edges=named, draws=4000))
    for name, draws in dense_draws(general.posterior["L"].values).items():
        uncertain = [0, 2, 3, 5] if name == "p_link" else slice(None)
        assert_same_mean(draws[..., uncertain], conjugate[name].values[..., uncertain])
    assert conjugate["p_link"].mean(["chain", "draw"])[[1, 4]].values.tolist() == [0, 1]


def test_a_fixed_pattern_matches_nuts_on_the_log_density(nuts_reference):
    data = chain(15, 3).to_numpy()
    with pm.Model() as model:
        a, b, c = pm.Flat("l", shape=3)
        middle = pt.sqrt(1 + c**2)
        first = pt.sqrt(1 + a**2 + b**2 - 2 * a * b * c / middle)
        factor = pt.stack(
            [pt.stack(row) for row in ([first, 0.0, 0.0], [a, middle, 0.0], [b, c, 1.0])]
        )
        pm.Deterministic("L", factor)
        pm.Potential("prior", pm.logp(models.SparseInverseCorrelation.dist(3, psi=0.5), factor))
        sigma = pt.exp(pm.Flat("log_sigma", shape=3))
        models.CorrelatedNormal("x", factor, pm.Flat("mu", shape=3), sigma, observed=data)

    def recipe(**run):
        nuts = sample(model, target_accept=0.9, **run).posterior
        found = dense_draws(nuts["L"].values)
        del found["p_link"]
        return found | {"log_sigma": nuts["log_sigma"], "mu^2": nuts["mu"] ** 2}

    fit = selection(data, order="given", psi=1.0, marginals="normal", draws=3000)
    ours = {name: draws_of(fit)[name] for name in ("correlation", "partial")}
    ours["log_sigma"] = np.log(fit.posterior["sigma"])
    ours["mu^2"] = fit.posterior["mu"][:, :, 0] ** 2
    nuts_reference(model, recipe).assert_matches(ours)


def test_simulation_based_calibration(replicates):
    experiment = bc.diagnostics.selection_experiment(variables=6, samples=15, zeros="L")
    assert_calibrated(experiment, replicates(40))
