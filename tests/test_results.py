"""What both models give through the one seam."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import chain, edge_set, hierarchy, noise, selection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayescorr as bc

BOTH = pytest.mark.parametrize("fit_of", [hierarchy, selection])


def strength(table):
    return "partial" if "partial" in table else "correlation"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(min_strength=st.floats(0, 0.8), fdr=st.floats(0, 1))
def test_edges_are_the_selected_pairs(fit, min_strength, fdr):
    table = bc.pairs(fit, min_strength=min_strength)
    probability = table["probability"]
    expected = [(1 - probability[probability >= x]).mean() for x in probability]
    np.testing.assert_allclose(table["q_value"], expected, atol=1e-9)
    chosen = table[(table["q_value"] <= fdr) & (probability > 0.5)]
    found = bc.edges(fit, min_strength=min_strength, fdr=fdr)
    assert found["probability"].is_monotonic_decreasing
    shared = [x for x in table if x != "settled"]  # That column is about the call at one FDR.
    pd.testing.assert_frame_equal(
        found.sort_values(["source", "target"], ignore_index=True)[shared],
        chosen.reset_index(drop=True)[shared],
    )


def test_the_interval_rule(fit):
    table = bc.pairs(fit, ci_prob=0.9)
    clear = (table[f"{strength(table)}_low"] > 0.35) | (table[f"{strength(table)}_high"] < -0.35)
    assert edge_set(bc.edges(fit, min_strength=0.35, rule="interval", ci_prob=0.9)) == edge_set(
        table[clear]
    )


def test_a_subset_keeps_the_q_values_of_all_pairs(fit):
    names = ["v5", "v1", "v2"]
    for table_of in (bc.pairs, bc.edges):
        table = table_of(fit)
        inside = table[table["source"].isin(names) & table["target"].isin(names)]
        pd.testing.assert_frame_equal(table_of(fit, variables=names), inside.reset_index(drop=True))


@pytest.mark.parametrize(
    "keywords", [{"fdr": 5}, {"min_strength": 1}, {"ci_prob": 95}, {"rule": "x"}]
)
def test_bad_thresholds_are_named(hierarchy_fit, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        bc.edges(hierarchy_fit, **keywords)


def test_a_saved_fit_works_in_a_new_process(hierarchy_fit, selection_fit, cholesky_fit, tmp_path):
    fits = hierarchy_fit, selection_fit, cholesky_fit
    for k, fit in enumerate(fits):
        fit.to_netcdf(tmp_path / f"{k}.nc")
    script = (
        "import arviz, bayescorr\n"
        "for k in '012': bayescorr.pairs(arviz.from_netcdf(k + '.nc')).to_pickle(k)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for k, fit in enumerate(fits):
        pd.testing.assert_frame_equal(pd.read_pickle(tmp_path / str(k)), bc.pairs(fit))


def test_a_newer_format_and_a_plain_trace_are_refused(hierarchy_fit):
    newer = hierarchy_fit.copy()
    newer.attrs = newer.attrs | {"bayescorr_format": 99}
    with pytest.raises(ValueError, match="Upgrade"):
        bc.pairs(newer)
    with pytest.raises(ValueError, match="Expected a fit"):
        bc.pairs(hierarchy_fit["posterior"])


def test_matrices(fit, data):
    matrix = bc.correlation_matrix(fit)
    assert (np.diag(matrix) == 1).all() and matrix.equals(matrix.T)
    np.testing.assert_allclose(matrix, data.corr(), atol=0.2)
    np.testing.assert_allclose(bc.covariance_matrix(fit), data.cov(), atol=0.25)
    assert list(bc.covariance_matrix(fit, variables=["v3", "v0"])) == ["v3", "v0"]
    assert bc.correlation_matrix(fit, variables=["v3"]).shape == (1, 1)


@pytest.mark.parametrize(("generator", "n"), [("factor", 5), ("modules", 20), ("ar1", 300)])
def test_the_hierarchys_matrix_is_well_conditioned_and_beats_pearson(generator, n):
    gains = []
    for seed in range(6):
        data, truth = bc.simulate(generator, n, 80, seed)
        matrix = bc.correlation_matrix(hierarchy(data))
        assert np.linalg.eigvalsh(matrix)[0] > 0.05
        gains.append(np.mean((data.corr() - truth) ** 2 - (matrix - truth) ** 2))
    assert np.mean(gains) > 0


@pytest.mark.parametrize("change", [lambda x: x > 0, lambda x: x.mask(noise(1500, 5, 1) > 0.3)])
def test_ties_and_missing_cells_do_not_weaken_the_matrix(change):
    matrix = bc.correlation_matrix(hierarchy(change(chain(1500, 5))))
    assert np.diag(matrix, 1).mean() == pytest.approx(0.7, abs=0.03)


def test_neighbors(fit):
    table = bc.neighbors(fit, "v3")
    assert list(table) == list(bc.pairs(fit)) and set(table["source"]) == {"v3"} and len(table) == 7
    assert set(table["target"][:2]) == {"v2", "v4"}
    assert set(bc.bagged_ranks(fit, "v3", size=8).index[:2]) == {"v2", "v4"}
    with pytest.raises(ValueError, match="Did you mean 'v3'"):
        bc.neighbors(fit, "V3")


def test_to_networkx(fit):
    graph, table = bc.to_networkx(fit), bc.edges(fit)
    assert len(graph) == 8 and set(map(frozenset, graph.edges)) == edge_set(table)
    edge = graph.edges[table["source"][0], table["target"][0]]
    assert edge["weight"] == table[strength(table)][0] and edge["interaction"] == "positive"
    assert "correlation_low" in "".join(nx.generate_graphml(graph))


@BOTH
def test_hubs(fit_of):
    data = noise(300, 12)
    data.iloc[:, 1:7] += 0.8 * data[["v0"]].to_numpy()
    fit = fit_of(data)
    table = bc.hubs(fit, top=1)
    assert table.index[0] == "v0" and table["degree"].sum() == 2 * len(bc.edges(fit))
    assert table["expected_degree"].iloc[0] == pytest.approx(6, abs=0.5)
    if fit_of is selection:
        assert table["p_top"].sum() == pytest.approx(1) and table["p_top"].iloc[0] > 0.9
        assert table["degree_low"].iloc[0] <= 6 <= table["degree_high"].iloc[0]


@BOTH
def test_modules(fit_of):
    data = noise(200, 11)
    data.iloc[:, :8] += 1.5 * noise(200, 2, 1).to_numpy()[:, np.arange(8) // 4]
    table = bc.modules(fit_of(data))
    assert {frozenset(x.index) for _, x in table.groupby("module")} == {
        frozenset(data.columns[:4]),
        frozenset(data.columns[4:8]),
    }
    assert table["stability"].min() > 0.7


@BOTH
def test_an_empty_network(fit_of):
    fit = fit_of(noise(30, 6))
    assert bc.edges(fit).empty and list(bc.edges(fit)) == list(bc.pairs(fit))
    assert (
        bc.modules(fit).empty and not bc.to_networkx(fit).edges and not bc.hubs(fit)["degree"].any()
    )


@BOTH
@pytest.mark.parametrize("generator", ["market", "t5"])
def test_two_halves_of_one_group_do_not_differ(fit_of, generator):
    data, _ = bc.simulate(generator, 80, 20, 0)
    assert bc.differences(fit_of(data[:40]), fit_of(data[40:])).empty


@BOTH
def test_a_planted_change_is_found(fit_of):
    a, b = (chain(200, 6, seed=seed).join(noise(200, 8, seed + 5).iloc[:, 6:]) for seed in (0, 1))
    b["v7"] = -0.7 * b["v6"] + 0.71 * b["v7"]
    fits = fit_of(a), fit_of(b.iloc[:, ::-1].rename("other {}".format))
    table = bc.differences(*fits)
    assert edge_set(table) == {frozenset(("v6", "v7"))}
    assert table["change_low"][0] < -0.7 < table["change_high"][0] < -0.3
    assert len(bc.differences(*fits, fdr=None, variables=["v0", "v1", "v7"])) == 3


def test_differences_need_fits_of_one_kind(hierarchy_fit, selection_fit):
    with pytest.raises(ValueError, match="same model"):
        bc.differences(hierarchy_fit, selection_fit)
    with pytest.raises(ValueError, match="independent"):
        bc.differences(hierarchy_fit, hierarchy_fit)


def test_covariates_leave_the_matrix_shrunk():
    fit = hierarchy(noise(20, 100), covariates=noise(20, 2, 1))
    assert np.linalg.eigvalsh(bc.correlation_matrix(fit))[0] > 0.8


@BOTH
def test_the_covariance_of_a_copula_fit_is_that_of_the_data(fit_of):
    data = 1.0 * (chain(1000, 3) > 0.5)
    np.testing.assert_allclose(bc.covariance_matrix(fit_of(data)), data.cov(), atol=0.015)


def test_a_fit_under_other_names_gives_the_same_numbers(fit, tmp_path):
    named = bc.relabel(fit, pd.Series({"v0": "TP53", "v1": "TP53", "v2": "MYC", "v3": ""}))
    bc.save(named, tmp_path / "fit.nc")
    new, old = bc.pairs(bc.load(tmp_path / "fit.nc")), bc.pairs(fit)
    assert new["target"][:3].tolist() == ["TP53 (v1)", "MYC", "v3"] and old["source"][0] == "v0"
    pd.testing.assert_frame_equal(new.iloc[:, 2:], old.iloc[:, 2:])
    assert "TP53 (v0) ~ TP53 (v1)" in named.posterior.coords.get("pair", ["TP53 (v0) ~ TP53 (v1)"])


def test_the_verdict_shows_what_was_found_and_keeps_text_as_text(fit):
    shown = bc.check(bc.relabel(fit, {f"v{k}": f"<i>{k}" for k in range(8)}))._repr_html_()
    assert f"Found {len(bc.edges(fit))} edges" in shown and "&lt;i&gt;" in shown
    assert "<i>" not in shown and "Next: " in shown
