"""Tied columns in the hierarchy: with covariates, and near separation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import chain, checked, edge_set, hierarchy, noise
from scipy import optimize, special, stats

import bayescorr as bc
from bayescorr.data.checking import table_given
from bayescorr.data.margins import PRIOR_SD_OF_MEANS, RankRegression, latent_scores
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.scores import Scores

KINDS = {
    "zero-heavy": lambda z: np.maximum(z - np.quantile(z, 0.7, axis=0), 0),
    "censored": lambda z: np.maximum(z, np.quantile(z, 0.3, axis=0)),
    "binary": lambda z: 1.0 * (z > np.median(z, axis=0)),
    "Likert": lambda z: sum(1.0 * (z > np.quantile(z, q, axis=0)) for q in (0.1, 0.3, 0.6, 0.85)),
}
HALF = 100


def scores_of(values, covariates=None):
    table = checked(values, covariates=covariates, marginals="copula", independent=True)
    return Scores.of(table)


def planted(rng, n, rho):
    """Column k has the correlation rho with column HALF + k, and none with any other."""
    first, second = rng.normal(size=(2, n, HALF))
    return np.hstack([first, rho * first + np.sqrt(1 - rho**2) * second])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("effect", "groups", "missing"), [(0.5, False, 0), (2, False, 0.1), (1.5, True, 0)]
)
def test_a_covariate_leaves_nothing_behind(kind, effect, groups, missing):
    rng, n, rho = np.random.default_rng(0), 300, 0.6
    x = rng.integers(-1, 2, n) if groups else rng.normal(size=n)
    values = KINDS[kind](planted(rng, n, rho) + effect * x[:, None])
    scores = scores_of(np.where(rng.random(values.shape) < missing, np.nan, values), x)

    r, dof = replace(scores, fixed_dof=True).pairs(*np.triu_indices(HALF, 1))
    null = fisher_z(r) * np.sqrt(dof)
    assert abs(null.mean()) < 0.1 and null.std() == pytest.approx(1, abs=0.06)

    r, dof = scores.pairs(np.arange(HALF), HALF + np.arange(HALF))
    errors = (fisher_z(r) - np.arctanh(rho)) * np.sqrt(dof)
    assert abs(errors.mean()) < 0.4 and errors.std() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("how", [{"covariates": "age"}, {"measure": "partial", "given": "age"}])
def test_zeros_that_follow_age_give_only_the_planted_edge(how):
    age = noise(300, 1, 9)["v0"]
    latent = chain(300, 2).join(noise(300, 10, 1).iloc[:, 2:]).add(1.5 * age, axis=0)
    fit = hierarchy(latent.clip(lower=0.5).assign(age=age), **how)
    table, name = bc.pairs(fit), "partial" if "given" in how else "correlation"
    truth = 0.7 * (table.index == 0)
    assert edge_set(bc.edges(fit)) == {frozenset(("v0", "v1"))}
    assert ((table[f"{name}_low"] < truth) & (truth < table[f"{name}_high"])).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_value_of_a_tied_variable_can_be_held_fixed(kind):
    dose = stats.zscore(KINDS[kind](noise(400, 1, 9).to_numpy()))
    data = pd.DataFrame(KINDS[kind](noise(400, 60).to_numpy() + 1.2 * dose)).assign(dose=dose)
    scores = Scores.of(table_given(checked(data, independent=True), ["dose"]))
    assert abs(scores.pairs(*np.triu_indices(60, 1))[0].mean()) < 0.015


def test_samples_that_lack_the_given_variable_are_passed_over():
    data = chain(200, 5).clip(lower=0).mask(noise(200, 5, 1) > 1.5)
    fit = hierarchy(data, measure="partial", given="v4")
    assert frozenset(("v0", "v1")) in edge_set(bc.edges(fit))
    assert bc.correlation_matrix(fit).shape == (4, 4) and bc.check(fit).title


def test_the_regression_finds_the_mode():
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.normal(size=80))
    level = np.digitize(2 * x + rng.normal(size=80), [-1, 0, 2])

    def cost(point):
        cuts, means = np.r_[-np.inf, np.sort(point[1:]), np.inf], point[0] * x
        mass = special.ndtr(cuts[level + 1] - means) - special.ndtr(cuts[level] - means)
        return (point[0] / PRIOR_SD_OF_MEANS) ** 2 / 2 - np.log(mass).sum()

    slope, *cuts = optimize.minimize(cost, [1, -1, 0, 1]).x
    fit = RankRegression.of(1.0 * level[:, None], np.column_stack([np.ones(80), x]))
    np.testing.assert_allclose(fit.means[:, 0], slope * x, atol=2e-3)
    np.testing.assert_allclose(fit.cuts[0][1:-1], cuts, atol=2e-3)


@pytest.mark.parametrize("effect", [0, 2, 1000])
def test_latent_scores_keep_the_order_and_the_ties(effect):
    design = np.column_stack([np.ones(60), noise(60, 2, 1)])
    latent = noise(60, 2).to_numpy() + effect * design[:, 1:2]
    values = np.hstack([latent, *(kind(latent) for kind in KINDS.values())])
    values[::7, ::2] = np.nan
    ranks = [pd.DataFrame(x).rank() for x in (values, latent_scores(values, design))]
    pd.testing.assert_frame_equal(*ranks)


def test_columns_that_a_covariate_separates_show_nothing():
    age = noise(100, 1, 9)["v0"]
    steps = {f"over {cut}": age > cut for cut in (0, 0.01, 0.1, 0.2, 1, -1)}
    assert bc.edges(hierarchy(noise(100, 4).assign(**steps), covariates=age)).empty


@pytest.mark.parametrize(("cut", "rho"), [(0, 0.5), (0, 0.8), (1.28, 0.8), (1.28, -0.3)])
def test_the_dof_is_that_of_a_tetrachoric_correlation(cut, rho):
    n, pair = 20_000, stats.multivariate_normal(cov=[[1, rho], [rho, 1]])
    both, one = pair.cdf([-cut, -cut]), special.ndtr(-cut)
    cells = np.array([both, one - both, one - both, 1 - 2 * one + both])
    values = np.repeat([[1.0, 1], [1, 0], [0, 1], [0, 0]], np.round(n * cells).astype(int), axis=0)
    (r,), (dof,) = scores_of(values).pairs(np.array([0]), np.array([1]))
    information = (pair.pdf([cut, cut]) * (1 - rho**2)) ** 2 * (1 / cells).sum()
    assert r == pytest.approx(rho, abs=0.01) and 0.7 < dof / (n * information) < 1.1


def test_a_trait_that_a_variable_separates_gets_a_tight_interval():
    data = noise(128, 1500)
    fit = hierarchy(data.assign(trait=data["v0"].rank() <= 95))
    row = bc.pairs(fit, variables=["v0", "trait"]).iloc[0]
    assert row["correlation_high"] < -0.9 and len(bc.edges(fit)) == 1


def test_equal_binary_columns_in_a_narrow_table_get_a_tight_interval():
    trait = np.arange(128) % 4 == 0
    fit = hierarchy(noise(128, 4).assign(v0=trait, v1=trait), independent=True)
    assert bc.pairs(fit)["correlation_low"][0] > 0.8


@pytest.mark.parametrize("effect", [0, 1.5])
def test_sparse_binary_noise_gives_no_edges(effect):
    age = noise(100, 1, 9)["v0"]
    data = noise(100, 150).add(effect * age, axis=0).rank() > 95
    assert bc.edges(hierarchy(data, covariates=age if effect else None)).empty
