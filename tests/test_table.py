"""Bad input, containers, margins, covariates and counts."""

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from helpers import chain, chain_edges, checked, edge_set, hierarchy, noise, selection
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayescorr as bc
from bayescorr.data.margins import normal_scores

BOTH = pytest.mark.parametrize("fit_of", [hierarchy, selection])
TABLE = noise(20, 5)


def changed(row, column, value):
    data = TABLE.astype(object if isinstance(value, str) else float)
    data.iloc[row, column] = value
    return data


@BOTH
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (noise(3, 5), "At least 4 samples"),
        (noise(20, 1), "at least . variables"),
        (changed(2, 3, np.inf), "'v3' is infinite in sample 's2'"),
        (changed(4, 1, "n.d."), "'v1' is not numeric: sample 's4' holds the text 'n.d.'"),
        (TABLE.assign(day=pd.Timestamp("2020")), "'day' is not numeric"),
        (TABLE.set_axis(list("abcab"), axis=1), "Duplicate variable names: 'a', 'b'"),
        (TABLE.corr(), "correlation or covariance matrix"),
        (np.ones(9), "1-dimensional"),
        ("table.csv", "read_table"),
        (TABLE * [1, 0, 0, 0, 0], "'v1', 'v2'"),
    ],
)
def test_bad_data_is_named(fit_of, data, message):
    with pytest.raises(ValueError, match=message):
        fit_of(data)


