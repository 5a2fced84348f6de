"""The exact selection posterior against reference tables, closed forms and quadrature."""

from typing import Any

import numpy as np
import pytest
from reference_posteriors import REFERENCE
from scipy.integrate import quad
from scipy.special import expit, gammaln, hyp2f1, softmax

from bayescorr.diagnostics import exact_selection

MEANS = ["p_link", "correlation", "partial"]
THREE = np.array(REFERENCE["three"]["data"])


def simulate(n: int, p: int, rho: float) -> np.ndarray:
    return np.random.default_rng(1).multivariate_normal(np.zeros(p), rho + (1 - rho) * np.eye(p), n)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        pytest.param(table["data"], entry, id=f"{name}-{entry['scale']}-{entry['order']}")
        for name, table in REFERENCE.items()
        for entry in table["posteriors"]
    ],
)
def test_reference_tables(data: list[list[float]], expected: dict[str, Any]) -> None:
    result = exact_selection(np.array(data), order=expected["order"], scale=expected["scale"])
    assert list(result.columns) == MEANS + [f"{name}_error" for name in MEANS]
    for name in MEANS:
        np.testing.assert_allclose(result[name], expected[name], rtol=0, atol=0.015)
        assert result[f"{name}_error"].max() <= 0.002


@pytest.mark.parametrize(("n", "rho"), [(3, 0.5), (4, 0.9), (30, 0.4), (3000, 0.04)])
def test_link_odds_are_jeffreys_bayes_factor(n: int, rho: float) -> None:
    values = simulate(n, 2, rho)
    r, a = np.corrcoef(values.T)[0, 1], (n - 1) / 2
    log_factor = np.log(np.pi / 4) / 2 + gammaln(a + 1) - gammaln(a + 1.5)
    log_factor += np.log(hyp2f1(a, a, a + 1.5, r**2))
    result = exact_selection(values * [5, 0.1] + 3).iloc[0]
    assert result.p_link == pytest.approx(expit(log_factor), abs=4 * result.p_link_error)


@pytest.mark.parametrize("scale", ["unit", "estimated"])
@pytest.mark.parametrize(
    ("n", "rho", "eta", "psi"), [(4, 0.9, 1, 0.5), (20, -0.4, 3, 0.2), (2000, 0.9, 0.5, 1)]
)
def test_quadrature(scale: str, n: int, rho: float, eta: float, psi: float) -> None:
    values = simulate(n, 2, rho)
    S, r = values.T @ values, np.corrcoef(values.T)[0, 1]

    def log_likelihood(c: float) -> float:
        if scale == "unit":
            return -n / 2 * np.log(1 - c**2) - (np.trace(S) - 2 * c * S[0, 1]) / (2 - 2 * c**2)
        # Fisher's integral over the ratio of the two sds.
        integral = quad(lambda w: ((1 - c * r) / (np.cosh(w) - c * r)) ** (n - 1), 0, 12)[0]
        return (n - 1) * (np.log(1 - c**2) / 2 - np.log(1 - c * r)) + np.log(integral)

    grid = np.tanh(np.linspace(-7, 7, 1401))
    prior = np.r_[1 - psi, psi * softmax(eta * np.log(1 - grid**2))]
    grid = np.r_[0, grid]
    posterior = prior * softmax([log_likelihood(c) for c in grid])
    posterior /= posterior.sum()
    result = exact_selection(values, scale=scale, eta=eta, psi=psi).iloc[0]
    for name, mean in zip(MEANS, [1 - posterior[0], *[posterior @ grid] * 2], strict=True):
        assert result[name] == pytest.approx(mean, abs=4 * result[f"{name}_error"] + 1e-9)


def test_one_degree_of_freedom_leaves_the_link_at_its_prior() -> None:
    result = exact_selection(simulate(2, 2, 0.5), psi=0.3).iloc[0]
    assert result.p_link == pytest.approx(0.3, abs=4 * result.p_link_error)


def test_fewer_degrees_of_freedom_than_variables() -> None:
    values = simulate(4, 4, 0.9)
    first, second = (exact_selection(values, order="given", random_seed=seed) for seed in (0, 1))
    np.testing.assert_allclose(first[MEANS], second[MEANS], rtol=0, atol=0.008)


def test_design_costs_its_rank_in_degrees_of_freedom() -> None:
    group = np.arange(len(THREE)) % 2
    design = np.c_[group, 1 - group, np.ones(len(THREE))]
    contrasts = np.linalg.svd(design)[0][:, 2:].T @ THREE
    adjusted = exact_selection(THREE + 10 * group[:, None], design=design)
    reduced = exact_selection(contrasts, design=np.empty((len(contrasts), 0)))
    np.testing.assert_allclose(adjusted[MEANS], reduced[MEANS], rtol=0, atol=0.004)


def test_refuses_a_small_effective_sample() -> None:
    # Variances far below 1 give the unit-scale likelihood several separate modes.
    values = 0.5 * np.linalg.qr(simulate(400, 2, 0))[0] * np.sqrt(400)
    with pytest.raises(RuntimeError, match="effective sample size"):
        exact_selection(values, scale="unit")


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (THREE[:, :1], {}, "2, 3 or 4"),
        (simulate(9, 5, 0), {}, "2, 3 or 4"),
        (np.r_[THREE, [[np.nan, 0, 0]]], {}, "complete"),
        (THREE[:1], {}, "vary"),
        (np.c_[THREE, np.full(12, 0.1)], {}, "vary"),
        (np.c_[THREE, THREE.sum(axis=1)], {}, "collinear"),
        (THREE[:4, [0, 1, 2, 2]], {}, "collinear"),
        (THREE, {"order": "best"}, "order"),
        (THREE, {"eta": 0}, "eta"),
        (THREE, {"psi": 0}, "psi"),
        (THREE, {"design": np.ones((3, 1))}, "design"),
        (THREE, {"design": np.ones((12, 1)), "scale": "unit"}, "design"),
    ],
)
def test_bad_input(values: np.ndarray, options: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        exact_selection(values, **options)
