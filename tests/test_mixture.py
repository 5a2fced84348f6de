"""The default parent: its density, its step and its calibration."""

import numpy as np
import pymc as pm
import pytest
from helpers import chain, edge_set, hierarchy, noise, sample
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayescorr as bc
from bayescorr.models import hierarchy_model
from bayescorr.pairwise.density import draw_z, z_density


def figures(generator, n, seeds, p=100, change=lambda data: data, **keywords):
    """Means over tables: coverage, false share, power and MSE."""
    rows = []
    for seed in range(seeds):
        data, truth = bc.simulate(generator, n, p, seed)
        table = bc.pairs(hierarchy(change(data), **keywords))
        rho = truth.to_numpy()[np.triu_indices(p, 1)]
        found = (table["q_value"] <= 0.05) & (table["probability"] > 0.5)
        right = found & (np.sign(table["correlation"]) * rho > 0.3)
        covered = (table["correlation_low"] <= rho) & (rho <= table["correlation_high"])
        error = np.mean((table["correlation"] - rho) ** 2)
        false_share = (found & ~right).sum() / max(found.sum(), 1)
        rows.append([covered.mean(), false_share, right.sum() / (np.abs(rho) > 0.3).sum(), error])
    return np.mean(rows, axis=0)


@given(st.floats(-3, 3), st.sampled_from([3, 4, 7.5, 30, 500, 20_000]))
def test_density_of_z_integrates_to_one(gamma, n):
    z = gamma + np.linspace(-30, 30, 6001) / np.sqrt(n)
    assert integrate.trapezoid(z_density(z, gamma, n), z) == pytest.approx(1, abs=1e-3)


def test_density_and_draws_match_simulated_samples():
    rng = np.random.default_rng(0)
    x = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], (20_000, 5))
    z = np.arctanh(stats.pearsonr(x[..., 0], x[..., 1], axis=1).statistic)
    grid = np.linspace(-8, 9, 4001)
    cdf = integrate.cumulative_trapezoid(z_density(grid, np.arctanh(0.7), 5), grid, initial=0)
    for values in (z, draw_z(rng, np.full(20_000, np.arctanh(0.7)), 5)):
        assert stats.kstest(values, lambda x: np.interp(x, grid, cdf)).pvalue > 0.01


def test_step_matches_nuts(nuts_reference):
    model = hierarchy_model(chain(30, 10))

    def summaries(**keywords):
        logits = sample(model, **keywords).posterior["logits"].values
        weights = np.add.reduceat(special.softmax(logits, -1), [0, 15, 20, 23, 26, 30, 41], -1)
        return {"weights": weights, "logits": logits[..., ::6]}

    def recipe(**run):
        return summaries(step=pm.NUTS(model=model, target_accept=0.9), **run)

    nuts_reference(model, recipe).assert_matches(summaries())


def test_what_the_step_would_ignore_is_refused():
    with hierarchy_model(chain(30, 5)) as model:
        pm.Potential("extra", model["logits"][0])
    with pytest.raises(ValueError, match="'extra'"):
        sample(model)


def test_pair_table_agrees_with_pair_draws(hierarchy_fit):
    table = bc.pairs(hierarchy_fit)
    draws = (
        bc.pair_draws(hierarchy_fit, table).posterior["correlation"].values.reshape(-1, len(table))
    )
    error = draws.std(axis=0) / np.sqrt(len(draws))
    assert (np.abs(draws.mean(axis=0) - table["correlation"]) < 4 * error).all()
    assert np.mean(draws < table["correlation_low"].to_numpy()) == pytest.approx(0.025, abs=0.006)
    np.testing.assert_allclose((draws > 0.3).mean(axis=0), table["probability"], atol=0.1)


def test_sparse_strong_correlations_survive():
    coverage, false_share, power, error = figures("modules", 20, 5, p=200)
    assert coverage > 0.92 and false_share < 0.07 and power > 0.7
    assert error < figures("modules", 20, 5, p=200, parent="normal")[3] / 4


@pytest.mark.long
@pytest.mark.parametrize("generator", ["t5", "market", "factor"])
def test_calibration_with_shared_samples_and_heavy_tails(generator):
    coverage, false_share, _, _ = figures(generator, 50, 12)
    assert coverage > 0.92 and false_share < 0.07


