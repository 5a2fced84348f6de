"""The steps for subjects and series draw from the posterior of the model that they are given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from helpers import SEED, assert_mean, sample, selection
from scipy import stats

import bayescorr as bc
from bayescorr.data.design import Design
from bayescorr.data.latent_levels import LatentLevels
from bayescorr.distributions.lags import SparseLags
from bayescorr.models.levels_model import SPREADS, levels_model
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.selection.latent import LatentTable
from bayescorr.samplers.selection.levels import series as levels_series
from bayescorr.samplers.selection.levels import update as levels_update


def simulated(rng, mean, effects, within, first, follows):
    """Rows with these means, by the model's own definition. ``effects`` is A."""
    rows, lags = np.zeros(mean.shape), len(effects) // mean.shape[1]
    roots = [np.linalg.cholesky(np.linalg.inv(x)) if x.any() else x for x in (first, within)]
    for t, noise in enumerate(rng.standard_normal(mean.shape)):
        rows[t] = roots[int(follows[t])] @ noise
        if follows[t] and lags:
            rows[t] += rows[t - lags : t][::-1].ravel() @ effects
    return mean + rows


@pytest.mark.parametrize(
    ("lags", "ordinal"), [(0, True), (1, True), (2, False)], ids=["groups", "ordinal", "two lags"]
)
def test_the_joint_distribution_is_kept(lags, ordinal, monkeypatch):
    """Simulation-based calibration in Geweke's form: if new data are drawn after each step, the
    parameters keep their prior.
    """
    # Explosive series and extreme scales would say so much that the chain could not move.
    monkeypatch.setattr(levels_series, "SLAB_SCALES", slab_scales := np.array([0.05, 0.02, 0.01]))
    monkeypatch.setitem(SPREADS, "within", 0.3)
    monkeypatch.setattr(levels_update, "LEAST_WORK", 0.0)
    rng, subject = np.random.default_rng(SEED), np.repeat(np.arange(4), [4, 3, 4, 5])
    hidden = rng.random((16, 2)) < 0.15
    data = pd.DataFrame(np.where(hidden, np.nan, rng.normal(size=(16, 2))))
    margins = "copula" if ordinal else "normal"
    design = Design(groups=subject, level="within", time=bool(lags) or None, marginals=margins)
    table, prior = SelectionPrior(factors=0, eta=1.0).with_table(
        data, replace(design, independent=True)
    )
    model = levels_model(
        replace(table, layout=replace(table.layout, lags=lags)),
        replace(prior, other_level={"factors": 0, "named": []}),
    )
    step, point = SelectionStep(model=model, rng=rng), model.initial_point(0)
    (update,), found = step.updates, []
    series, latent = update.series, update.series.latent
    point, gaps = update.start(rng, point), np.isnan(latent.table.values)
    series.effects[:] = 0
    for _ in range(4000):
        law = series.effects.T, point["W"], series.first_precision, latent.follows
        rows = simulated(rng, update.means().T, *law)
        seen = np.where(gaps, np.nan, rows)
        seen = stats.rankdata(seen, axis=0, nan_policy="omit") // [8, 4] if ordinal else seen
        update.columns, update.latent = (
            rows.T.copy(),
            LatentTable(replace(latent.table, values=seen)),
        )
        update.ties = update.latent.ties() if ordinal else None
        point = update(rng, point, False)
        update.means.coefficients[:] = 0  # They have a flat prior, and would wander off.
        within, between = (np.diag(point[x]) ** -0.5 for x in ("W", "between_W"))
        spread = SPREADS["unit" if ordinal else "within"]
        scales = np.log([within / latent.innovation_sd, between / (latent.sd / 2)]) / [
            [spread],
            [1],
        ]
        effects = point["u"] @ np.linalg.cholesky(point["between_W"])
        links = [point[x][0, 1] != 0 for x in ("W", "between_W")]
        draw = [
            *links,
            *(scales.ravel() > 0),
            *(abs(scales.ravel()) < 0.6745),
            np.mean(abs(effects) < 0.6745),
        ]
        if lags:
            size = abs(series.effects) / series.units / np.sqrt(slab_scales[series.kinds])
            draw += [np.mean(size[series.kinds == k] > 0) for k in (0, 1)]
            draw += [2 * np.mean(size > stats.t.ppf(0.75, 2))]
            draw += [
                np.mean(
                    np.diag(series.first_precision) * latent.within_sd**2 < stats.chi2.median(4)
                )
            ]
        found.append(draw)
    assert_mean(np.reshape(found, (2, -1, len(draw)))[:, 50:], 0.5)


@pytest.fixture(scope="module")
def panel():
    """Effects so strong that each is surely there, a covariate, and a missed occasion in each."""
    rng, subject, time = np.random.default_rng(1), *np.divmod(np.arange(16 * 9), 9)
    dose = rng.normal(size=len(time)) + rng.normal(size=16)[subject]
    mean = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 16)[subject] + dose[:, None]
    law = np.array([[0.5, -0.55], [0.55, 0.5]]), np.array([[2, -1], [-1, 2.0]]), np.eye(2), time > 0
    data = pd.DataFrame(simulated(rng, mean, *law), columns=["a", "b"])
    return data.assign(subject=subject, t=time, dose=dose)[time != 2 + subject % 5]


