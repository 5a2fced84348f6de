"""The parts of ``selection_model`` in a model of one's own, and the closed forms beside them."""

import warnings

import numpy as np
import own_models
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import reference_precision
from helpers import assert_mean, chain, chain_edges, noise, sample, selection
from reference_posteriors import COPULA

import bayescorr as bc
from bayescorr import models
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.base import INTERPRETED, evaluate, parameters
from bayescorr.samplers.selection.coefficients import Coefficients
from bayescorr.samplers.selection.conjugate import conjugate_variables, is_drawn_with_a_matrix
from bayescorr.samplers.selection.kernels.log_rates import log_rate_sweep
from bayescorr.samplers.selection.rows import normal_rows

ROWS, UPPER = chain(14, 3, rho=0.6).values, np.triu_indices(3, 1)
X = noise(14, 3, seed=1).values


def regression():
    mean = pm.Normal("level", 1, 0.5, shape=3) + X * pm.Normal("slope", 0, 0.3, shape=3)
    pm.MvNormal("y", mean, tau=models.SparsePrecision("W", 3), observed=ROWS)


def heavy_tails_with_scales():
    s = np.array([0.5, 1, 2])
    matrix = models.SparsePrecision("W", 3) / np.outer(s, s)
    pm.MvStudentT(
        "y", 4, mu=X @ pm.Normal("slope", 0, 0.5, shape=(3, 3)), tau=matrix, observed=ROWS
    )


def random_effects():
    matrix = models.SparsePrecision("W", 3, scale_spread=0.3)
    effects = pm.MvNormal("slope", pm.Normal("level", 0, 1, shape=3), tau=matrix, shape=(5, 3))
    pm.Normal("y", effects[np.arange(14) % 5], 0.8, observed=ROWS)


def counts_with_exposures():
    s = np.array([0.5, 1, 2])
    matrix = models.SparsePrecision("W", 3, scale_spread=0.3) / np.outer(s, s)
    logs = pm.MvNormal("slope", pm.Normal("level", 0, 1, shape=3), tau=matrix, shape=(5, 3))
    counts = np.floor(np.exp(1.5 * ROWS))
    pm.Poisson("y", np.exp(X[:, :1]) * pt.exp(logs[np.arange(14) % 5]), observed=counts)


@pytest.mark.parametrize(
    "build", [regression, heavy_tails_with_scales, random_effects, counts_with_exposures]
)
def test_closed_forms_match_nuts(build, nuts_reference):
    with pm.Model() as model:
        build()

    def summaries(trace):
        slope, links = trace.posterior["slope"], trace.posterior["W"].values[..., *UPPER] != 0
        return {"slope": slope, "slope^2": slope**2, "links": links}

    def recipe(**run):
        with model:
            own = [model["W"], model["W_psi"]]
            steps = [SelectionStep(own), pm.NUTS([x for x in model.free_RVs if x not in own])]
        return summaries(sample(model, step=steps, **run))

    ours = sample(model, 2000, tune=100)
    assert "diverging" not in ours.sample_stats and "accept_block_flip" in ours.sample_stats
    nuts_reference(model, recipe).assert_matches(summaries(ours))


def test_a_mean_that_is_not_linear_is_left_to_nuts():
    with pm.Model() as model:
        mean = pt.tanh(pm.Normal("level", 0, 1, shape=3))
        pm.MvNormal("y", mean, tau=models.SparsePrecision("W", 3), observed=ROWS)
    assert "diverging" in sample(model, 10, tune=10).sample_stats


def test_random_scales_take_the_column_moves():
    with pm.Model() as model:
        s = pm.LogNormal("s", shape=3)
        pm.MvNormal("y", 0, tau=models.SparsePrecision("W", 3) / pt.outer(s, s), observed=ROWS)
        assert "accept_block_flip" in SelectionStep([model["W"], model["W_psi"]]).stats_dtypes[0]


def test_the_ordinal_copula_is_exact():
    with pm.Model() as model:
        models.OrdinalCopula("z", models.SparsePrecision("W", 3), observed=np.array(COPULA["data"]))
    matrices = sample(model, 4000, tune=200).posterior["W"].values
    reference = reference_precision.COPULA
    assert_mean(matrices[..., *UPPER] != 0, reference["p_link"], 0.002)
    assert_mean(models.correlation(matrices)[..., *UPPER], reference["correlation"], 0.002)


