"""``marginals="counts"``: the correlations of the levels behind raw counts."""

from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from grid.single_cells import simulate
from helpers import checked
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayescorr as bc
from bayescorr.pairwise.counts import CountScores
from bayescorr.registry import posterior_of

ALL = slice(None)


def checked_counts(data, **keywords):
    return checked(data, marginals="counts", **keywords)


def fitted(data, **keywords):
    settings = {"draws": 100, "tune": 100, "chains": 2, "random_seed": 0, "progressbar": False}
    return bc.fit_hierarchy(data, marginals="counts", **settings | keywords)


def true_values(table, truth):
    """The true correlation of each row of a table of pairs."""
    ends = np.minimum(table[["source", "target"]].to_numpy().astype(int), len(truth))
    return np.pad(truth, (0, 1))[ends.min(axis=1), ends.max(axis=1)]


def covered(table, truth):
    """The share of the intervals that hold the truth."""
    true = true_values(table, truth)
    return np.mean((table["correlation_low"] <= true) & (true <= table["correlation_high"]))


def all_pairs(data, **keywords):
    return CountScores.of_counts(checked_counts(data, **keywords)).tile(ALL, ALL)


def null_deviates(data, **keywords):
    scores = replace(CountScores.of_counts(checked_counts(data, **keywords)), fixed_dof=True)
    r, dof = scores.tile(ALL, ALL)
    return (np.sign(r) * np.sqrt(-(dof + 0.5) * np.log1p(-(r**2))))[np.triu(dof, 1) > 0]


@pytest.fixture(scope="module")
def cells():
    return simulate("gamma", 1500, 120, modules=2, size=12, mean=0.5)


@pytest.fixture(scope="module")
def count_fit(cells):
    return fitted(cells[0])


@pytest.fixture
def frame():
    counts = simulate("gamma", 200, 12, modules=1, size=3, mean=4)[0]
    return pd.DataFrame(counts.toarray()).add_prefix("g")


def test_modules_are_found_at_their_true_strength(cells, count_fit):
    edges, truth = bc.edges(count_fit), cells[1]
    true = true_values(edges, truth)
    assert (true > 0).sum() > 0.9 * (truth > 0).sum()
    assert (true == 0).mean() <= 0.07
    assert abs((edges["correlation"] - true)[true > 0].mean()) < 0.05
    assert covered(edges, truth) > 0.85
    assert covered(bc.pairs(count_fit), truth) > 0.9


@pytest.mark.parametrize("generator", ["log-normal", "gamma"])
def test_the_null_has_normal_tails_at_low_counts(generator):
    deviates = null_deviates(simulate(generator, 1500, 400, modules=0, mean=0.25)[0])
    assert abs(deviates.mean()) < 0.03
    assert abs(deviates.std() - 1) < 0.03
    assert 0.5 < (deviates > 3).mean() / 0.00135 < 1.4


def test_a_row_total_does_not_bend_a_small_panel():
    counts, truth = simulate("gamma", 3000, 40, modules=1, size=8, mean=10)
    r = all_pairs(counts)[0]
    assert abs(r[:8, 8:].mean()) < 0.02
    assert abs(r[8:, 8:][np.triu_indices(32, 1)].mean()) < 0.01
    assert abs((r[:8, :8] - truth)[truth > 0].mean()) < 0.07


def test_a_panel_that_shares_only_depth_has_no_edges():
    counts = simulate("gamma", 300, 40, modules=0, mean=6)[0]
    assert bc.edges(fitted(counts), min_strength=0.1).empty


def test_poisson_genes_are_pairs_without_data():
    rng = np.random.default_rng(0)
    counts = np.array([rng.multinomial(n, np.full(8, 1 / 8)) for n in rng.integers(20, 200, 300)])
    with pytest.warns(bc.DataWarning, match="Poisson"):
        fit = fitted(np.column_stack([counts, np.zeros(300)]))
    assert bc.edges(fit).empty
    assert (bc.evidence(fit)["evidence"] == "undecided").all()
    assert "9 variables" in str(bc.check(fit))
    with pytest.raises(ValueError, match="No pair"):
        bc.plots.parent(fit)


def test_batches_are_removed_by_their_name_in_obs():
    counts = simulate("gamma", 1500, 100, modules=0, mean=1, batch_sd=1)[0]
    data = anndata.AnnData(counts.log1p(), layers={"raw": counts})
    data.obs["batch"] = np.tile(["a", "b"], 750)
    assert null_deviates(data, layer="raw").std() > 2
    assert abs(null_deviates(data, layer="raw", covariates="batch").std() - 1) < 0.06


def test_a_gene_may_be_absent_from_a_batch(frame):
    frame.loc[::2, "g5"] = 0
    r, dof = all_pairs(frame.assign(batch=np.tile(["a", "b"], 100)), covariates="batch")
    assert np.isfinite(r).all()
    assert 0 < dof[5, 6] < dof[7, 6]


