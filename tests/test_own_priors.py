"""Edge odds by pair, lists of edges, and PyMC's own transforms of a model with our prior."""

import numpy as np
import pandas as pd
import prior_knowledge
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import (
    assert_mean,
    assert_same_mean,
    chain,
    chain_edges,
    edge_set,
    noise,
    sample,
    selection,
)
from pymc.model.transform.optimization import freeze_dims_and_data
from pymc.model_graph import ModelGraph
from scipy import special, stats

import bayescorr as bc
from bayescorr import models
from bayescorr.diagnostics import prior_predictive
from bayescorr.samplers import SelectionStep

UPPER = np.triu_indices(3, 1)
SMALL = chain(12, 3, rho=0.5)


def own_model(data, **prior):
    with pm.Model() as model:
        matrix = models.SparsePrecision("W", data.shape[1], **prior)
        pm.MvNormal("y", 0, tau=matrix, observed=pm.Data("rows", np.asarray(data)))
    return model


def links(trace, name="W"):
    return trace.posterior[name].values[..., *UPPER] != 0


@pytest.fixture(scope="module")
def graphs():
    """Each graph's posterior probability where psi is a half, which is its likelihood."""
    linked = links(sample(own_model(SMALL, psi=0.5), 12_000, tune=100))
    return np.bincount((linked @ [4, 2, 1]).ravel(), minlength=8) / linked[..., 0].size


GRAPHS = np.array([[k >> 2, k >> 1 & 1, k & 1] for k in range(8)], bool)


def reweighted(graphs, psi):
    """The weight of each graph under these probabilities of its three pairs."""
    return graphs * np.where(GRAPHS, psi[..., None, :], 1 - psi[..., None, :]).prod(axis=-1)


@pytest.mark.parametrize(
    "fix", [lambda m: pm.do(m, {"W_psi": 0.1}), lambda m: pm.observe(m, {"W_psi": 0.1})]
)
def test_a_psi_that_is_set_afterwards_is_used(graphs, fix):
    weights = reweighted(graphs, np.full(3, 0.1))
    assert_mean(links(sample(fix(own_model(SMALL)), 2000)), weights @ GRAPHS / weights.sum(), 0.01)


def test_a_frozen_model_keeps_its_step():
    trace = sample(freeze_dims_and_data(own_model(chain(100, 4))), 200, tune=100)
    assert "diverging" not in trace.sample_stats and len(bc.edges(trace)) == 3


@pytest.mark.parametrize("psi", [np.nan, np.full((3, 3), 1.5), np.full((2, 2), 0.5)])
def test_an_impossible_psi_is_refused(psi):
    with pytest.raises(ValueError, match="psi must be"):
        own_model(SMALL, psi=psi)


def test_a_matrix_of_psi_must_be_symmetric():
    with pytest.raises(ValueError, match="symmetric"):
        sample(own_model(SMALL, psi=np.triu(np.full((3, 3), 0.5))), 5)


def test_a_step_follows_the_data():
    with own_model(chain(100, 4)) as model:
        step = SelectionStep()
        assert len(bc.edges(sample(model, 200, step=step))) == 3
        pm.set_data({"rows": noise(100, 4).values})
        trace = sample(model, 200, step=step)
    assert bc.edges(trace).empty and "100 samples" in str(bc.check(trace))


def test_psi_by_pair_is_exact(graphs):
    psi = np.array([[0, 0.1, 0.8], [0.1, 0, 0.4], [0.8, 0.4, 0]])
    weights, trace = reweighted(graphs, psi[UPPER]), sample(own_model(SMALL, psi=psi), 2000)
    assert_mean(links(trace), weights @ GRAPHS / weights.sum(), 0.01)


@pytest.mark.compiled
def test_learned_odds_by_pair_are_exact(graphs):
    distance = np.abs(np.subtract.outer(*[np.arange(3.0)] * 2)) * 2 - 3
    with pm.Model() as model:
        slope = pm.Normal("slope", 0, 1.5)
        matrix = models.SparsePrecision("W", 3, pt.sigmoid(slope * distance))
        pm.MvNormal("y", 0, tau=matrix, observed=SMALL)
    trace, grid = sample(model, 2000, tune=300), np.linspace(-8, 8, 201)
    weights = reweighted(graphs, special.expit(grid[:, None] * distance[UPPER]))
    weights *= stats.norm.pdf(grid, 0, 1.5)[:, None]
    weights /= weights.sum()
    assert_mean(links(trace), weights.sum(axis=0) @ GRAPHS, 0.01)
    assert_mean(trace.posterior["slope"], weights.sum(axis=1) @ grid, 0.02)
    assert np.isfinite(bc.evidence(trace)["bayes_factor"]).all()


def test_the_prior_predictive_shows_the_prior_that_the_posterior_uses():
    """The restriction favours weak edges, and so raises eta."""
    with pm.Model() as model:
        matrix = models.SparsePrecision("W", 8, 0.9, pm.LogNormal("eta", 0, 1))
        pm.MvNormal("y", 0, tau=matrix, observed=noise(5, 8))
        with pytest.raises(ValueError, match="prior_predictive"):
            pm.sample_prior_predictive(2)
    found = prior_predictive(model, 40, random_seed=0)
    assert found.prior["eta"].median() > 2.5 and found.prior_predictive["y"].shape[-2:] == (5, 8)