@pytest.mark.parametrize("n", [4, 6, 20])
@pytest.mark.parametrize("marginals", ["normal", "copula"])
def test_noise_gives_no_edges(n, marginals):
    assert all(
        bc.edges(hierarchy(noise(n, 150, seed), marginals=marginals)).empty for seed in range(2)
    )


def test_no_loss_to_pearson_in_thousands_of_samples():
    data, truth = bc.simulate("factor", 3000, 40, 0)
    pearson = np.mean((data.corr() - truth).to_numpy()[np.triu_indices(40, 1)] ** 2)
    assert figures("factor", 3000, 1, p=40)[3] < 1.02 * pearson


def test_three_variables():
    data = chain(40, 2, rho=0.85).assign(other=noise(40, 1, 5)["v0"])
    assert edge_set(bc.edges(hierarchy(data))) == {frozenset(("v0", "v1"))}


@pytest.mark.parametrize("parent", ["mixture", "normal"])
def test_a_perfect_pair_does_not_move_the_parent(parent):
    data = noise(12, 40)
    before = bc.pairs(hierarchy(data, parent=parent, marginals="normal"))
    data["v39"] = -2 * data["v38"]
    after = bc.pairs(hierarchy(data, parent=parent, marginals="normal"))
    assert np.isfinite(after.select_dtypes("number")).all(axis=None)
    assert (
        np.abs(after["correlation"] - before["correlation"])[before["target"] != "v39"].mean()
        < 0.01
    )


@pytest.mark.long
def test_intervals_cover_with_missing_cells():
    def holes(data):
        data = data.mask(np.random.default_rng(0).random(data.shape) < 0.3)
        data.iloc[0] = np.nan
        return data

    coverage, false_share, power, _ = figures("factor", 60, 8, p=50, change=holes)
    assert coverage > 0.92 and false_share < 0.07 and power > 0.05


def test_a_pair_without_shared_samples_gets_the_parent():
    data, _ = bc.simulate("market", 200, 12, 0)
    data.iloc[:100, 0] = data.iloc[98:, 1] = np.nan
    table = bc.pairs(hierarchy(data))
    assert table["correlation"][0] == pytest.approx(table["correlation"].mean(), abs=0.05)
    assert (table["correlation_high"] - table["correlation_low"]).idxmax() == 0


def test_full_order_partial_correlations():
    data = chain(500, 8)
    fit = hierarchy(data, measure="partial")
    table, precision = bc.pairs(fit), np.linalg.inv(data.cov())
    sample_partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    upper = np.triu_indices(8, 1)
    assert edge_set(bc.edges(fit)) == {frozenset((f"v{k}", f"v{k + 1}")) for k in range(7)}
    np.testing.assert_allclose(table["partial"], sample_partial[upper], atol=0.1)
    np.testing.assert_allclose(table["correlation"], data.corr().to_numpy()[upper], atol=0.06)
    assert fit["pair_counts"]["dof"][-1] == 500 - 6 - 3


def test_limited_order_partial_correlations():
    data = noise(100, 7)
    data.iloc[:, 1:] += 2 * data[["v0"]].to_numpy()
    fit = hierarchy(data, measure="partial", given="v0")
    assert bc.edges(fit).empty and bc.pairs(fit)["correlation"].min() > 0.6
    assert "v0" not in bc.correlation_matrix(fit)


def test_too_few_samples_for_full_order_points_to_selection():
    with pytest.raises(ValueError, match=r"at least 22 samples.*fit_selection"):
        hierarchy(noise(15, 20), measure="partial")


@pytest.mark.parametrize("cuts", [(None, 0), (0, 0), (None, 1.28), (1.28, 1.28), (0, -1.28)])
@pytest.mark.parametrize("rho", [0.8, -0.5])
def test_the_latent_correlation_of_binary_columns_is_covered(cuts, rho):
    data = chain(5000, 2, rho).join(noise(5000, 4, 1).iloc[:, 2:])
    for name, cut in zip(("v0", "v1"), cuts, strict=True):
        data[name] = data[name] if cut is None else data[name] > cut
    row = bc.pairs(hierarchy(data), ci_prob=0.99).iloc[0]
    assert row["correlation_low"] < rho < row["correlation_high"]
    assert row["correlation"] == pytest.approx(rho, abs=0.1)
