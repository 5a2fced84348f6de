"""Other rows, traits, groups and studies go through what a fit knows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import (
    SEED,
    assert_keeps_its_level,
    chain,
    checked,
    edge_set,
    hierarchy,
    noise,
    selection,
)
from hypothesis import given
from hypothesis import strategies as st
from second_studies import two_cohorts
from test_designs import BOTH, FIRST, planted

import bayescorr as bc
from bayescorr.cli import main
from bayescorr.data.other_rows import coded_rows
from bayescorr.results import differences

BRIEF = {"draws": 60, "tune": 40, "chains": 1}


def modular(n, seed, loose=()):
    """Three modules of eight among 36 variables."""
    shared = noise(n, 4, seed + 100).to_numpy() * [k not in loose and k < 3 for k in range(4)]
    return noise(n, 36, seed) + 1.3 * shared[:, np.minimum(np.arange(36) // 8, 3)]


SETS = {k: [f"v{j}" for j in range(8 * k, 8 * k + 8)] for k in range(3)}


def called(table):
    return table[(table["q_value"] <= 0.05) & (table["probability"] > 0.5)]


@pytest.mark.parametrize("margin", [lambda x: x, lambda x: np.exp(x / 3)], ids=["normal", "skewed"])
def test_cells_that_are_missing_at_random_are_predicted_without_bias(margin):
    latent = planted(800, 3, FIRST, 0)
    data, hidden = margin(latent), latent["v0"] > 0.2
    fit = selection(data.assign(v1=data["v1"].mask(hidden)))
    filled, low, high = (x["v1"][hidden] for x in bc.predict(fit, ci_prob=0.9))
    assert abs((filled - data["v1"][hidden]).mean()) < 0.15 * data["v1"].std()
    assert data["v1"][hidden].between(low, high).mean() > 0.83
    assert data["v1"][~hidden].var() < 0.75 * data["v1"].var()
    assert bc.covariance_matrix(fit).loc["v1", "v1"] > 1.3 * data["v1"][~hidden].var()


def test_predictions_use_the_fits_codes_and_covariates_and_the_users_labels():
    site, scale = np.resize(["a", "b"], 120), ["low", "middle", "high"]
    data = (chain(120, 3) + 8 * (site == "b")[:, None]).reset_index(drop=True)
    data["answer"] = pd.cut(chain(120, 3)["v0"].to_numpy(), [-9, -0.5, 0.5, 9], labels=scale)
    data.loc[0, "v1"], data.loc[1, "answer"] = 99, np.nan
    bc.save(hierarchy(data.assign(site=site), covariates="site", missing=[99]), "fit.nc")
    own = bc.predict(fit := bc.load("fit.nc"))
    assert own.index.equals(data.index) and own["answer"].dtype == data["answer"].dtype
    assert abs(own["v1"][0]) < 3 and own["answer"].notna().all()
    new = pd.DataFrame({"v1": [99, 99], "answer": ["high", "high"], "site": ["a", "b"]}, [500, 501])
    filled = bc.predict(fit, new)
    assert -1 < filled["v1"][500] < 3 and 7 < filled["v1"][501] < 11
    apart = bc.predict(fit, new.drop(columns="site"), covariates=new["site"])
    pd.testing.assert_frame_equal(apart, filled.drop(columns="site"))
    with pytest.raises(ValueError, match="not seen the level 'c'"):
        bc.predict(fit, new.assign(site="c"))


@given(st.lists(st.integers(0, 29), min_size=1, unique=True))
def test_a_tables_own_rows_come_back_as_it_holds_them(rows):
    held = pd.DataFrame({"age": noise(30, 1, 1)["v0"], "batch": np.arange(30) % 3})
    table = checked(data := noise(30, 3), covariates=held)
    for given_rows in (data.iloc[rows], data.join(held).iloc[rows].add_prefix("new", axis=0)):
        values, design = coded_rows(table, given_rows)
        np.testing.assert_allclose(
            np.hstack([values, design]), np.hstack([table.values, table.design])[rows], atol=1e-12
        )


def test_overlapping_sets_each_keep_their_members():
    fit, sets = hierarchy(modular(80, 0)), SETS | {"both": SETS[0] + SETS[1][:2]}
    pd.testing.assert_frame_equal(
        bc.eigengenes(fit, sets)[[0, 1, 2]], bc.eigengenes(fit, SETS), check_column_type=False
    )
    hubs = bc.hubs(fit, modules={str(k): x for k, x in sets.items()})
    assert hubs.loc["v0", "module_degree"].tolist() == [7, 7] and len(hubs) == 34
    with pytest.raises(ValueError, match="must not overlap"):
        bc.centrality(fit, communities=sets)


@pytest.mark.parametrize("shown_by", ["the order", "the trait"])
def test_a_donors_trait_is_not_counted_once_for_each_cell(shown_by):
    donor = np.arange(300) // 50
    data = modular(300, 0) + 1.5 * modular(6, 3).to_numpy()[donor]
    traits = pd.DataFrame({"old": donor >= 3, "age": 30 + 7.0 * donor}, data.index)
    data = data if shown_by == "the order" else data.sample(frac=1, random_state=0)
    columns = {"the order": ["old"], "the trait": ["age"]}[shown_by]
    with pytest.warns(bc.DataWarning, match="one donor"):
        found = bc.module_traits(hierarchy(data, independent=True), SETS, traits[columns])
    found = found[found["target"] == columns[0]]
    assert found["correlation"].abs().max() > 0.25 and called(found).empty


def test_rows_that_are_sorted_by_a_trait_are_no_donors():
    data = modular(120, 0)
    ill = pd.Series(np.arange(120) >= 60, data.index, name="ill")
    data[SETS[0]] += 2 * ill.to_numpy()[:, None]
    found = bc.module_traits(hierarchy(data, independent=True), SETS, ill)
    assert called(found)["source"].tolist() == [0]


def test_a_trait_that_a_module_separates_is_sure():
    data = modular(100, 0)
    ill = pd.Series(np.arange(100) % 3 == 0, data.index, name="ill")
    data[SETS[0]] += 5 * ill.to_numpy()[:, None]
    found = called(bc.module_traits(hierarchy(data), SETS, ill))
    assert found["source"].tolist() == [0] and found["correlation_low"].item() > 0.7


def test_each_trait_holds_by_itself():
    data = modular(100, 0)
    fit, real = hierarchy(data), data[SETS[0]].mean(axis=1)
    traits = pd.DataFrame({"real": real, "noise": noise(100, 1, 9)["v0"], "rare": real.rank() > 97})
    with pytest.warns(bc.DataWarning, match="under 5 cases of 'rare'"):
        found = bc.module_traits(fit, SETS, traits)
    assert called(found)[["source", "target"]].to_numpy().tolist() == [[0, "real"]]
    alone = bc.module_traits(fit, SETS, traits["noise"]).set_index("source")["q_value"]
    among = found.query("target == 'noise'").set_index("source")["q_value"]
    np.testing.assert_allclose(among, alone[among.index])


def test_a_trait_goes_through_the_fits_levels():
    subject, visit = np.divmod(np.arange(400), 4)
    own, passing = modular(100, 1), modular(400, 2)
    data = own.to_numpy()[subject] + passing
    trait = own[SETS[0]].mean(axis=1).to_numpy()[subject] + passing[SETS[1]].mean(axis=1)
    for level, module in (("between", 0), ("within", 1)):
        found = called(bc.module_traits(hierarchy(data, groups=subject, level=level), SETS, trait))
        assert found["source"].tolist() == [module] and found["correlation"].item() > 0.55
    last = pd.Series(own[SETS[2]].mean(axis=1).to_numpy()[subject], data.index).where(visit == 3)
    assert called(bc.module_traits(hierarchy(data, groups=subject), SETS, last))[
        "source"
    ].tolist() == [2]


@BOTH
def test_strengths_do_not_add_up_noise(fit_of):
    table = bc.centrality(fit_of(modular(120, 0)), communities=SETS)
    assert (table["bridge_strength_low"] == 0).mean() > 0.9 and table[
        "bridge_strength"
    ].median() < 0.3
    if fit_of is hierarchy:
        members, true = table.loc[SETS[0]], 7 * 1.69 / 2.69
        assert (members["strength_low"] < true).all() and (true < members["strength_high"]).all()


def test_a_degree_lies_within_its_interval():
    hubs = bc.hubs(selection(chain(40, 12, 0.5)))
    assert hubs["degree"].between(hubs["degree_low"], hubs["degree_high"]).all()


def test_a_polychoric_matrix_is_worth_fewer_samples():
    matrix = chain(4000, 6, 0.6).corr()
    sizes = [
        len(checked(matrix, n=1000, correlation=kind).samples)
        for kind in ("pearson", "spearman", "polychoric", "tetrachoric")
    ]
    assert sizes[:2] == [1000, 900] and 700 > sizes[2] > sizes[3] > 100
    assert "taken to hold Pearson's" in str(bc.check(selection(matrix, n=1000)))
    with pytest.raises(ValueError, match="Pass the items"):
        checked(matrix, n=25, correlation="tetrachoric")


def test_the_tests_of_selection_fits_keep_their_level_where_one_group_has_a_floor(replicates):
    def results(seed):
        a, b = (chain(250, 6, 0.7, [SEED, seed, k]) for k in (0, 1))
        items = (
            a.apply(np.digitize, bins=[-1, -0.3, 0.3, 1]),
            b.apply(np.digitize, bins=[0.6, 1, 1.4, 2]),
        )
        fits = [selection(x, factors=0, **BRIEF) for x in items]
        assert seed or bc.differences(*fits, paired=False).empty
        return bc.difference_test(*fits, paired=False, shuffles=39)

    found = pd.DataFrame([results(seed) for seed in range(replicates(20))])
    for name in ("p_value", "strength_p_value"):
        assert_keeps_its_level(found[name], shuffles=39)


def test_one_reversed_pair_is_found_among_the_variables_that_are_not_shuffled(monkeypatch):
    monkeypatch.setattr(differences, "TESTED_VARIABLES", 10)
    a, b = noise(60, 80), noise(60, 80, 1).add_prefix("b", axis=0)
    assert bc.difference_test(hierarchy(a), hierarchy(b), shuffles=99)["p_value"] > 0.1
    a["v7"], b["v7"] = a["v7"] + 3 * a["v70"], b["v7"] - 3 * b["v70"]
    found = bc.difference_test(hierarchy(a), hierarchy(b), shuffles=99)
    assert found["p_value"] == 0.01 and found["largest"] > 15


def test_pairing_finds_what_the_same_subjects_show():
    before = planted(120, 5, FIRST, 0)
    after = before + 0.15 * noise(120, 5, 1)
    after["v1"] += 0.55 * noise(120, 1, 2)["v0"]
    fits = hierarchy(before), hierarchy(after.iloc[:2:-1])
    with pytest.raises(ValueError, match=r"share the sample labels.*paired=True"):
        bc.difference_test(*fits)
    unpaired, paired = (
        bc.difference_test(*fits, paired=x, shuffles=199)["p_value"] for x in (False, True)
    )
    assert paired < 0.02 and unpaired > 0.05
    assert edge_set(bc.differences(*fits, paired=True, min_change=0.02)) == {FIRST}
    assert bc.module_differences(*fits, {"a": ["v0", "v1"]}, paired=True)["p_value"].item() < 0.02


def test_three_groups_share_one_test_and_one_fdr():
    tables = {"a": noise(400, 5), "b": noise(400, 5, 1), "c": planted(400, 5, FIRST, 2)}
    fits = {name: hierarchy(x.add_prefix(name, axis=0)) for name, x in tables.items()}
    assert bc.difference_test(*fits.values(), shuffles=99)["p_value"] == 0.01
    found = bc.differences(fits)
    assert edge_set(found) == {FIRST} and set(found["group_a"] + found["group_b"]) == {"ac", "bc"}
    every = bc.differences(fits, fdr=None, min_change=0.25)
    assert every["q_among"][0] == 30 and every["evidence"].value_counts()["absent"] > 22
    assert (every["evidence"][:2] == "present").all() and bc.plots.differences(fits).has_data()
    plt.close("all")


def test_fits_with_other_covariates_are_not_compared(data):
    adjusted = hierarchy(data[:60], covariates=noise(60, 1, 1)["v0"].rename("age"))
    with pytest.raises(ValueError, match="Only one fit is adjusted for 'age'"):
        bc.differences(adjusted, hierarchy(data[60:]))
    with pytest.raises(ValueError, match="adjusted for 'age', and so"):
        bc.replication(adjusted, data[60:])


@BOTH
def test_as_many_edges_replicate_as_should_unless_something_differs(fit_of):
    first, second = (chain(n, 20, 0.6, seed) for n, seed in ((120, 0), (25, 1)))
    fit = fit_of(first)
    found = bc.replication(fit, second).attrs
    assert found["expected_low"] <= found["replicated"] <= found["expected_high"]
    assert found["expected"] < 0.95 * found["edges"]
    flipped = bc.replication(fit, chain(200, 20, 0.6, 1).assign(v0=lambda x: -x["v0"]))
    assert FIRST in edge_set(flipped[flipped["differs"] & ~flipped["replicated"]])
    assert flipped["differs"].sum() <= 3 and bc.plots.replication(fit, fit_of(second)).has_data()
    plt.close("all")


def test_a_lost_module_is_not_preserved_even_under_a_common_factor():
    first, second = (
        x.join(noise(len(x), 150, 7).iloc[:, 36:])
        for x in (modular(60, 0), modular(80, 1, loose=[1]))
    )
    fit, second = hierarchy(first), second + 0.7 * noise(80, 1, 5).to_numpy()
    found = bc.preservation(fit, second.drop(columns="v0"), SETS)
    assert found["preserved"].tolist() == [True, False, True] and found["size"].tolist() == [
        7,
        8,
        8,
    ]
    assert bc.plots.preservation(fit, hierarchy(second), SETS).has_data()
    plt.close("all")


def test_large_lost_modules_are_not_preserved_beside_kept_ones():
    (first, second), labels = two_cohorts(50, [100, 100, 60, 60])
    sets = {k: np.flatnonzero(labels == k) for k in range(1, 5)}
    found = bc.preservation(hierarchy(first), second, sets)
    assert found["preserved"].tolist() == [True, False, True, False]


@pytest.mark.filterwarnings("ignore:The pilot or the study")
@BOTH
def test_a_forecast_holds_for_a_new_study(fit_of):
    def table(n, seed):
        return modular(n, seed) if fit_of is hierarchy else chain(n, 8, 0.45, seed)

    found = bc.plan(fit_of(table(60, 0)), n=[150, 25], cores=1, progressbar=False)
    assert found.index.tolist() == [25, 150] and found["power"][25] + 0.2 < found["power"][150]
    for n, row in found.iterrows():
        assert row["edges_low"] <= len(bc.edges(fit_of(table(n, n)))) <= row["edges_high"]


def test_a_pilot_that_is_too_small_says_so():
    with pytest.warns(bc.DataWarning, match="too small to tell"):
        assert not bc.plan(hierarchy(modular(6, 0)), 60, progressbar=False)["informative"].item()


def test_the_command_pairs_replicates_and_plans(tmp_path):
    before = modular(40, 0)
    both = pd.concat(
        [before, before + 0.3 * noise(40, 36, 1)], keys=["pre", "post"], names=["when", "who"]
    )
    both.reset_index().to_csv("study.csv", index_label="sample")
    modular(30, 2).to_csv("second.csv", index_label="sample")
    words = "hierarchy study.csv --compare when --paired who --replicate second.csv --plan 90"
    assert main([*words.split(), "--independent", "--out", "out", "--quiet", "--draws", "150"]) == 0
    assert pd.read_csv("out/preservation.csv")["preserved"].all()
    assert pd.read_csv("out/replication.csv")["replicated"].mean() > 0.9
    assert pd.read_csv("out/plan.csv")["n"].tolist() == [90]
    assert "when = pre (40 samples)" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
