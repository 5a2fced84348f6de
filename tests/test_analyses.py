"""Modules, centrality, two blocks, differences and prediction."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import (
    SEED,
    assert_keeps_its_level,
    chain,
    checked,
    edge_set,
    hierarchy,
    noise,
    sample,
    selection,
)
from hypothesis import given
from hypothesis import strategies as st
from modules import planted
from scipy import special
from sklearn.metrics import adjusted_rand_score

import bayescorr as bc
from bayescorr.pairwise import blocks
from bayescorr.pairwise.clustering import NONE, Clustering
from bayescorr.pairwise.scores import Scores
from bayescorr.posteriors.hierarchy import one_matrix

BOTH = pytest.mark.parametrize("fit_of", [hierarchy, selection])


@pytest.fixture(scope="module")
def study():
    """Three modules, of which the second is the mirror image of the first, among noise."""
    values, truth = planted(np.random.default_rng(0), 80, [60, 30], 80)
    truth[np.flatnonzero(truth == 1)[:20]] = 3
    data = noise(*values.shape) * 0 + np.where(truth == 3, -values, values)
    return data, pd.Series(truth, data.columns), hierarchy(data)


def test_modules_are_signed_and_leave_noise_out(study):
    _, truth, fit = study
    found = bc.modules(fit)
    assert adjusted_rand_score(truth, found["module"].reindex(truth.index, fill_value=0)) > 0.93
    assert found["module"].max() == 3 and (found["membership"] > 0).all()
    assert found["stability"].median() > 0.9 > found["stability"].min()
    assert bc.modules(fit, signed=False)["module"].max() == 2
    assert bc.modules(fit, min_size=25)["module"].max() == 2


@given(st.sampled_from([(8, 500), (20, 1000), (30, 12), (200, 60)]), st.integers(0, 99))
def test_noise_has_no_modules_and_one_factor_has_one(shape, seed):
    def labels(values):
        rules = Clustering(Scores.from_values(values, 0).correlation_columns(), 5, 0.8, 0.55, True)
        return rules.refined(rules.cores())

    values = noise(*shape, seed).to_numpy()
    assert (labels(values) == NONE).all()
    assert labels(values + 2 * noise(shape[0], 1, seed + 1).to_numpy()).max() <= 0


def test_a_module_split_by_force_is_unstable():
    data = noise(40, 120) + noise(40, 1, 1).to_numpy() * 1.2
    data.iloc[:, :60] += 0.75 * noise(40, 1, 2).to_numpy()
    data.iloc[:, 60:] += 0.75 * noise(40, 1, 3).to_numpy()
    fit = hierarchy(data)
    merged, split = 0.5, 0.99
    for _ in range(10):  # Bisect to the threshold at which the two only just stay apart.
        middle = (merged + split) / 2
        apart = bc.modules(fit, merge_above=middle, repeats=0)["module"].max() == 2
        merged, split = (merged, middle) if apart else (middle, split)
    barely, surely = (bc.modules(fit, merge_above=x)["stability"].mean() for x in (split, 0.99))
    assert barely < 0.85 and surely > 0.95


def test_eigengenes_traits_and_hubs_within_modules(study):
    data, truth, fit = study
    modules, signal = truth[truth > 0], data.loc[:, truth == 2].mean(axis=1)
    summaries = bc.eigengenes(fit, modules)
    assert summaries.index.equals(data.index) and summaries[2].corr(signal) > 0.99
    np.testing.assert_allclose(summaries.std(), 1, rtol=1e-4)
    traits = noise(80, 4, 5).assign(
        dose=signal.mask(signal.index == "s3") + 0.3 * noise(80, 1, 6)["v0"],
        stage=pd.cut(signal, 3, labels=["early", "middle", "late"]).astype(str),
    )
    table = bc.module_traits(fit, modules, traits[::-1])
    found = table[(table["q_value"] <= 0.05) & (table["probability"] > 0.5)]
    assert set(found["source"]) == {2} and len(table) == 8 * table["q_among"][0] == 3 * 8
    assert set(found["target"]) == {"dose", "stage[early]", "stage[late]"}
    hubs, edges = bc.hubs(fit, modules=modules), bc.edges(fit)
    within = truth[edges["source"]].to_numpy() == truth[edges["target"]].to_numpy()
    assert hubs["module_degree"].sum() == 2 * (within & (truth[edges["source"]] > 0)).sum()
    assert hubs["module"].is_monotonic_increasing and len(hubs) == 90


def test_hubs_put_the_most_connected_first():
    data = noise(600, 10)
    data.iloc[:, 1:7] += 0.3 * data[["v0"]].to_numpy()
    data["v9"] += 3 * data["v8"]
    fit = selection(data)
    assert bc.hubs(fit).index[0] == "v0" != bc.hubs(fit, by="average_rank").index[0]
    assert bc.hubs(fit, strengths=0.5)["degree"].sum() == 2


@BOTH
def test_centralities_cover_the_truth(fit_of):
    matrix = 0.7 ** np.abs(np.subtract.outer(range(6), range(6)))
    precision, flip, sides = np.linalg.inv(matrix), [1, 1, -1, 1, 1, 1], np.arange(6) // 3
    partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    weights = (matrix if fit_of is hierarchy else partial) * (1 - np.eye(6)) * np.outer(flip, flip)
    truth = {
        "strength": np.abs(weights).sum(axis=1),
        "expected_influence": weights.sum(axis=1),
        "bridge_strength": np.abs(weights * (sides[:, None] != sides)).sum(axis=1),
        "predictability": 1 - 1 / np.diag(np.linalg.inv(matrix)),
    }
    covered = []
    for seed in range(8):
        data = chain(300, 6, seed=seed) * flip
        table = bc.centrality(fit_of(data), communities=pd.Series(sides, data.columns)).sort_index()
        covered.append(
            [
                (table[f"{k}_low"] <= x + 1e-9) & (x <= table[f"{k}_high"] + 1e-9)
                for k, x in truth.items()
            ]
        )
        # The two ends share a pair so weak that their intervals also allow for its being none.
        widths = table["strength_high"] - table["strength_low"]
        assert widths[1:-1].max() < 0.8 and widths.max() < 0.9
    assert np.mean(covered, axis=(0, 2)).min() > 0.83 and np.mean(covered) > 0.9


def test_predictability_allows_for_what_binary_items_hide():
    precision = np.linalg.inv(0.6 ** np.abs(np.subtract.outer(range(10), range(10))))
    true, covered = 1 - 1 / np.diag(precision), []
    for seed in range(5):
        latent = noise(150, 10, seed) @ np.linalg.cholesky(np.linalg.inv(precision)).T
        table = bc.centrality(hierarchy(1 * (latent > 0.5))).sort_index()
        covered += [*(table["predictability_low"] < true) & (true < table["predictability_high"])]
    assert np.mean(covered) > 0.9


def test_two_blocks_have_a_parent_of_their_own():
    genes = noise(30, 60) + 1.5 * noise(30, 1, 1).to_numpy()
    others = (noise(30, 40, 2) + 1.5 * noise(30, 1, 3).to_numpy()).add_prefix("m")
    assert bc.edges(hierarchy(genes, against=others)).empty
    genes["v7"], others["mv3"] = (own := noise(30, 1, 4)["v0"]), own + 0.2 * noise(30, 1, 5)["v0"]
    fit = hierarchy(genes, against=others[::-1])
    table = bc.pairs(fit)
    assert edge_set(bc.edges(fit)) == {frozenset(("v7", "mv3"))} and bc.check(fit).ok
    assert len(table) == 2400 == bc.edges(fit, variables=["v7", "mv3"])["q_among"][0]
    assert len(bc.neighbors(fit, "mv3")) == 60 and len(bc.evidence(fit)) == 2400
    assert set(bc.hubs(fit).index[:2]) == {"v7", "mv3"}
    assert bc.centrality(fit).loc[["v7", "mv3"], "strength_low"].min() > 0.8
    assert bc.plots.parent(fit).has_data() and bc.plots.network(fit).has_data()
    with pytest.raises(ValueError, match="no matrix"):
        bc.correlation_matrix(fit)
    with pytest.raises(ValueError, match="Both tables have 'v0'"):
        hierarchy(genes, against=genes[["v0"]])


@given(st.integers(1, 12), st.integers(1, 9), st.integers(1, 9))
def test_a_pass_over_two_blocks_meets_each_pair_once(block, first, second):
    table = checked(noise(20, first), against=noise(20, second, 1).add_prefix("b"))
    scores, workers = Scores.of(table), blocks.Workers(block=block)
    counts = blocks.histogram(scores, workers).ravel()
    degrees = blocks.variable_sums(scores, np.ones(len(counts)), workers)
    assert counts.sum() == first * second and list(degrees) == [second] * first + [first] * second


@pytest.fixture(scope="module")
def changed():
    """The first module of five loosens; the second stays."""
    data = noise(300, 30)
    shared = noise(300, 2, 1).to_numpy()[:, np.arange(10) // 5]
    shared[150:, :5] *= 0.2
    data.iloc[:, :10] += 1.5 * shared
    return hierarchy(data[:150]), hierarchy(data[150:])


def test_a_subset_of_differences_is_a_part_of_the_whole(changed):
    names, whole = ["v0", "v1", "v20"], bc.differences(*changed, fdr=None)
    inside = whole[whole["source"].isin(names) & whole["target"].isin(names)]
    part = bc.differences(*changed, fdr=None, variables=names)
    pd.testing.assert_frame_equal(part, inside.reset_index(drop=True))
    assert {*whole["source"][:10], *whole["target"][:10]} == {f"v{k}" for k in range(5)}
    assert (
        len(bc.differences(*changed)) in (10, 11)
        and bc.differences(*changed, variables=["v0"]).empty
    )
    assert (whole["change_high"] - whole["change_low"]).min() > 0.03
    assert ((whole["change_low"] < 0) & (whole["change_high"] > 0))[10:].mean() > 0.98


def test_networks_differ_as_a_whole_and_by_module(changed):
    assert bc.difference_test(*changed, shuffles=99)["p_value"] <= 0.02
    table = bc.module_differences(*changed, {f"v{k}": k // 5 for k in range(10)}, shuffles=99)
    assert table["q_value"][0] < 0.05 < table["q_value"][1]
    assert table["change_low"][0] < 0.083 - 0.692 < table["change_high"][0] < -0.4


def test_the_overall_test_keeps_its_level(replicates):
    rng, p_values = np.random.default_rng(SEED), []
    for _ in range(replicates(40)):
        table = bc.simulate("market", 80, 8, rng)[0]
        fits = [hierarchy(x, draws=2, tune=2, chains=1) for x in (table[:30], table[30:])]
        p_values.append(bc.difference_test(*fits, shuffles=39)["p_value"])
    assert_keeps_its_level(p_values, shuffles=39)


def test_censoring_one_group_changes_nothing():
    data = noise(600, 12) + 1.3 * noise(600, 1, 1).to_numpy()
    fits = hierarchy(data[:300]), hierarchy(data[300:].clip(lower=0.9))
    assert bc.differences(*fits).empty and bc.difference_test(*fits, shuffles=99)["p_value"] > 0.01


def test_the_step_samples_the_parent_of_differences(nuts_reference):
    model = bc.models.difference_model(np.append(noise(200, 1), [6, -9, 4, 12]), 1.0)

    def weights(**keywords):
        logits = sample(model, **keywords).posterior["logits"].values
        return {"weights": special.softmax(logits, axis=-1)}

    reference = nuts_reference(model, lambda **run: weights(step=pm.NUTS(model=model), **run))
    reference.assert_matches(weights())


@BOTH
@pytest.mark.parametrize(
    "margin",
    [lambda x: 10 + 3 * x, np.exp, lambda x: np.round(1.2 * x).clip(-2, 2), lambda x: x.clip(0)],
    ids=["normal", "skewed", "ordinal", "censored"],
)
def test_predictions_are_on_the_datas_scale_and_their_intervals_cover(fit_of, margin):
    data = margin(chain(700, 5, 0.8))
    train, test = data[:200], data[200:]
    hidden = noise(500, 5, 1).to_numpy() > 0.7
    filled, low, high = bc.predict(fit_of(train), test.mask(hidden).iloc[:, ::-1], ci_prob=0.9)
    filled, low, high = (x[test.columns].to_numpy() for x in (filled, low, high))
    np.testing.assert_array_equal(filled[~hidden], test.to_numpy()[~hidden])
    assert ((low <= test) & (test <= high)).to_numpy()[hidden].mean() > 0.86
    assert (high - low)[hidden].mean() < 0.8 * np.ptp(np.quantile(train, [0.05, 0.95]))
    ours, of_means = (np.mean((test - x).to_numpy()[hidden] ** 2) for x in (filled, train.mean()))
    assert ours < 0.7 * of_means
    assert train["v0"].nunique() > 5 or np.isin(filled, np.unique(train)).all()


def test_a_fits_own_cells_are_filled_given_their_covariates():
    batch = np.arange(100) % 2
    data = chain(100, 4) + 10 * batch[:, None]
    data.iloc[:2] = np.nan
    fit = hierarchy(data, covariates=batch)
    np.testing.assert_allclose(bc.predict(fit)[:2].T, [[0, 10]] * 4, atol=0.6)
    assert bc.predict(fit, pd.DataFrame({"v0": [10.0], "who": ["a"]}))["v3"][0] > 8
    with pytest.raises(ValueError, match="no variable 'x'"):
        bc.predict(fit, pd.DataFrame({"x": [1.0]}))


@pytest.mark.parametrize("generator", ["factor", "modules"])
def test_the_matrix_of_low_rank_is_positive_definite_and_about_as_good(monkeypatch, generator):
    data, truth = bc.simulate(generator, 20, 150, 0)
    fit = hierarchy(data)
    decomposed = bc.correlation_matrix(fit)
    monkeypatch.setattr(one_matrix, "DECOMPOSED_VARIABLES", 0)
    matrix = bc.correlation_matrix(fit)
    assert np.linalg.eigvalsh(matrix)[0] > 0.05 and np.allclose(matrix, matrix.T)
    assert np.mean((matrix - truth) ** 2) < 1.35 * np.mean((decomposed - truth) ** 2)


def test_weak_members_of_correlated_modules_are_kept():
    values, truth = planted(np.random.default_rng(7), 200, [90, 60, 30], 0, (0.4, 0.8), 0.3)
    rules = Clustering(Scores.from_values(values, 0).correlation_columns(), 5, 0.8, 0.55, True)
    assert adjusted_rand_score(truth, rules.refined(rules.cores())) > 0.9
