"""The selection model as users meet it."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import assert_same_mean, chain, chain_edges, edge_set, noise, sample, selection
from hypothesis import given
from hypothesis import strategies as st

import bayescorr as bc
from bayescorr import models
from bayescorr.posteriors.selection.odds import Odds
from bayescorr.registry import posterior_of
from bayescorr.samplers import SelectionStep

BOTH = pytest.mark.parametrize("zeros", ["W", "L"])
SLIDES = np.diag([1, 1.04, 1.02, 1, 1.0])
SLIDES[2, 1], SLIDES[3, 2] = 0.3, 0.2


def slides_table(seed):
    return np.linalg.solve(SLIDES.T, np.random.default_rng(seed).normal(size=(5, 200))).T


def test_direct_links_are_told_from_indirect_ones(selection_fit, cholesky_fit):
    for fit, moves in (
        (selection_fit, ["block_flip"]),
        (cholesky_fit, ["zero_unchanged", "reverse"]),
    ):
        # Under the prior on L a chance pair has a q-value of 0.054, too near the default to test.
        assert edge_set(bc.edges(fit, fdr=0.02)) == chain_edges(8)
        for move in ("remove_zero", "add_zero", *moves):
            assert 0 < fit.sample_stats[f"accept_{move}"].mean() < 1


def test_the_slides_example_as_printed():
    fit = selection(slides_table(0), order="given", scale="unit", draws=20_000, chains=1)
    assert bc.check(fit).ok
    assert edge_set(bc.pairs(fit).nlargest(2, "p_link")) == {frozenset("12"), frozenset("23")}


@pytest.mark.long
def test_the_slides_example_over_repeated_tables():
    truth = models.correlation(SLIDES)[np.triu_indices(5, 1)].round(9)
    tables = [
        bc.pairs(selection(slides_table(seed), order="given", scale="unit")) for seed in range(20)
    ]
    assert set(np.argsort(np.mean([x["p_link"] for x in tables], axis=0))[-2:]) == {4, 7}
    assert (
        np.mean(
            [(x["correlation_low"] <= truth) & (truth <= x["correlation_high"]) for x in tables]
        )
        > 0.92
    )


@pytest.mark.long
@pytest.mark.parametrize("missing", [0, 0.3])
def test_intervals_cover_strong_correlations(missing):
    truth, covered = 0.85 ** np.subtract(*np.triu_indices(4, 1)[::-1]), []
    for seed in range(25):
        data = chain(60, 4, 0.85, seed).mask(np.random.default_rng(seed).random((60, 4)) < missing)
        data.iloc[0] = np.nan if missing else data.iloc[0]
        table = bc.pairs(selection(data, marginals="normal", chains=1, random_seed=seed))
        covered.append((table["correlation_low"] <= truth) & (truth <= table["correlation_high"]))
    assert np.mean(covered) > 0.88


@BOTH
def test_column_order_units_and_offsets_do_not_matter(zeros):
    data = chain(25, 5, rho=0.5)
    changed = (data * [1e-9, 3, 1e12, 1, 0.5] + [0, 1e6, 0, -7, 2]).iloc[:, [3, 0, 4, 2, 1]]
    fits = [
        selection(x, zeros=zeros, draws=2000, random_seed=seed)
        for seed, x in enumerate((data, changed))
    ]
    first, second = (bc.pair_draws(x, bc.pairs(fits[0])).posterior for x in fits)
    assert_same_mean(first["partial"], second["partial"])
    assert_same_mean(first[zeros] != 0, second[zeros] != 0)


@BOTH
def test_fewer_samples_than_variables(zeros):
    data = noise(15, 40)
    data["v1"] = data["v0"] + 0.15 * data["v1"]
    assert edge_set(bc.edges(selection(data, zeros=zeros))) == {frozenset(("v0", "v1"))}


def test_a_fit_grows_with_its_links_and_both_ways_to_sigma_agree(monkeypatch):
    data = chain(200, 60)
    dense = selection(data, zeros="L", draws=100)
    monkeypatch.setattr("bayescorr.samplers.selection.cholesky.moves.DENSE_VARIABLES", 0)
    fit = selection(data, zeros="L", draws=100)
    assert fit["matrix"].sizes["entry"] == fit.posterior["links"].max() + 60
    assert edge_set(bc.edges(fit)) >= chain_edges(60)
    assert_same_mean(fit.sample_stats["lp"], dense.sample_stats["lp"])
    for factor in list(posterior_of(fit).matrices)[::40]:
        np.testing.assert_allclose(np.diag(models.correlation(factor.toarray())), 1)


@BOTH
def test_nearly_collinear_columns_give_valid_draws(zeros):
    data = chain(50, 4)
    data["twin"] = data["v0"] + 0.014 * noise(50, 1, 9)["v0"]
    fit = selection(data, zeros=zeros)
    assert np.isfinite(bc.pairs(fit).select_dtypes("number")).all(axis=None)
    matrix = bc.correlation_matrix(fit)
    assert matrix.loc["v0", "twin"] > 0.999 and np.linalg.eigvalsh(matrix)[0] > 0


@given(st.sampled_from([(60, 8), (30, 50)]), st.integers(1, 3), st.booleans())
def test_collinear_columns_are_named(shape, parts, ranks):
    data = noise(*shape)
    data["total"] = 3 + data.iloc[:, 2 : 2 + parts].sum(axis=1)
    names = ", ".join(f"'v{k}'" for k in range(2, 2 + parts))
    with pytest.raises(ValueError, match=f"variables {names}, 'total' are exactly collinear"):
        models.selection_model(data, marginals="copula" if ranks else "normal")


def test_duplicates_with_missing_cells_are_named():
    data = noise(60, 12).assign(copy=lambda x: x["v3"]).mask(noise(60, 13, 1).to_numpy() > 0.5)
    with pytest.raises(ValueError, match="'v3', 'copy'"):
        selection(data)


def test_too_large_a_table_is_refused_with_a_pointer():
    with pytest.raises(ValueError, match=r"GB.*fit_hierarchy"):
        selection(noise(5, 6000))


def test_unit_scale_warns_when_the_data_plainly_are_not():
    with pytest.warns(bc.DataWarning, match="'v1'"):
        selection(noise(100, 3) * [1, 5, 1], scale="unit")


@BOTH
def test_prior_edges_of_0_and_1_are_obeyed(data, zeros):
    prior = pd.DataFrame({"source": ["v1", "v0"], "target": ["v0", "v7"], "probability": [0, 1]})
    table = bc.pairs(selection(data, zeros=zeros, prior_edges=prior)).set_index(
        ["source", "target"]
    )
    assert table["p_link"][[("v0", "v1"), ("v0", "v7")]].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("v0", "V11", 0.5)], "no variable 'V11'. Did you mean 'v1'"),
        ([("v0", "v1", 1.5)], "'v0' - 'v1' needs a probability"),
        ([("v0", "v0", 0.5)], "itself"),
        ([("v0", "v1", 0.5), ("v1", "v0", 0.6)], "twice"),
    ],
)
def test_bad_prior_edges(data, rows, message):
    with pytest.raises(ValueError, match=message):
        selection(data, prior_edges=rows)


def test_more_required_links_than_the_orders_can_mix_over_are_refused():
    with pytest.raises(ValueError, match="'v0' has 7 links"):
        selection(noise(6, 8), zeros="L", prior_edges=[("v0", f"v{k}", 1) for k in range(1, 8)])


@BOTH
def test_own_prior_on_psi(data, zeros):
    fit = selection(data, zeros=zeros, psi=pm.Beta.dist(200, 800), draws=300)
    expected = (200 + fit.posterior["links"].values) / (1000 + 28)
    assert_same_mean(fit.posterior["psi"].values, expected)
    if zeros == "W":
        chances = Odds(posterior_of(fit)).link_chance(*np.triu_indices(8, 1))
        assert chances == pytest.approx(0.2, abs=0.01)
        assert (bc.evidence(fit)["prior_probability"] <= chances).all()


@pytest.mark.long
def test_a_regression_mean_and_own_priors_on_the_scales():
    dose = np.linspace(-1, 1, 80)[:, None]
    data = chain(80, 3).to_numpy() * [1, 2, 3] + dose * [4, 0, -4]
    with pm.Model() as model:
        factor = models.SparseInverseCorrelation("L", 3, psi=pm.Beta("psi", 1, 2))
        slope, sigma = pm.Normal("slope", 0, 5, shape=3), pm.HalfNormal("sigma", 3, shape=3)
        models.CorrelatedNormal("y", factor, dose * slope, sigma, observed=data)
    draws = sample(model, 300, tune=300).posterior
    assert (
        np.abs(draws["slope"].mean(["chain", "draw"]) - [4, 0, -4])
        < 3 * draws["slope"].std(["chain", "draw"])
    ).all()
    partial = models.partial_correlation(draws["L"].values).mean(axis=(0, 1))
    assert partial[0, 1] > 0.4 and abs(partial[0, 2]) < 0.2


def test_two_priors_in_one_model():
    with pm.Model() as model:
        for name, table in (("a", chain(100, 3)), ("b", noise(100, 2))):
            factor = models.SparseInverseCorrelation(name, table.shape[1])
            models.CorrelatedNormal(f"x_{name}", factor, observed=table.to_numpy())
    draws = sample(model, 300).posterior
    assert models.correlation(draws["a"].values)[..., 0, 1].mean() > 0.5
    assert abs(models.correlation(draws["b"].values)[..., 0, 1].mean()) < 0.1


def test_an_addition_to_the_built_model_is_refused_or_honoured(data):
    with models.selection_model(data.iloc[:30, :2], zeros="L") as model:
        pm.Potential("extra", -500 * models.correlation(model["L"])[0, 1] ** 2)
    with pytest.raises(ValueError, match="would ignore 'extra'"):
        sample(model)
    with model:
        steps = [
            SelectionStep([model["L"], model["order"], model["psi"]]),
            pm.NUTS([model["mu"], model["log_sigma"]]),
        ]
    factors = sample(model, 80, tune=60, step=steps).posterior["L"].values
    assert abs(models.correlation(factors)[..., 0, 1].mean()) < 0.1


def test_interrupt_keeps_the_draws_so_far(data, monkeypatch):
    step, whole = SelectionStep.step, selection(data, chains=1, draws=60)

    def interrupted(self, point):
        if self.steps_taken == 160:
            raise KeyboardInterrupt
        return step(self, point)

    monkeypatch.setattr(SelectionStep, "step", interrupted)
    fit = selection(data, chains=1)
    assert fit.posterior.sizes["draw"] == 60 and bc.pairs(fit).equals(bc.pairs(whole))


@BOTH
@pytest.mark.parametrize("marginals", ["normal", "copula"])
def test_a_saved_fit_can_be_extended(data, marginals, zeros, tmp_path):
    fit = selection(data, zeros=zeros, marginals=marginals, draws=100)
    fit.to_netcdf(tmp_path / "fit.nc")
    longer = bc.extend(
        az.from_netcdf(tmp_path / "fit.nc"), 150, cores=1, random_seed=1, progressbar=False
    )
    before, after = (bc.pair_draws(x, [("v0", "v1")]).posterior["partial"] for x in (fit, longer))
    assert after.shape == (2, 250, 1) and after[:, :100].equals(before)
    assert_same_mean(after[:, 100:].values, before.values)
    assert ("x" in longer["log_likelihood"]) == (marginals == "normal")


def test_the_keywords_of_the_prior_on_l_choose_it(data):
    assert "L" in bc.pair_draws(selection(data, order="given", draws=5), [("v0", "v1")]).posterior
    with pytest.raises(ValueError, match='belong to zeros="L"'):
        selection(data, zeros="W", order="given")


def test_missing_cells_at_unit_scale():
    data = chain(150, 3).mask(noise(150, 3, 1) > 1)
    assert edge_set(bc.edges(selection(data, scale="unit"))) == chain_edges(3)