KEYWORDS = {"groups": "subject", "time": "t", "covariates": "dose", "marginals": "normal"}


def test_the_step_matches_nuts_on_a_fixed_graph(panel, nuts_reference):
    table, _ = SelectionPrior().with_table(panel, Design(**KEYWORDS))
    latent = LatentLevels.of(table)
    values, gaps = latent.table.values, np.isnan(latent.table.values[:, 0])
    later = np.flatnonzero(latent.follows)

    def log_normal(rows, name, scale, spread):
        sd = pm.LogNormal(f"{name}_sd", np.log(scale), spread)
        rho, x = pm.Uniform(name, -1, 1), rows / sd
        square = (x**2).sum() - 2 * rho * (x[:, 0] * x[:, 1]).sum()
        return rows.shape[0] * (pt.log1p(-(rho**2)) / 2 - pt.log(sd).sum()) - square / 2

    with pm.Model() as model:
        u, mu, a = (pm.Flat(k, shape=x) for k, x in [("u", (16, 2)), ("mu", (3, 2)), ("A", (2, 2))])
        rows = pt.as_tensor(np.nan_to_num(values))[gaps].set(pm.Flat("gaps", shape=(16, 2)))
        y = rows - latent.table.design @ mu - u[latent.table.layout.subject]
        logp = log_normal(y[later] - y[later - 1] @ a, "within", latent.innovation_sd, 1.5)
        logp += log_normal(u, "between", latent.sd / 2, 1.0)
        first = np.diag(latent.within_sd**2) + y[~latent.follows].T @ y[~latent.follows]
        logp -= (4 + 16) / 2 * pt.log(first[0, 0] * first[1, 1] - first[0, 1] ** 2)
        for members, scale in ((np.eye(2), 0.25), (1 - np.eye(2), 0.02)):
            logp -= 2 * pt.log(scale + (members * (a / latent.lag_units) ** 2).sum() / 2)
        pm.Potential("all", logp)
        pm.Deterministic("effects", a * y.std(axis=0)[:, None] / y.std(axis=0))

    def recipe(**run):
        nuts = sample(model, nuts_sampler="pymc", **run)["posterior"]
        return with_squares({x: nuts[x].values for x in ("effects", "mu", "within", "between")})

    def with_squares(draws):
        """Each quantity, and its squared distance from its mean."""
        return draws | {f"{k}^2": (x - x.mean(axis=(0, 1))) ** 2 for k, x in draws.items()}

    fit = selection(panel, **KEYWORDS, psi=1.0, eta=1.0, factors=0, draws=1000)
    assert (fit["lagged_matrix"]["value"] != 0).mean() > 0.999
    effects = fit["lagged_matrix"]["value"].values.reshape(2, -1, 2, 2)
    ours = {"effects": effects, "mu": fit["posterior"]["mu"].values}
    for level in ("within", "between"):
        ours[level] = bc.pair_draws(fit, [("a", "b")], var_name=level)["posterior"][
            "partial"
        ].values[..., 0]
    nuts_reference(model, recipe).assert_matches(with_squares(ours))


def test_the_density_of_the_lags_is_normalised_and_is_that_of_their_draws():
    prior = SparseLags.dist(1, units=2.0)
    density = pm.compile(
        [value := pt.matrix(shape=(1, 1))], pt.exp(pm.logp(prior, value)), mode="FAST_COMPILE"
    )
    assert density([[0.0]]) == pytest.approx(0.5)
    for x in (0.3, -4.0):
        assert density([[x]]) == pytest.approx(stats.t.pdf(x, 2, scale=2 * 0.5) / 2)
    draws = pm.draw(prior, 2000, random_seed=1, mode="FAST_COMPILE").ravel()
    assert np.mean(draws == 0) == pytest.approx(0.5, abs=0.04)
    assert stats.kstest(draws[draws != 0], stats.t(2).cdf).pvalue > 0.01


def test_the_density_of_a_series_is_the_real_one():
    rows = np.random.default_rng(0).normal(size=(12, 2))
    model = bc.models.selection_model(rows, time=True, marginals="normal", factors=0)
    point = model.initial_point(0) | {"W": np.array([[2, -1], [-1, 1.5]])}
    point["A"] = np.array([[0.4, 0.0], [-0.2, 0.1]])
    table = SelectionPrior().with_table(rows, Design(time=True, marginals="normal"))[0]
    later = stats.multivariate_normal.logpdf(
        rows[1:] - rows[:-1] @ point["A"], cov=np.linalg.inv(point["W"])
    )
    first = stats.multivariate_t.logpdf(
        rows[0], shape=LatentLevels.of(table).first_rows_prior[1] / 3, df=3
    )
    found = model.compile_fn(
        model.logp(model["series"]),
        inputs=model.value_vars,
        on_unused_input="ignore",
        mode="FAST_COMPILE",
    )
    assert found(point) == pytest.approx(later.sum() + first)