def test_hidden_factors_leave_the_residual_graph():
    data = chain(300, 12, rho=0.5) + 1.5 * noise(300, 1, seed=5).values
    with pm.Model(coords={"a": data.columns, "b": data.columns}) as model:
        covariance = models.HiddenFactors(models.SparsePrecision("W", 12, dims=("a", "b")), 1)
        pm.MvNormal("y", pm.Normal("level", 0, 5, shape=12), covariance, observed=data)
    trace = sample(model, 300, tune=200)
    edges = bc.edges(trace, var_name="residual")
    assert set(map(frozenset, edges[["source", "target"]].values)) == chain_edges(12)
    assert "diverging" not in trace.sample_stats


def test_sparse_lags_find_their_arrows():
    y = own_models.chain_rows(np.random.default_rng(0), 400, 4)
    for t in range(1, len(y)):
        y[t] += y[t - 1] @ (0.4 * np.eye(4) + 0.3 * np.eye(4, k=3))
    with pm.Model() as model:
        mean = pm.Normal("level", 0, 5, shape=4) + y[:-1] @ models.SparseLags("A", 4)
        pm.MvNormal("y", mean, tau=models.SparsePrecision("W", 4), observed=y[1:])
    arrows = bc.lagged(sample(model, 300, tune=100)).query("source != target")
    assert arrows[["source", "target"]].values.tolist() == [["0", "3"]]


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_a_trace_is_compared_with_fits_of_its_table(data):
    with pm.Model() as model:
        matrix = models.SparsePrecision("W", 8, psi=0)
        pm.MvNormal("y", pm.Normal("level", 0, 5, shape=8), tau=matrix, observed=data)
    trace, fit = sample(model, 300, tune=50), selection(data, marginals="normal")
    with pytest.raises(ValueError, match="compute_log_likelihood"):
        bc.compare({"independent": trace, "selection": fit})
    pm.compute_log_likelihood(trace, model=model, progressbar=False)
    ranking = bc.compare({"independent": trace, "selection": fit})
    assert list(ranking.index) == ["selection", "independent"]
    with (
        pytest.raises(ValueError, match="different data"),
        warnings.catch_warnings(action="ignore"),
    ):
        bc.compare({"own": trace, "other": selection(data + 1, marginals="normal")})


def test_a_meta_regression_is_weighted_least_squares_where_beta_is_known():
    rng, variance = np.random.default_rng(0), np.linspace(0.01, 0.05, 12)
    dose = pd.Series(np.arange(12.0), [f"trial {k}" for k in range(12)], name="dose")
    z = 0.05 * dose + rng.normal(0, np.sqrt(variance + 0.01))
    beta = pm.Uniform.dist(0.0999, 0.1001)
    trace = sample(models.normal_hierarchy(z, variance, beta=beta, covariates=dose), 200, tune=150)
    slope = np.polyfit(dose, z, 1, w=(variance + 0.01) ** -0.5)[0]
    assert_mean(trace.posterior["slopes"], slope)
    table = bc.pairs(trace)
    assert list(table["study"]) == list(dose.index) and "target" not in table
    assert list(bc.pair_draws(trace, table[:2]).posterior["pair"]) == ["trial 0", "trial 1"]


def test_a_predictor_that_is_an_observed_variable_keeps_its_data():
    x = noise(100, 1).to_numpy()
    with pm.Model() as model:
        mean = pm.Normal("x", observed=x) * pm.Normal("b", 0, 5, shape=3)
        precision = bc.models.SparsePrecision("W", 3)
        pm.MvNormal("y", mean, tau=precision, observed=2 * x + noise(100, 3, 1).to_numpy())
    np.testing.assert_allclose(
        sample(model, 100).posterior["b"].mean(["chain", "draw"]), 2, atol=0.3
    )


