"""The analyses of a selection fit read it as it was fitted."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_mean, chain, edge_set, noise, selection

import bayescorr as bc
from bayescorr.cli.arguments import parser
from bayescorr.cli.inputs import Inputs
from bayescorr.refitting import refit
from bayescorr.registry import posterior_of

QUIET = {"cores": 1, "progressbar": False, "random_seed": 0}
EFFECTS = {frozenset((name, "treated")) for name in ("v0", "v1", "v2")}


def trial(seed):
    treated = np.random.default_rng(seed).integers(2, size=400)
    return (noise(400, 4, seed + 9) + 2 * np.outer(treated, [1, 1, 1, 0])).assign(treated=treated)


@pytest.fixture(scope="module")
def trial_fit():
    return selection(trial(0), factors=0)


def test_a_cause_is_read_alike_in_a_second_study(trial_fit):
    assert edge_set(bc.edges(trial_fit)) == EFFECTS
    assert not bc.replication(trial_fit, trial(1))["differs"].any()
    thresholded = selection(trial(1), factors=0, causes=[])
    table = bc.differences(trial_fit, thresholded, paired=False, fdr=None)
    assert (table["raw_a"] - table["raw_b"]).abs().max() < 0.25
    assert bc.difference_test(trial_fit, thresholded, paired=False, shuffles=49)["p_value"] > 0.05


def test_a_cause_keeps_its_effect_in_predictions_and_simulations(trial_fit):
    data = trial(0)
    predicted = bc.predict(trial_fit, pd.DataFrame({"treated": [0, 1]}))["v0"]
    np.testing.assert_allclose(predicted, data.groupby("treated")["v0"].mean(), atol=0.1)
    full = bc.diagnostics.posterior_predictive(trial_fit, 20, random_seed=0)
    posterior = posterior_of(trial_fit)
    matrix, rng = posterior.correlation(np.arange(5)), np.random.default_rng(0)
    for tables in (
        full["posterior_predictive"]["x"].values.reshape(-1, 400, 5),
        [posterior.rows.new_study(matrix, 4000, rng).values],
    ):
        found = np.mean([np.corrcoef(x[:, 0], x[:, 4])[0, 1] for x in tables])
        assert found == pytest.approx(data["v0"].corr(data["treated"]), abs=0.04)


def test_a_cause_is_found_before_the_weights_replace_the_rows():
    fit = selection(trial(0), weights=np.linspace(0.9, 1.1, 400), factors=0)
    assert edge_set(bc.edges(fit)) == EFFECTS and fit["table"].sizes["observation"] > 350


def test_a_survey_is_planned_with_its_design_effect():
    data, weights = chain(600, 6, 0.4), np.exp(noise(600, 1, 1)["v0"])
    fit = bc.fit_hierarchy(data, weights=weights, draws=200, **QUIET)
    plain = bc.fit_hierarchy(data, draws=200, **QUIET)
    weighted, unweighted = (bc.plan(x, 600, **QUIET)["power"].item() for x in (fit, plain))
    assert weighted < unweighted - 0.15


def test_prior_edges_are_no_evidence_beside_factors():
    data = noise(120, 6) + noise(120, 1, 1).to_numpy()
    fit = selection(data, factors=1, prior_edges=[("v0", "v1", 0.9)])
    table = bc.evidence(fit, min_strength=0.1).set_index(["source", "target"])["bayes_factor"]
    assert table.index[table.isna()].tolist() == [("v0", "v1")]
    assert bc.evidence(fit, var_name="residual")["bayes_factor"].notna().all()


def test_an_empty_residual_graph_can_be_extended_and_stays_chosen():
    data = noise(200, 6) + 1.5 * noise(200, 1, 1).to_numpy()
    fit = bc.as_fit(selection(data, factors=1, eta=1, draws=50), "residual")
    assert 0 in fit["posterior"]["links"].values[:, -1]
    assert bc.edges(bc.extend(fit, 20, **QUIET)).empty


def test_a_fold_of_few_subjects_keeps_their_means():
    subject = np.repeat(np.arange(6), 20)
    data = noise(120, 3) + 4 * noise(6, 1, 1).to_numpy()[subject]
    fit = selection(data, groups=subject, level="within", marginals="normal", factors=0, draws=20)
    posterior = posterior_of(fit)
    fold = refit(posterior, posterior.table.rows(subject < 3), short=True, cores=1, random_seed=0)
    assert bc.pairs(fold)["correlation"].abs().max() < 0.3


def test_edges_beside_a_variable_that_the_second_study_lacks_are_left_out(selection_fit):
    with pytest.warns(UserWarning, match="without 'v0', which the second study lacks"):
        table = bc.replication(selection_fit, chain(120, 8, seed=1).drop(columns="v0"))
    assert len(table) and "v1" not in table[["source", "target"]].to_numpy()


def test_a_list_of_fits_takes_no_further_one(selection_fit):
    with pytest.raises(ValueError, match="in one list or dict"):
        bc.difference_test([selection_fit, selection_fit], selection_fit)


def test_the_rows_of_another_group_are_gaps_in_a_series():
    arm = np.where(np.arange(200) % 10 < 7, "a", "b")
    chain(200, 3).assign(arm=arm).to_csv("a.csv", index=False)
    line = "hierarchy a.csv --time --compare arm --draws 50 --cores 1 --quiet --out out"
    inputs = Inputs.of(parser().parse_args(line.split()))
    table = posterior_of(inputs.fit("hierarchy", arm == "a")).table
    assert np.diff(table.layout.occasion).max() > 1


def test_a_tiny_prior_on_a_strong_pair_leaves_the_others_as_a_ban_does():
    precision = np.eye(4)
    precision[[0, 1, 0, 2, 1, 3], [1, 0, 2, 0, 3, 1]] = np.repeat([-0.6, -0.15, -0.15], 2)
    data = noise(400, 4) @ np.linalg.cholesky(np.linalg.inv(precision)).T
    fits = [selection(data, prior_edges=[("0", "1", x)], draws=600) for x in (0, 1e-60)]
    assert_same_mean(*(bc.pair_draws(x, bc.pairs(x)[1:]).posterior["W"] != 0 for x in fits))
    assert fits[1]["links"]["probability"][:, 0].max() < 1e-6


def test_a_required_edge_far_out_in_its_slab_is_certain():
    fit = selection(chain(20_000, 3, rho=0.9), prior_edges=[("v0", "v1", 1.0)], eta=2000, draws=50)
    assert (fit["links"]["probability"][:, 0] == 1).all()


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_a_change_from_baseline_is_collinear_with_its_measurement(gaps):
    subject, data = np.repeat(np.arange(40), 8), chain(320, 4)
    data["change"] = data["v1"] - data["v1"].groupby(subject).transform("first")
    data = data.mask(np.random.default_rng(0).random(data.shape) < gaps)
    with pytest.raises(ValueError, match="'v1', 'change' are exactly collinear within subjects"):
        selection(data, groups=subject, level="within", marginals="normal")


def test_age_and_visit_are_collinear_within_subjects():
    subject, visit = np.divmod(np.arange(320), 8)
    data = chain(320, 4).assign(visit=visit, age=visit + 50 + 9 * np.sin(subject))
    with pytest.raises(ValueError, match="'visit', 'age' are exactly collinear within subjects"):
        selection(data, groups=subject, level="within", marginals="normal")


def test_weights_refuse_a_follow_up_question_beside_its_filter():
    data = chain(300, 4).assign(smokes=np.tile([0, 1], 150))
    data["v0"] = data["v0"].where(data["smokes"] == 1)
    with pytest.raises(ValueError, match="in which both vary, unlike 'smokes', 'v0'"):
        selection(data, weights=np.linspace(1, 2, 300))
