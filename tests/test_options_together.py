"""What a fit was told of its table holds in every analysis, and in every option of the command."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import chain, checked, hierarchy, noise

import bayescorr as bc
from bayescorr.cli import main
from bayescorr.cli.arguments import parser
from bayescorr.cli.inputs import Inputs
from bayescorr.data.other_rows import coded_rows, second_study
from bayescorr.data.prior_edges import is_list

ANSWERS = ["Never", "Sometimes", "Often"]


def inputs(line):
    return Inputs.of(parser().parse_args([*line.split(), "--out", "out"]))


def test_traits_meet_their_own_rows_after_sorting_and_leaving_out():
    subject = np.tile(np.arange(30), 4)
    data = chain(120, 4) + noise(30, 1, 1).to_numpy()[subject]
    data.index = pd.Index([f"p{k}" for k in subject], name="subject")
    trait = data["v0"].rename("trait")
    data.iloc[:10] = np.nan
    fit, module = hierarchy(data, groups="subject", level="within"), {"a": ["v0"]}
    for traits in (trait, {"trait": trait}):
        assert bc.module_traits(fit, module, traits)["correlation"].item() > 0.98
    with pytest.raises(ValueError, match=r"pd\.Series\(trait, data\.index\)"):
        bc.module_traits(fit, module, trait.to_numpy())


def test_a_weighted_fit_knows_its_covariates_and_its_margins():
    data, weights = chain(200, 3), np.linspace(0.8, 1.2, 200)
    dose = noise(200, 1, 1)["v0"].rename("dose")
    shifted = data.add(3 * dose, axis=0)
    adjusted = hierarchy(shifted, covariates=dose, weights=weights, marginals="normal")
    np.testing.assert_allclose(np.diag(bc.covariance_matrix(adjusted)), data.var(), rtol=0.2)
    ranked = hierarchy(shifted, weights=weights, marginals="copula")
    bc.save(ranked, "fit.nc")
    with pytest.raises(ValueError, match="of weighted ranks"):
        bc.covariance_matrix(bc.load("fit.nc"))
    with pytest.raises(ValueError, match="Only one fit is adjusted for 'dose'"):
        bc.differences(adjusted, ranked)
    with pytest.raises(ValueError, match="weights=, and pass that fit"):
        bc.replication(adjusted, shifted.assign(dose=dose))


def test_other_rows_are_read_from_the_same_layer():
    data = chain(40, 3)
    cells = anndata.AnnData(noise(40, 3, 1), layers={"log": data.to_numpy()})
    table = checked(cells, layer="log")
    np.testing.assert_allclose(second_study(table, cells).values, data)
    np.testing.assert_allclose(coded_rows(table, cells)[0], data)


def test_a_unit_in_brackets_is_not_a_level():
    data = chain(40, 3).assign(
        **{"dose [mg]": np.linspace(0, 1, 40), "site [new]": ["a", "b"] * 20}
    )
    table = checked(data, covariates=["dose [mg]", "site [new]"])
    assert "'dose [mg]' (a straight line), 'site [new]' (2 groups)" in str(table)
    np.testing.assert_allclose(coded_rows(table, data.reset_index(drop=True))[1], table.design)


def test_a_missing_code_of_zero_spares_words_and_truth_values():
    data = chain(60, 3).assign(
        item=pd.Categorical(ANSWERS * 20, ANSWERS, ordered=True), ill=[True, False] * 30
    )
    data.iloc[0, 0] = 0
    sex = pd.DataFrame({"sex": ["f", "m", "m", "f"] * 15}, data.index)
    table = checked(data, missing=[0], against=sex)
    assert table.variables[-1] == "sex[m]" and np.isnan(table.values).sum() == 1
    assert np.isnan(second_study(checked(data, missing=[0]), data).values).sum() == 1


def test_intervals_can_be_categories():
    data = chain(40, 3).assign(v0=lambda x: pd.qcut(x["v0"], 4))
    table = checked(data)
    np.testing.assert_array_equal(coded_rows(table, data)[0], table.values)


def test_a_second_study_has_the_overrides_of_the_first():
    data = np.exp(chain(60, 4))
    assert second_study(checked(data, marginals="normal"), data).marginals == "normal"
    coded = chain(60, 4).round(1)
    coded.iloc[:3, 0] = 99
    assert second_study(checked(coded, missing=[]), coded).complete
    with pytest.raises(ValueError, match=r"In the second study.*pass that fit"):
        second_study(checked(chain(60, 4)), coded)


def test_a_shared_member_is_one_node_of_its_first_set(fit):
    sets = {"a": ["v0", "v1", "v2"], "b": ["v2", "v3"]}
    graph = bc.to_networkx(fit, modules=sets, variables=["v2", "v3"])
    assert dict(graph.nodes(data="module")) == {"v2": "a", "v3": "b"}


def test_given_variables_are_relabelled():
    data = chain(120, 5)
    fit = bc.relabel(hierarchy(data[:60], measure="partial", given=["v2"]), {"v2": "G"})
    assert bc.replication(fit, data[60:].rename(columns={"v2": "G"}))["replicated"].all()


def test_the_advised_clusters_work_where_a_sample_was_left_out():
    data = noise(120, 6) + 6 * (np.arange(120) % 2)[:, None]
    age = noise(120, 1, 1)["v0"].mask(data.index == "s5")
    with pytest.warns(UserWarning, match="Left out 1 sample"):
        clusters = bc.check(hierarchy(data, covariates={"age": age})).clusters
        assert len(checked(data, covariates={"age": age, "cluster": clusters}).samples) == 119


def test_plain_mistakes_get_plain_answers():
    assert checked(chain(30, 3), time=False).arranged == ""
    with pytest.raises(ValueError, match=r"against=data\[names\]"):
        checked(chain(30, 3), against=["v0", "v1"])


def test_the_command_keeps_a_second_studys_covariates_apart_from_its_counts():
    counts = np.exp(4 + noise(60, 8) / 2).round().rename_axis("sample")
    table = counts.assign(age=np.linspace(20, 70, 60))
    table[:30].to_csv("a.csv")
    table[30:].to_csv("b.csv")
    counts[30:].to_csv("no_age.csv")
    line = "hierarchy a.csv --counts --covariate-columns age --exclude v0 --replicate"
    expected = bc.normalize_counts(counts[30:].drop(columns="v0")).join(table["age"])
    np.testing.assert_allclose(inputs(f"{line} b.csv").second_study, expected)
    table[["age"]].to_csv("sheet.csv")
    found = inputs(f"{line} no_age.csv --sample-sheet sheet.csv".replace("v0", "v0 age"))
    np.testing.assert_allclose(found.second_study, expected)
    with pytest.raises(ValueError, match="needs the covariates too: 'age'"):
        inputs(f"{line} no_age.csv")


def test_a_missing_code_of_the_command_spares_subjects_and_days():
    who, day = np.divmod(np.arange(120), 12)
    data = chain(120, 3).assign(who=who, day=day)
    data.iloc[0, 0] = 9
    data.to_csv("diary.csv", index=False)
    found = inputs("hierarchy diary.csv --groups who --time day --missing 9")
    table = checked(found.data, **found.by_sample)
    assert len(table.samples) == 120 and np.isnan(table.values).sum() == 1


def test_the_command_asks_what_a_third_column_of_prior_edges_is():
    chain(30, 3).to_csv("a.csv", index=False)
    pd.DataFrame({"source": ["v0"], "target": ["v1"], "prob": [0]}).to_csv("p.csv", index=False)
    with pytest.raises(ValueError, match="Name the column 'prob'"):
        is_list(inputs("selection a.csv --prior-edges p.csv").keywords["prior_edges"])


def test_the_command_counts_respondents_and_names_a_refused_group(capsys):
    weights = np.exp(noise(160, 1, 1)["v0"] / 2)
    data = chain(160, 3).assign(w=weights, g=["u", "v"] * 80, site=["p", "q", "p", "z"] * 40)
    data.to_csv("a.csv", index=False)
    line = "hierarchy a.csv --compare g --draws 200 --cores 1 --seed 0 --out out"
    assert main(f"{line} --covariate-columns site --exclude w".split()) == 1
    assert "In the group g = u" in capsys.readouterr().err
    assert main(f"{line} --weights w --exclude site".split()) == 0
    assert "g = u (80" in Path("out/report.html").read_text(encoding="utf-8")


def test_partial_correlations_are_replicated_given_the_same_variables():
    data = chain(200, 6)
    with pytest.raises(ValueError, match="hold 'v2' fixed, which the second study lacks"):
        bc.replication(hierarchy(data[:100], measure="partial"), data[100:].drop(columns="v2"))
    fit = hierarchy(data, measure="partial", given=["v2"])
    found = bc.preservation(fit, data.add_prefix("b", axis=0), {"a": ["v0", "v1", "v3"]}).iloc[0]
    assert found["density"] == pytest.approx(found["density_other"])


def raw_counts(seed, prefix):
    depth = np.exp(noise(60, 1, seed).to_numpy())
    counts = (np.exp(np.linspace(2, 8, 30) + noise(60, 30, seed + 1) / 3) * depth).round()
    return counts.add_prefix(prefix).rename_axis("sample")


def test_the_libraries_of_a_second_study_go_by_name():
    bacteria, fungi = raw_counts(0, "b"), raw_counts(2, "f")
    bacteria.join(fungi).to_csv("a.csv")
    fungi.join(bacteria).to_csv("b.csv")
    found = inputs("hierarchy a.csv --counts --libraries fv0 --exclude fv0 --replicate b.csv")
    np.testing.assert_allclose(found.second_study[found.data.columns], found.data)


def test_a_second_block_is_read_normalised_and_labelled_like_the_first():
    for name, counts in (("a.csv", raw_counts(0, "b")), ("b.csv", raw_counts(2, "f"))):
        counts.reset_index().melt("sample", var_name="taxon").to_csv(name, index=False)
    pd.DataFrame({"id": ["bv0", "fv0"], "name": ["Coli", "Yeast"]}).to_csv("n.csv", index=False)
    line = "hierarchy a.csv --long sample taxon value --counts --against b.csv"
    with pytest.warns(UserWarning, match="b.csv looks raw too"):
        found = inputs(f"{line} --annotations n.csv --label name")
    expected = bc.normalize_counts(raw_counts(2, "f"))
    np.testing.assert_allclose(found.by_sample["against"][expected.columns], expected)
    assert found.labels["fv0"] == "Yeast"


def test_a_second_study_with_repeated_labels_keeps_its_rows():
    table = chain(30, 3).assign(age=np.linspace(20, 70, 30)).rename_axis("sample")
    table.to_csv("a.csv")
    table.rename({"s1": "s0"}).to_csv("b.csv")
    found = inputs("hierarchy a.csv --covariate-columns age --replicate b.csv").second_study
    np.testing.assert_allclose(found, table)
