"""Small tables and short fits."""

import os

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import bayescorr as bc
from bayescorr.data.checking import check_table
from bayescorr.data.design import Design

# The seed of all chains and replicates. The tests are meant to hold under any other.
SEED = int(os.environ.get("TEST_SEED", 1))
SHORT = {
    "draws": 200,
    "tune": 100,
    "chains": 2,
    "cores": 1,
    "random_seed": SEED,
    "progressbar": False,
}


def hierarchy(data, **keywords):
    return bc.fit_hierarchy(data, **SHORT | {"draws": 100, "tune": 60} | keywords)


def selection(data, **keywords):
    return bc.fit_selection(data, **SHORT | keywords)


def cholesky_selection(data, **keywords):
    return selection(data, zeros="L", **keywords)


def checked(data, **keywords):
    return check_table(data, Design(**keywords))


def sample(model, draws=1000, **keywords):
    defaults = {"chains": 2, "cores": 1, "random_seed": SEED, "compute_convergence_checks": False}
    return pm.sample(draws, model=model, quiet=True, **defaults | keywords)


def noise(n, p, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, p))
    return pd.DataFrame(values, [f"s{k}" for k in range(n)], [f"v{k}" for k in range(p)])


def chain(n, p, rho=0.7, seed=0):
    """v0 - v1 - v2 - ..., each depending on the one before."""
    data = noise(n, p, seed)
    for before, name in zip(data.columns, data.columns[1:], strict=False):
        data[name] = rho * data[before] + np.sqrt(1 - rho**2) * data[name]
    return data


def edge_set(table):
    return set(map(frozenset, table[["source", "target"]].to_numpy()))


def chain_edges(p):
    return {frozenset((f"v{k}", f"v{k + 1}")) for k in range(p - 1)}


def mcse(draws):
    """The Monte Carlo error of the mean of chain x draw x anything."""
    return az.mcse(np.asarray(draws, dtype=float), chain_axis=0, draw_axis=1)


def assert_mean(draws, expected, error=0.0, errors=4.0):
    """The draws' mean is within a few Monte Carlo errors of a value that has its own error.

    A right sampler fails this for about one in 10,000 of the quantities.
    """
    draws = np.asarray(draws, dtype=float)
    z = (draws.mean(axis=(0, 1)) - expected) / np.hypot(mcse(draws), error)
    assert np.abs(z).max() < errors, z


def assert_same_mean(draws, others):
    assert_mean(draws, np.mean(others, axis=(0, 1)), mcse(others))


def assert_calibrated(experiment, replicates):
    """The ranks of the truth are uniform. Each quantity gives a false alarm once in 200."""
    ranks = bc.diagnostics.simulation_based_calibration(experiment, replicates, random_seed=SEED)
    assert min(ranks.attrs["p_values"].values()) > 0.005, ranks.attrs["p_values"]


def assert_keeps_its_level(p_values, shuffles):
    """P-values under the null are uniform. The two checks give a false alarm once in 100."""
    p_values = np.asarray(p_values)
    rejections = int(np.sum(p_values <= 0.1))
    assert stats.binomtest(rejections, len(p_values), 0.1, "greater").pvalue > 0.005
    null = stats.randint(1, shuffles + 2)
    z = (p_values.mean() * (shuffles + 1) - null.mean()) / null.std() * np.sqrt(len(p_values))
    assert abs(z) < stats.norm.isf(0.0025)
