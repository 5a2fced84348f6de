"""Every analysis goes through the row model, and is right for each term or is refused."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from helpers import SEED, chain, checked, hierarchy, noise, sample, selection
from hypothesis import given
from hypothesis import strategies as st
from test_from_the_fit import BRIEF, SETS, modular

import bayescorr as bc
from bayescorr.registry import posterior_of
from bayescorr.results.traits import _posterior
from bayescorr.rows import terms
from bayescorr.rows.estimates import ResidualEstimates
from bayescorr.rows.model import RowModel
from bayescorr.rows.operations import NEEDS

PACKAGE = Path(bc.__file__).parent
CHAIN = 0.6 ** np.abs(np.subtract.outer(np.arange(4), np.arange(4)))
UPPER = np.triu_indices(4, 1)


@pytest.mark.parametrize("layer", ["results", "diagnostics", "plots", "cli"])
def test_no_analysis_reaches_past_the_row_model(layer):
    """The import contract cannot see what is reached through an attribute."""
    beyond = re.compile(r"(posterior|rows|observed|verdict)\.(table|settings|(marginal_)?scores)$")
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute | ast.Subscript):
                text = ast.unparse(node)
                assert not beyond.search(text) and not text.endswith("['table']"), (path, text)


def test_a_new_term_is_refused_by_every_analysis():
    class Censored(terms.Term):
        name, way_on = "censored cells", "Wait."

    rows = RowModel(checked(chain(30, 3)), (Censored,))
    for analysis in NEEDS:
        with pytest.raises(ValueError, match=r"a fit of censored cells does not allow\. Wait\."):
            rows.require(analysis)


def test_the_manual_lists_what_each_term_refuses():
    manual = (PACKAGE.parent / "docs/results.md").read_text(encoding="utf-8")
    for term in vars(terms).values():
        if isinstance(term, type) and issubclass(term, terms.Term) and term.operations:
            refused = terms.refused_analyses(term)
            names = [x.lower() if " " in x else f"`{x}`" for x in refused]
            row = f"| {term.name[0].upper()}{term.name[1:]} | {', '.join(names)} |"
            assert not refused or row in manual, row


def own_model(data):
    with pm.Model(coords={"a": data.columns, "b": data.columns}) as model:
        pm.MvNormal("y", 0, tau=bc.models.SparsePrecision("W", 4, dims=("a", "b")), observed=data)
    return sample(model, 60, tune=30, chains=1)


SUBJECT = np.arange(90) // 3
FITS = {
    terms.WithinSubjects: lambda x: selection(x, groups=SUBJECT, level="within", **BRIEF),
    terms.BetweenSubjects: lambda x: hierarchy(x + x.to_numpy()[SUBJECT], groups=SUBJECT),
    terms.Matrix: lambda x: hierarchy(x.corr(), n=90),
    terms.Weights: lambda x: hierarchy(x, weights=1 + SUBJECT % 2),
    terms.WeightedRanks: lambda x: hierarchy(x, weights=1 + SUBJECT % 2, marginals="copula"),
    terms.OwnModel: own_model,
    terms.RawCounts: lambda x: hierarchy(
        np.exp(2 + x).round(), marginals="counts", depth=np.ones(90)
    ),
    terms.TwoTables: lambda x: hierarchy(x.iloc[:, :2], against=x.iloc[:, 2:]),
    terms.RemovedFactors: lambda x: hierarchy(x, factors=1),
    terms.ResidualNetwork: lambda x: bc.as_fit(selection(x, factors=1, **BRIEF), "residual"),
    terms.MissingCells: lambda x: selection(x.round().mask(np.eye(90, 4) > 0), **BRIEF),
}
PAIR = {"a": ["v0", "v1", "v2"]}
ANALYSES = {
    "modules": lambda a, b: bc.modules(a, repeats=1),
    "preservation": lambda a, b: bc.preservation(a, b, PAIR, shuffles=19),
    "eigengenes": lambda a, b: bc.eigengenes(a, PAIR),
    "module_traits": lambda a, b: bc.module_traits(a, PAIR, noise(90, 1, 7)["v0"]),
    "bagged_ranks": lambda a, b: bc.bagged_ranks(a, "v0", repeats=2),
    "differences": lambda a, b: bc.differences(a, b, paired=False),
    "difference_test": lambda a, b: bc.difference_test(a, b, paired=False, shuffles=19),
    "module_differences": lambda a, b: bc.module_differences(a, b, PAIR, paired=False, shuffles=19),
    "paired=True": lambda a, b: bc.difference_test(a, b, paired=True, shuffles=19),
    "replication": lambda a, b: bc.replication(a, b),
    "A second table": lambda a, b: bc.replication(a, chain(40, 4, seed=5)),
    "predict": lambda a, b: bc.predict(a),
    "covariance_matrix": lambda a, b: bc.covariance_matrix(a),
    "held_out": lambda a, b: bc.held_out(a, folds=2, cores=1, progressbar=False),
    "A replicated table": lambda a, b: posterior_of(a).rows.simulate(
        CHAIN, np.random.default_rng()
    ),
    "plan": lambda a, b: posterior_of(a).rows.equivalent_size(50),
}


@pytest.mark.filterwarnings("ignore::bayescorr.messages.DataWarning")
@pytest.mark.parametrize("term", FITS, ids=lambda term: term.__name__)
def test_each_analysis_answers_or_is_refused_as_its_terms_declare(term):
    first, second = (FITS[term](chain(90, 4, seed=seed)) for seed in (0, 1))
    assert set(ANALYSES) == set(NEEDS)
    assert term in map(type, posterior_of(first).rows.terms)
    for name, analysis in ANALYSES.items():
        if term.refusal(name):
            with pytest.raises(ValueError, match=re.escape(term.way_on)):
                analysis(first, second)
        else:
            assert analysis(first, second) is not None


@pytest.mark.parametrize("covariate", [False, True], ids=["plain", "covariate"])
@pytest.mark.parametrize("gaps", [False, True], ids=["complete", "missing cells"])
@pytest.mark.parametrize("margin", ["normal", "items"])
def test_simulated_rows_give_back_their_matrix(margin, gaps, covariate):
    """The rows are completed under a matrix that is too weak, which the estimate must undo."""
    rng, dose = np.random.default_rng(SEED), noise(1500, 1, 1)
    data = noise(1500, 4) + covariate * dose.to_numpy()
    data = data.round().clip(-1, 1) if margin == "items" else data
    data = data.mask(gaps & (noise(1500, 4, 2) > 0.8))
    table = checked(data, covariates=dose if covariate else None)
    values = RowModel(table).simulate(CHAIN, rng, np.ones((len(table.terms), 4)), np.full(4, 2.0))
    start = CHAIN**1.2
    rows = RowModel(replace(table, values=values)).normal_rows(start, rng)
    z, dof = ResidualEstimates.of(rows, start).pairs(*UPPER)
    true = np.arctanh(bc.models.partial_correlation(np.linalg.inv(CHAIN))[UPPER])
    assert np.abs((z - true) * np.sqrt(dof)).max() < 4 and dof.min() > 200


def test_cells_that_are_missing_at_random_in_one_group_are_no_difference():
    complete, other = chain(400, 4, 0.8, [SEED, 0]), chain(400, 4, 0.8, [SEED, 1])
    other["v1"] = other["v1"].mask(other["v0"] > 0)
    fits = [selection(x, factors=0, **BRIEF) for x in (complete, other)]
    assert bc.difference_test(*fits, paired=False)["largest"] < 4
    assert bc.differences(*fits, paired=False).empty
    assert not bc.replication(fits[0], other, fdr=0.002)["differs"].any()
    with pytest.raises(ValueError, match="Whether a cell is missing depends"):
        bc.replication(hierarchy(complete), other)


@pytest.mark.parametrize("fit_of", [hierarchy, selection])
def test_a_module_within_subjects_is_none_between_them(fit_of):
    subject = np.arange(300) // 2
    between, within = modular(150, 0, loose=[1, 2]), modular(300, 1, loose=[0, 2])
    data = (between.to_numpy()[subject] + 1.2 * within).iloc[:, :20]
    first, second = (fit_of(x, groups=subject[:150], **BRIEF) for x in (data[:150], data[150:]))
    assert set(bc.modules(fit_of(data, groups=subject, **BRIEF), min_size=4).index) == set(SETS[0])
    found = bc.preservation(first, second, {k: SETS[k] for k in (0, 1)}, fdr=0.01)
    assert not found["preserved"][1] and found["density_other"][1] < 0.2  # The means have 0.4.


def test_a_wide_fit_keeps_its_forecast_on_its_own_rows():
    data = chain(50, 60, 0.55) + noise(50, 1, 3).to_numpy()
    fit = selection(data, factors=1, **BRIEF)
    rng, within = np.random.default_rng(SEED), 0
    for matrix in posterior_of(fit).correlation_draws(5):
        rows = pd.DataFrame(rng.multivariate_normal(np.zeros(60), matrix, 30), columns=data.columns)
        found = bc.replication(fit, rows, ci_prob=0.99).attrs
        within += found["expected_low"] <= found["replicated"] <= found["expected_high"]
    assert within >= 4 and found["expected"] < 0.9 * found["edges"]


@pytest.mark.parametrize("analysis", [bc.replication, bc.preservation])
def test_a_fits_own_samples_are_no_second_study(analysis, fit, data):
    for other in (fit, data, pd.concat([data[:30], chain(50, 8, seed=1).add_prefix("b", axis=0)])):
        with pytest.raises(ValueError, match="must be independent"):
            analysis(fit, other)


def test_a_cause_enters_the_covariance_as_it_is():
    cause = 1.0 * (np.arange(1500) % 4 == 0)
    data = (noise(1500, 3) + 1.5 * cause[:, None]).assign(cause=cause)
    fit = selection(data, causes=["cause"], marginals="copula", factors=0, **BRIEF)
    np.testing.assert_allclose(bc.covariance_matrix(fit)["cause"], data.cov()["cause"], rtol=0.08)


def test_replicates_of_ranks_follow_the_covariates_once():
    dose = noise(200, 1, 1)["v0"]
    data = np.exp(noise(200, 2).add(0.6 * dose, axis=0))
    rows = RowModel(checked(data, covariates=dose))
    replicate = rows.simulate(np.eye(2), np.random.default_rng(SEED), np.ones((2, 2)), np.ones(2))
    np.testing.assert_allclose(np.sort(replicate, axis=0), np.sort(data, axis=0))
    assert np.corrcoef(np.log(replicate).T, dose)[2, :2] == pytest.approx(0.51, abs=0.17)


def test_fits_that_hold_the_same_groups_in_different_ways_are_compared():
    subject = np.arange(90) // 30
    data = chain(90, 4) + 3 * noise(3, 4, 1).to_numpy()[subject]
    design = {"groups": subject, "level": "within", "marginals": "normal"}
    fits = {
        "hierarchy": hierarchy(data, **design),
        "zeros in L": selection(data, zeros="L", **design, **BRIEF),
        "independence": bc.fit_independence(data, **design, **BRIEF, progressbar=False),
    }
    ranking = bc.compare(fits, folds=3, cores=1, progressbar=False)
    assert ranking.index[-1] == "independence" and abs(ranking["elpd_diff"].iloc[1]) < 10
    fits["other"] = hierarchy(data, **design | {"groups": np.arange(90) // 45}, independent=True)
    with pytest.raises(ValueError, match="different groups"):
        bc.compare(fits)


def test_a_traits_rows_do_not_depend_on_the_other_traits():
    litter = np.arange(120) // 10
    data = modular(120, 0) + modular(12, 1).to_numpy()[litter]
    sheet = {
        "size": data["v0"],
        "diet": litter % 2,
        "born": litter.astype(str),
        "x": data["v9"] ** 3,
    }
    fit, traits = hierarchy(data, independent=True), pd.DataFrame(sheet, data.index)
    with pytest.warns(bc.DataWarning):
        among = bc.module_traits(fit, SETS, traits)
        alone = {name: bc.module_traits(fit, SETS, traits[name]) for name in ("size", "diet")}
    for name, table in alone.items():
        pd.testing.assert_frame_equal(among[among["target"] == name].reset_index(drop=True), table)


@given(st.lists(st.tuples(st.floats(-0.99, 0.99), st.floats(0, 500)), min_size=2, max_size=8))
def test_a_traits_probabilities_and_q_values_agree_in_order(pairs):
    found = _posterior(*np.transpose(pairs)[..., None], 0.1, 0.95)
    probability, q_value = found["probability"].ravel(), found["q_value"].ravel()
    assert not ((probability[:, None] > probability) & (q_value[:, None] > q_value)).any()
    assert probability.min() >= 0 and probability.max() <= 1


@pytest.mark.parametrize("fit_of", [hierarchy, selection])
def test_centrality_differences_are_those_of_the_centralities(fit_of):
    fit = fit_of(chain(300, 3).assign(alone=noise(300, 1, 1)["v0"]))
    table, strength = bc.centrality_differences(fit), bc.centrality(fit)["strength"]
    expected = strength[table["source"]].to_numpy() - strength[table["target"]].to_numpy()
    np.testing.assert_allclose(table["difference"], expected)
    by_pair = table.set_index(table["source"] + table["target"])
    assert by_pair.loc["v1alone", "difference_low"] > 0.5 and len(table) == 6
    assert by_pair.filter(regex="v0v2|v2v0", axis=0)["difference_low"].item() < 0


@pytest.mark.parametrize("fit_of", [hierarchy, selection])
def test_global_strength_sees_weaker_edges_and_not_reversed_ones(fit_of):
    fit = fit_of(chain(200, 6, 0.6), **BRIEF)
    weaker, reversed_edges = chain(200, 6, 0.35, 1), chain(200, 6, -0.6, 1)
    found = [
        bc.difference_test(fit, fit_of(x, **BRIEF), paired=False, shuffles=199)
        for x in (weaker, reversed_edges)
    ]
    assert found[0]["strength_p_value"] <= 0.01
    if fit_of is selection:  # Every second correlation of a chain keeps its sign.
        assert found[1]["p_value"] <= 0.01 < found[1]["strength_p_value"]


def test_one_changed_module_among_many_can_be_called():
    data = noise(200, 60)
    data.iloc[:100, 1] += data.iloc[:100, 0]
    modules = {f"v{k}": k // 2 for k in range(60)}
    fits = hierarchy(data[:100]), hierarchy(data[100:])
    assert bc.module_differences(*fits, modules, shuffles=19)["q_value"][0] <= 0.011


def test_the_rounding_of_an_inverse_does_not_make_it_a_factor():
    assert bc.models.correlation(np.linalg.inv(CHAIN)) == pytest.approx(CHAIN)


@pytest.mark.parametrize("fit_of", [hierarchy, selection])
def test_a_fit_without_edges_has_none_to_replicate(fit_of):
    first, second = (noise(80, 4, seed).round() for seed in (0, 1))
    assert bc.replication(fit_of(first), second).attrs["edges"] == 0


def test_groups_without_any_edge_are_equally_strong():
    first = noise(60, 3)
    first -= first.mean()
    uncorrelated = first @ np.linalg.inv(np.linalg.cholesky(first.cov())).T
    fits = [selection(x, factors=0, **BRIEF) for x in (uncorrelated, -uncorrelated)]
    assert bc.difference_test(*fits, paired=False, shuffles=39)["strength_p_value"] == 1