@BOTH
@pytest.mark.parametrize("keywords", [{"marginals": "ranks"}, {"draws": 0}, {"chains": 1.5}])
def test_bad_keywords_are_named(fit_of, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        fit_of(TABLE, **keywords)


@BOTH
def test_constant_and_empty_columns_are_left_out_and_named(fit_of):
    data = chain(40, 4)
    padded = pd.concat([pd.DataFrame({"flat": 0.1, "empty": np.nan}, data.index), data], axis=1)
    with pytest.warns(bc.DataWarning, match="'flat', 'empty'"):
        fit = fit_of(padded)
    pd.testing.assert_frame_equal(bc.pairs(fit), bc.pairs(fit_of(data)))
    assert "left out 'flat', 'empty'" in str(bc.check(fit))


@pytest.mark.parametrize(
    "wrap",
    [
        xr.DataArray,
        lambda x: x.astype("Float64"),
        lambda x: anndata.AnnData(sparse.csr_matrix(x), x[[]], x.T[[]]),
    ],
)
def test_containers(wrap):
    table = checked(wrap(TABLE))
    np.testing.assert_array_equal(table.values, TABLE)
    assert table.variables.equals(TABLE.columns) and table.samples.equals(TABLE.index)


@given(st.integers(0, 99), st.sampled_from([np.exp, np.arctan, lambda x: x**3]))
def test_normal_scores_depend_on_the_order_alone(seed, rising):
    values = noise(15, 3, seed).round(1).mask(noise(15, 3, seed + 1) > 1).to_numpy()
    np.testing.assert_array_equal(normal_scores(values), normal_scores(rising(values)))
    np.testing.assert_allclose(normal_scores(-values), -normal_scores(values), atol=1e-12)


@pytest.mark.parametrize(("n", "p"), [(6, 200), (20, 5), (50, 2000), (3000, 10)])
def test_auto_keeps_the_normal_model_for_normal_data(n, p):
    assert sum(checked(noise(n, p, seed)).marginals == "copula" for seed in range(20)) <= 1


@BOTH
@pytest.mark.parametrize("n", [20, 50])
def test_skewed_noise_gives_no_edges(fit_of, n):
    fit = fit_of(np.exp(noise(n, 200)), draws=100)
    assert (
        bc.edges(fit).empty
        and fit.attrs["marginals"] == "copula"
        and "copula" in str(bc.check(fit))
    )


@BOTH
@pytest.mark.parametrize("n", [10, 30])
@pytest.mark.parametrize("signs", [1, np.resize([1, -1], 40)], ids=["all up", "mixed"])
def test_one_wild_sample_creates_no_edges(fit_of, n, signs):
    data = noise(n, 40)
    data.iloc[3] += 25 * signs
    assert bc.edges(fit_of(data)).empty


@BOTH
def test_raw_and_logged_skewed_data_give_the_same_pairs(fit_of):
    logged = np.exp(chain(100, 5))
    pd.testing.assert_frame_equal(bc.pairs(fit_of(np.exp(logged))), bc.pairs(fit_of(logged)))


@BOTH
def test_ordinal_binary_and_mostly_zero_columns(fit_of):
    latent = chain(400, 4, rho=0.75)
    data = pd.DataFrame(
        {
            "v0": np.digitize(latent["v0"], [-0.5, 0.6]) + 1,
            "v1": np.digitize(latent["v1"], [-1.5, -0.5, 0, 0.7, 1.4]),
            "v2": latent["v2"].to_numpy() > 0,
            "v3": np.maximum(latent["v3"].to_numpy() - 1.28, 0),
        }
    )
    fit = fit_of(data)
    table = bc.pairs(fit)
    np.testing.assert_allclose(table["correlation"][[0, 3, 5]], 0.75, atol=0.15)
    assert edge_set(bc.edges(fit)) >= chain_edges(4)
    pd.testing.assert_frame_equal(table, bc.pairs(fit_of(data.replace({"v0": {3: 5}}))))


@BOTH
def test_mostly_zero_noise_gives_no_edges(fit_of):
    data = noise(50, 60)
    assert bc.edges(fit_of(data.where(data.rank() > 45, 0))).empty


@BOTH
@pytest.mark.parametrize("codes", [["b", "a", "c"], [1, 2, 3]])
@pytest.mark.parametrize("margin", [lambda x: x, np.exp], ids=["normal", "skewed"])
def test_a_named_batch_gives_no_edges(fit_of, codes, margin):
    batch = np.arange(45) % 3
    data = margin(noise(45, 20) + np.array([0, 4, 1])[batch, None])
    covariates = pd.Series(np.array(codes)[batch], data.index, name="batch").sample(
        frac=1, random_state=0
    )
    assert bc.edges(fit_of(data, covariates=covariates)).empty


@BOTH
def test_a_numeric_covariate_on_a_skewed_scale_gives_no_edges(fit_of):
    age = np.linspace(20, 80, 200)
    data = np.exp(noise(200, 12) + age[:, None] / 6).assign(age=age)
    assert bc.edges(fit_of(data, covariates="age")).empty


@pytest.mark.parametrize(
    "wrap",
    [
        lambda age: {"age": age[::-1]},
        lambda age: xr.DataArray(age[::-1].rename_axis("sample")),
        lambda age: xr.Dataset({"age": age[::-1].rename_axis("sample")}),
        lambda age: age.astype(object),
        lambda age: age.to_numpy(dtype=object),
        lambda age: age.astype("double[pyarrow]"),
        lambda age: pa.table({"age": age.to_numpy()}),
        lambda age: pa.array(age.to_numpy()),
    ],
)
def test_covariates_keep_their_labels_and_their_numbers(wrap):
    age = noise(20, 1, 1)["v0"]
    expected = checked(TABLE, covariates=age).design
    np.testing.assert_allclose(checked(TABLE, covariates=wrap(age)).design, expected)


def test_covariates_cost_degrees_of_freedom():
    fit = hierarchy(TABLE, covariates=noise(20, 3, 1), marginals="normal")
    assert fit["pair_counts"]["dof"][-1] == 20 - 3 - 3


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (noise(20, 1, 1).rename(index={"s7": "S7"}), "no row for the samples 's7'"),
        (noise(20, 1, 1).assign(twice=lambda x: 2 * x["v0"]), "rank-deficient: covariate 'twice'"),
        (noise(20, 1, 1).mask(lambda x: x > -1), "'v0' is missing"),
        (np.arange(7), "7 rows for 20 samples"),
        (noise(20, 17, 1), "too few"),
        ("bath", "no variable 'bath'"),
    ],
)
def test_bad_covariates_are_named(covariates, message):
    with pytest.raises(ValueError, match=message):
        checked(TABLE, covariates=covariates)


@BOTH
def test_sequencing_depth_is_refused_and_can_be_removed(fit_of):
    rng = np.random.default_rng(0)
    means = rng.lognormal(4.5, 1.5, 80) * rng.uniform(0.4, 2.5, (24, 1))
    counts = rng.poisson(means * rng.gamma(10, 0.1, means.shape))
    for raw in (counts, counts + 0.3 * (counts % 2)):
        with pytest.raises(ValueError, match="normalize_counts"):
            fit_of(raw)
    with pytest.warns(bc.DataWarning, match="median count under 10"):
        normalized = bc.normalize_counts(counts)
    assert bc.edges(fit_of(normalized)).empty


def test_marks_on_a_common_scale_are_not_taken_for_counts():
    marks = (bc.simulate("market", 100, 15, 0)[0] * 10 + 55).round()
    assert checked(marks).marginals == "normal"