def test_evidence_refuses_odds_that_a_potential_may_have_changed():
    with own_model(SMALL) as model:
        pm.Potential("fewer", -1.0 * pt.neq(model["W"], 0).sum())
    with pytest.raises(ValueError, match="Potential"):
        bc.evidence(sample(model, 30, tune=10))


def test_the_graph_of_a_model_runs_from_psi_to_the_rows():
    graph = ModelGraph(own_model(SMALL)).make_compute_graph()
    assert set(graph) == {"W_psi", "W", "y", "rows"}
    assert graph["W"] == {"W_psi"} and graph["y"] == {"W"} and not graph["W_psi"]


def test_the_worth_of_a_list_is_exact():
    """With one listed pair, its probability is the mean over the prior of its log odds."""
    keywords = {"psi": 0.3, "eta": 1.0, "factors": 0, "draws": 4000}
    fit = selection(SMALL, prior_edges=[("v0", "v1")], **keywords)
    grid = np.linspace(-15, 9, 401)
    mean = np.average(special.expit(grid), weights=stats.norm.pdf(grid, -3, 2))
    given = selection(SMALL, prior_edges=[("v0", "v1", mean)], **keywords)
    assert_same_mean(*(bc.pair_draws(x, bc.pairs(x)).posterior["W"] != 0 for x in (fit, given)))


@pytest.mark.compiled
@pytest.mark.parametrize(
    "psi", [None, pytest.param(pm.Uniform.dist(), marks=pytest.mark.long)], ids=["own psi", "NUTS"]
)
def test_a_list_may_be_worth_nothing(psi):
    """The reference reweights the graphs of a fit in which all are equally likely."""
    keywords, listed = {"eta": 1.0, "factors": 0, "draws": 3000}, [("v0", "v1"), ("v1", "v2")]
    data = chain(14, 4, rho=0.55)
    fit = selection(data, prior_edges=listed, psi=psi, **keywords)
    links, even = (
        bc.pair_draws(x, bc.pairs(x)).posterior["W"].values != 0
        for x in (fit, selection(data, psi=0.5, **keywords))
    )
    grid, k, h = np.linspace(-15, 9, 401), even[..., [0, 3]].sum(-1), even.sum(-1)
    own = np.average(
        stats.binom.pmf(np.arange(3)[:, None], 2, special.expit(grid)),
        axis=1,
        weights=stats.norm.pdf(grid, -3, 2),
    ) / [1, 2, 1]
    worthless = special.beta(1 + h, 7 - h)
    weights = worthless + own[k] * special.beta(1 + h - k, 5 - h + k)
    ours = np.dstack([links, fit.posterior["enrichment"] == 1])
    terms, weights = np.dstack([even, worthless / weights]), weights[..., None] / weights.mean()
    mean = (weights * terms).mean(axis=(0, 1))
    assert_same_mean(ours, mean + weights * (terms - mean))


def test_a_list_is_worth_what_the_data_say():
    data, names = chain(40, 20, rho=0.45), [f"v{k}" for k in range(20)]
    true = pd.DataFrame({"protein1": names[:-1], "protein2": names[1:]})
    wrong = pd.DataFrame({"protein1": names[:-7], "protein2": names[7:]})
    with pytest.warns(UserWarning, match="Left out 1 of 20.*'absent'"):
        good = selection(data, prior_edges=pd.concat([true, true[:1].assign(protein2="absent")]))
    plain, bad = selection(data), selection(data, prior_edges=wrong)
    found = [len(edge_set(bc.edges(x)) & chain_edges(20)) for x in (plain, good)]
    assert found[1] > found[0] + 3 and not bc.edges(bad)["listed"].any()
    assert good.posterior["enrichment"].median() > 20 > 2 > bad.posterior["enrichment"].median()
    assert edge_set(bc.pairs(good).query("listed")) == chain_edges(20)
    assert "times the odds of a link" in str(bc.check(good))
    mixed = selection(data, prior_edges=pd.concat([true[::6], wrong]))
    assert "the listed pairs are like all others" in str(bc.check(mixed))


def test_a_list_of_other_names_is_refused():
    with pytest.raises(ValueError, match="No prior edge joins"):
        selection(SMALL, prior_edges=[("9606.ENSP01", "9606.ENSP02")])


@pytest.mark.long
@pytest.mark.compiled
def test_groups_that_share_their_structure_lend_each_other_edges():
    rows = chain(90, 6, rho=0.4, seed=2)
    tables = [rows[k::3] for k in range(3)]
    trace = sample(prior_knowledge.shared_structure(tables), 150, tune=100)
    shared, alone = (
        bc.pairs(fit)["p_link"].to_numpy()[np.diff(np.triu_indices(6, 1), axis=0)[0] == 1].mean()
        for fit in (bc.as_fit(trace, "W0"), selection(tables[0], factors=0, eta=1.0))
    )
    assert shared > alone + 0.1