def test_terms_that_the_step_would_ignore_are_refused():
    data = noise(30, 6).to_numpy()
    with pm.Model() as model:
        precision = bc.models.SparsePrecision("W", 6)
        latent = bc.models.OrdinalCopula("z", precision, observed=1 * (data > 0))
        pm.Normal("outcome", latent[:, 0], 0.1, observed=data[:, 0])
        with pytest.raises(ValueError, match=r"would ignore 'outcome'\. Drop that"):
            bc.samplers.SelectionStep()
    with pm.Model() as model:
        covariance = bc.models.HiddenFactors(bc.models.SparsePrecision("W", 6), 1)
        pm.MvNormal("y", 0, covariance, observed=data)
        pm.Potential("anchor", -(model["W_loadings"][0, 0] ** 2))
        with pytest.raises(ValueError, match="would ignore 'anchor'"):
            bc.samplers.SelectionStep()


def test_labelled_inputs_are_read_by_their_labels():
    names = list("abc")
    psi = pd.DataFrame(0.0, names, names)
    psi.loc["a", "b"] = psi.loc["b", "a"] = 1
    with pm.Model(coords={"row": names, "column": names}):
        matrix = bc.models.SparsePrecision("W", 3, psi.iloc[::-1, ::-1], dims=("row", "column"))
    np.testing.assert_array_equal(evaluate(parameters(matrix)[0]), psi)

    studies = pd.DataFrame(
        {"z": np.arange(6) / 9, "v": np.arange(1, 7) / 50, "blind": [True, False] * 3}
    )
    models = [
        bc.models.normal_hierarchy(
            studies["z"], x["v"], labels=list("abcdef"), covariates=x[["blind"]]
        )
        for x in (studies, studies[::-1])
    ]
    point = {"alpha": 0.1, "beta_log__": -1.0, "standardised_slopes": [1.0], "noise": np.ones(6)}
    first, second = (x.compile_logp(mode=INTERPRETED)(point) for x in models)
    assert first == second


def test_a_multivariate_regression_has_its_closed_form_in_any_units():
    units, sd = np.array([1e-6, 1, 1e6]), np.array([[0.1], [3.0], [1.0]])
    precision = (np.eye(3) - 0.45 * (np.eye(3, k=1) + np.eye(3, k=-1))) / np.outer(units, units)
    with pm.Model() as model:
        matrix = models.SparsePrecision("W", 3)
        term = pm.MvNormal("y", X @ pm.Normal("b", 0, sd, shape=(3, 3)), tau=matrix, observed=ROWS)
    coefficients = Coefficients.of(model, normal_rows(model, term, matrix))
    assert coefficients.by_predictor is not None
    rng, start, rows = np.random.default_rng(0), {"b": np.zeros((3, 3))}, ROWS * units
    draws = [coefficients.draw(rng, start, rows, np.ones(()), precision)[0] for _ in range(4000)]
    root = np.linalg.cholesky(np.kron(X.T @ X, precision) + np.diag(np.repeat(sd**-2.0, 3)))
    shift = np.linalg.solve(root, (X.T @ rows @ precision).ravel())
    white = np.array([x["b"].ravel() for x in draws]) @ root - shift
    np.testing.assert_allclose(white.mean(axis=0), 0, atol=4 / 4000**0.5)
    np.testing.assert_allclose(np.cov(white.T), np.eye(9), atol=4 * (2 / 4000) ** 0.5)


def test_a_precision_in_the_place_of_a_factor_keeps_the_models_own_density():
    with pm.Model() as model:
        matrix = models.SparsePrecision("W", 3)
        assert (
            normal_rows(model, models.CorrelatedNormal("y", matrix, observed=ROWS), matrix) is None
        )


@pytest.mark.parametrize(("count", "sd"), [(0, 4.0), (1, 1.0), (0, 0.1), (5000, 1.0)])
def test_log_rates_match_quadrature(count, sd):
    precision, shape = np.array([[1, -0.7], [-0.7, 1]]), (20_000, 2)
    rng, residuals = np.random.default_rng(0), np.zeros(shape)
    scale, offset, counts = (
        np.full(shape, 1 / sd),
        np.full(shape, 3.0),
        np.full(shape, [count, 2.0]),
    )
    for _ in range(30):
        log_rate_sweep(rng, residuals, scale, offset, counts, precision)
    grid = np.stack(np.meshgrid(*np.linspace(-12, 12, 2001) * np.ones((2, 1))), axis=-1)
    logs = 3 + sd * grid
    density = (counts[0] * logs - np.exp(logs) - grid @ precision * grid / 2).sum(axis=-1)
    weights = np.exp(density - density.max())
    for power in (1, 2):
        exact, drawn = np.average(grid**power, (0, 1), weights), residuals**power
        assert (abs(drawn.mean(axis=0) - exact) < 4 * drawn.std(axis=0) / len(drawn) ** 0.5).all()