def test_a_known_depth_serves_a_few_genes():
    counts, truth = simulate("gamma", 2000, 300, modules=1, size=4, mean=2)
    few = pd.DataFrame(counts[:, :4].toarray()).assign(total=counts.sum(axis=1))
    assert abs((all_pairs(few, depth="total")[0] - truth)[truth > 0].mean()) < 0.05
    with pytest.raises(ValueError, match="depth="):
        fitted(counts[:, :4])
    with pytest.raises(ValueError, match="depth must be positive"):
        fitted(counts[:, :4], depth=np.arange(2000))


def test_cells_without_counts_or_covariates_are_left_out(frame):
    frame.iloc[3], dose = 0, np.append(np.nan, np.linspace(0, 1, 199))
    with pytest.warns(bc.DataWarning, match="Left out 1"):
        table = checked_counts(sparse.coo_array(frame), covariates=dose)
    assert table.left_out_samples == ("0", "3")
    assert np.array_equal(table.values.matrix.toarray(), frame.drop([0, 3]))


@given(st.integers(0, 10**6), st.integers(6, 150), st.sampled_from([0.3, 3, 3000]))
def test_a_pair_depends_on_neither_order_nor_container_nor_tile(seed, n, mean):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(mean * rng.gamma(1, size=(n, 10)) * rng.uniform(0.2, 2, (n, 1)))
    counts[:, 0] += 1
    rows, order = rng.permutation(n), rng.permutation(10)
    scores = CountScores.of_counts(checked_counts(counts))
    r, dof = scores.tile(ALL, ALL)
    assert (np.abs(r) < 1).all()
    assert (dof >= 0).all()
    assert np.allclose(r, r.T, atol=1e-6)
    source, target = np.triu_indices(10, 1)
    assert np.allclose(scores.pairs(source, target), [r[source, target], dof[source, target]])
    assert np.allclose(scores.subset(order[:3]).tile(ALL, ALL)[0], r[np.ix_(order[:3], order[:3])])
    shuffled = all_pairs(sparse.csr_matrix(counts[rows][:, order]))[0]
    assert np.allclose(shuffled, r[np.ix_(order, order)], atol=1e-3)


def test_a_fit_is_compact_and_survives_netcdf(count_fit, tmp_path):
    assert count_fit["table"]["count"].dtype == np.uint8
    count_fit.to_netcdf(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(
        bc.edges(xr.load_datatree(tmp_path / "fit.nc")), bc.edges(count_fit)
    )


def test_results_and_plots(count_fit):
    some = ["0", "1", "2", "50"]
    assert (bc.pairs(count_fit, variables=some)["n"] == 1500).all()
    assert "only 120 genes" in str(bc.check(count_fit))
    assert bc.evidence(count_fit, variables=some)["evidence"].iloc[0] == "present"
    assert int(bc.hubs(count_fit).index[0]) < 24
    assert len(bc.neighbors(count_fit, "0")) >= 10
    matrix = bc.correlation_matrix(count_fit)
    assert np.linalg.eigvalsh(matrix)[0] > 0
    assert matrix.iloc[0, 1] > 0.5
    values = posterior_of(count_fit).observed.scores.subset(np.arange(5)).values()
    assert np.allclose(np.linalg.norm(values, axis=0), 1)
    assert np.allclose(values.sum(axis=0), 0, atol=0.1)
    for plot in (bc.plots.parent, bc.plots.shrinkage, bc.plots.network):
        plot(count_fit)
    bc.plots.heatmap(count_fit, variables=some)
    bc.plots.intervals(count_fit, "0")


@pytest.mark.parametrize(
    "ask",
    [
        bc.covariance_matrix,
        bc.held_out,
        lambda fit: bc.compare({"a": fit, "b": fit}),
        lambda fit: bc.differences(fit, fit),
        lambda fit: bc.bagged_ranks(fit, "0"),
    ],
)
def test_what_needs_values_is_refused(count_fit, ask):
    with pytest.raises(ValueError, match='marginals="counts"'):
        ask(count_fit)


@pytest.mark.parametrize(
    "keywords", [{"groups": "g0"}, {"time": True}, {"n": 50}, {"measure": "partial"}]
)
def test_other_designs_are_refused(frame, keywords):
    with pytest.raises(ValueError, match=f"{next(iter(keywords))}="):
        fitted(frame, **keywords)


def test_selection_refuses_counts(frame):
    with pytest.raises(ValueError, match="Only fit_hierarchy"):
        bc.fit_selection(frame, marginals="counts")


@pytest.mark.parametrize("value", [0.5, -1, np.nan, np.inf])
def test_a_bad_count_names_its_gene(frame, value):
    frame.loc[7, "g4"] = value
    data = anndata.AnnData(sparse.csr_array(frame), var=pd.DataFrame(index=frame.columns))
    for container in (frame, data):
        with pytest.raises(ValueError, match=r"'g4'.*'7'"):
            fitted(container)