@pytest.mark.parametrize(
    "rate", [pt.softplus, lambda x: pt.exp(2 * x), lambda x: pt.exp(pt.minimum(x, 500))]
)
def test_other_rates_are_left_to_nuts(rate):
    with pm.Model() as model:
        logs = pm.MvNormal("logs", 0, tau=models.SparsePrecision("W", 3), shape=(14, 3))
        pm.Poisson("y", rate(logs), observed=np.ones((14, 3)))
    assert not conjugate_variables(model)


YEARS = np.arange(1990.0, 2004)[:, None]
MEANS = {
    "indexed": (True, lambda b: b[np.arange(14) % 2] + b[1] / 2),
    "product": (True, lambda b: pm.Deterministic("mean", pm.math.dot(X[:, :2], b))),
    "joined": (True, lambda b: pt.stack([b[0, k] - X[:, k] * b[1, k] for k in range(3)], axis=1)),
    "chosen": (True, lambda b: pt.switch(YEARS > 2000, b[0], b[1]) * pt.ones_like(b[0])),
    "summed": (True, lambda b: (X[:, :2, None] * b).sum(axis=1)),
    "a change point": (False, lambda b: b[0] * pt.sigmoid(YEARS - b[1])),
    "a far ceiling": (False, lambda b: pt.minimum(b[0] + X * b[1], 1e4)),
    "a far step": (False, lambda b: b[0] + (b[1] > YEARS)),
    "an interaction": (False, lambda b: X * b[0] * b[1]),
    "collinear": (False, lambda b: 1e7 * YEARS * (b[0] + b[1])),
}


@pytest.mark.parametrize("name", MEANS)
def test_only_linear_means_are_drawn_in_closed_form(name):
    linear, mean = MEANS[name]
    with pm.Model() as model:
        b = pm.Normal("b", shape=(2, 3))
        pm.MvNormal("y", mean(b), tau=models.SparsePrecision("W", 3), observed=ROWS)
    assert (b in conjugate_variables(model)) == linear


def test_latent_rows_move_while_their_matrix_waits():
    with pm.Model() as model:
        s = pm.HalfNormal("s", shape=3)
        matrix = models.SparsePrecision("W", 3) / pt.outer(s, s)
        logs = pm.MvNormal("logs", pm.Normal("level", 0, 5, shape=3), tau=matrix, shape=(14, 3))
        pm.Poisson("y", pt.exp(logs), observed=np.rint(np.exp(5 + ROWS)))
        step = SelectionStep([x for x in model.free_RVs if x is not s])
    step.setup_chain(np.random.default_rng(0), 1000, 1)
    start = point = model.initial_point()
    for _ in range(5):
        point = step.step(point)[0]
    assert (point["W"] == start["W"]).all() and abs(point["logs"] - 5 - ROWS).max() < 1


def test_changed_counts_are_judged_afresh():
    with pm.Model() as model:
        logs = pm.MvNormal("logs", 0, tau=models.SparsePrecision("W", 3), shape=(14, 3))
        rates = pm.Data("exposure", np.ones(14))[:, None] * pt.exp(logs)
        pm.Poisson("y", rates, observed=pm.Data("counts", np.zeros((14, 3), int)))
        assert is_drawn_with_a_matrix(logs)
        pm.set_data({"exposure": np.arange(14.0)})
        assert not is_drawn_with_a_matrix(logs)
        pm.set_data({"exposure": np.ones(14), "counts": -9 * np.eye(14, 3, dtype=int)})
        with pytest.raises(ValueError, match="'y' must be from 0"):
            sample(model, 5)


def test_coefficients_of_one_mean_stay_together():
    with pm.Model() as model:
        regression()
        with pytest.raises(ValueError, match=r"draws 'slope' only together.*pm.NUTS as well"):
            SelectionStep([model[x] for x in ("W", "W_psi", "slope")])


def test_single_precision_is_refused():
    with pytensor.config.change_flags(floatX="float32"), pm.Model() as model:
        regression()
        with pytest.raises(ValueError, match="floatX to float64"):
            sample(model, 5)
