"""Posterior means of the selection model for two to four variables, without MCMC.

An order and a pattern of L matter only through the acyclic graph that they define. Every such
graph (543 for four variables) is enumerated, and its parameters are integrated out by importance
sampling. Column j is the regression ``x_j = b'x_I + Normal(0, d)`` on its parents I.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import combinations, compress, permutations, product

import numpy as np
import pandas as pd
from scipy.special import betaln, gammaln, softmax

from bayescorr.exact.strata import (
    Weighted,
    check_prior,
    log_pattern_prior,
    posterior_means,
    reduce_data,
    summarise,
)
from bayescorr.keywords import Order, Scale

__all__ = ["exact_selection"]

# Each variable with its parents, parents first.
type Graph = list[tuple[int, list[int]]]
# Log weights, and factors F and L of the covariance FF' and the precision LL'.
type Draws = tuple[np.ndarray, np.ndarray, np.ndarray]


def exact_selection(
    values: np.ndarray,
    *,
    order: Order = "average",
    scale: Scale = "estimated",
    eta: float = 1.0,
    psi: float | None = None,
    design: np.ndarray | None = None,
    random_seed: int = 0,
) -> pd.DataFrame:
    """Compute the posterior means of the selection model for a small, complete table.

    Parameters
    ----------
    values : ndarray of shape (n, p)
        Finite data with 2, 3 or 4 columns.
    order : {"average", "given"}
        Average over all orders, or let column j of L have non-zero entries in later rows only.
    scale : {"estimated", "unit"}
        Flat priors on the mean coefficients and 1/sd on each sd, or N(0, R) on the data as given.
    eta : float
        Shape of the prior on each column of L; larger values favour weaker links.
    psi : float in (0, 1], optional
        Prior probability of a link. By default it is Uniform(0, 1).
    design : ndarray of shape (n, k), optional
        Predictors of the means under ``scale="estimated"``. By default a column of ones.
    random_seed : int
        Seed of the importance sampler.

    Returns
    -------
    DataFrame
        One row per pair in ``np.triu_indices`` order: ``p_link``, ``correlation``, ``partial``,
        and their Monte Carlo standard errors ``*_error``, none of them above 0.002.

    Raises
    ------
    ValueError
        If an argument is invalid, or the columns are constant or collinear.
    RuntimeError
        If the effective sample size is too small for that accuracy.

    Examples
    --------
    >>> import bayescorr as bc
    >>> values = bc.simulate("ar1", 20, 2, 0)[0].to_numpy()
    >>> bool(bc.diagnostics.exact_selection(values)["p_link"][0] > 0.99)
    True
    """
    if order not in ("average", "given") or scale not in ("estimated", "unit"):
        raise ValueError("order must be 'average' or 'given', and scale 'estimated' or 'unit'.")
    check_prior(eta, psi)
    root, m = reduce_data(np.asarray(values, dtype=float), scale, design)
    rng = np.random.default_rng(random_seed)
    graphs, log_prior = _graphs(root.shape[1], order, psi)
    samplers = [
        _fit_unit(g, root, m, eta, rng)
        if scale == "unit"
        else partial(_draw_estimated, g, root, m, eta, rng)
        for g in graphs
    ]
    hint = " scale='unit' assumes means of 0 and variances of 1." if scale == "unit" else ""
    return posterior_means([partial(_stratum, draw) for draw in samplers], log_prior, hint)


def _graphs(p: int, order: str, psi: float | None) -> tuple[list[Graph], np.ndarray]:
    """Return the graphs of positive prior probability, and their unnormalised log priors."""
    pairs = p * (p - 1) // 2
    orders, mass = {}, Counter[frozenset[tuple[int, int]]]()
    for ranking in permutations(range(p)) if order == "average" else [tuple(range(p))]:
        for pattern in product([False, True], repeat=pairs):
            links = frozenset(compress(combinations(ranking, 2), pattern))
            orders[links] = ranking[::-1]
            mass[links] += 1
    kept = [links for links in mass if psi != 1 or len(links) == pairs]
    h = np.array([len(links) for links in kept])
    graphs = [[(j, [i for i in orders[g] if (j, i) in g]) for j in orders[g]] for g in kept]
    return graphs, log_pattern_prior(h, pairs, psi) + np.log([mass[links] for links in kept])


def _draw_estimated(
    graph: Graph, root: np.ndarray, m: int, eta: float, rng: np.random.Generator, size: int
) -> Draws:
    """Draw each column given its parents, weighted by its marginal likelihood.

    The prior is 1/d, b ~ Normal(0, g d Sigma_II^-1) and g ~ InverseGamma(eta, 1/2). Given g, which
    comes from a histogram fitted with Sigma = S/m, b and d are conjugate.
    """

    def log_prior(log_g: np.ndarray) -> np.ndarray:
        return -eta * (log_g + np.log(2)) - np.exp(-log_g) / 2 - gammaln(eta)

    step = 0.1
    grid = np.arange(-6, 54, step) - np.log(2 * eta)
    shrinkage = 1 / (1 + m * np.exp(grid))
    log_weight, (F, L) = np.zeros(size), np.zeros((2, size, len(graph), len(graph)))
    for j, parents in graph:
        k, b, Q = len(parents), np.empty((size, 0)), np.ones(size)
        if parents:
            fit = root[:, parents] @ np.linalg.lstsq(root[:, parents], root[:, j])[0]
            misfit = np.sum((root[:, j] - fit) ** 2) + shrinkage * (fit @ fit)
            log_fit = min(k, m) / 2 * np.log(shrinkage) - m / 2 * np.log(misfit)
            histogram = softmax(0.7 * (log_prior(grid) + log_fit))
            cell = rng.choice(len(grid), size, p=histogram)
            log_g = grid[cell] + step * rng.uniform(-0.5, 0.5, size)
            # Ridge regression by QR, which stays accurate when the parents fit exactly.
            ridge = _triangle(F[:, parents].mT) * np.exp(-log_g / 2)[:, None, None]
            data = np.broadcast_to(root[:, [*parents, j]], (size, len(root), k + 1))
            T = _triangle(np.hstack([data, np.pad(ridge, [(0, 0), (0, 0), (0, 1)])]))
            Q = T[:, k, k] ** 2
            log_weight += log_prior(log_g) - np.log(histogram[cell] / step) - m / 2 * np.log(Q)
            log_weight += _log_det(ridge) - _log_det(T[:, :k, :k])
        sd = np.sqrt(Q / rng.chisquare(m, size))
        if parents:
            b = _solve(T[:, :k, :k], T[:, :k, k] + sd[:, None] * rng.normal(size=(size, k)))
        _set_column(F, L, j, parents, b, sd)
    return log_weight, F, L


def _fit_unit(
    graph: Graph, root: np.ndarray, m: int, eta: float, rng: np.random.Generator
) -> Callable[[int], Draws]:
    """Fit a t proposal by the cross-entropy method, and return a sampler of it and the prior.

    The coordinates are Fisher's z of each variable's correlation with each parent, given the
    parents before it. Under the prior these correlations are independent symmetric Betas.
    """
    shape = np.array([eta + i / 2 for _, parents in graph for i in range(len(parents))[::-1]])
    h, dof, from_prior = len(shape), 6, 0.15
    centre, spread = np.zeros(h), np.eye(h)

    def draw(size: int) -> tuple[np.ndarray, Draws]:
        t = rng.normal(size=(size, h)) / np.sqrt(rng.chisquare(dof, (size, 1)) / dof)
        prior = np.subtract(*np.log(rng.gamma(shape, size=(2, size, h)))) / 2
        z = np.where(rng.random((size, 1)) < from_prior, prior, centre + t @ spread.T)
        log_prior = np.sum(np.log(2) - 2 * shape * np.logaddexp(z, -z) - betaln(shape, shape), 1)
        distance = np.sum(np.linalg.solve(spread, (z - centre).T) ** 2, axis=0)
        log_t = gammaln((dof + h) / 2) - gammaln(dof / 2) - h / 2 * np.log(dof * np.pi)
        log_t -= _log_det(spread) + (dof + h) / 2 * np.log1p(distance / dof)
        log_proposal = np.logaddexp(np.log(from_prior) + log_prior, np.log1p(-from_prior) + log_t)
        F, L = np.zeros((2, size, len(graph), len(graph)))
        coordinates = iter(z.T.clip(-15, 15))
        for j, parents in graph:
            u, sd = np.empty((size, len(parents))), np.ones(size)
            for i, coordinate in zip(range(len(parents)), coordinates, strict=False):
                u[:, i], sd = sd * np.tanh(coordinate), sd / np.cosh(coordinate)
            _set_column(F, L, j, parents, _solve(_triangle(F[:, parents].mT), u), sd)
        log_likelihood = m * _log_det(L) - np.sum((root @ L) ** 2, axis=(1, 2)) / 2
        return z, (log_likelihood + log_prior - log_proposal, F, L)

    for _ in range(30 if h else 0):
        z, (log_weight, _, _) = draw(400)
        weight = softmax(np.minimum(log_weight, np.sort(log_weight)[-30]))
        # The spread is taken about the old centre, so that it stays wide while the centre travels.
        spread = _triangle(np.sqrt(weight)[:, None] * (z - centre)).T
        centre = weight @ z
        if np.sum(softmax(log_weight) ** 2) < 1 / 120:
            break
    return lambda size: draw(size)[1]


def _set_column(
    F: np.ndarray, L: np.ndarray, j: int, parents: list[int], b: np.ndarray, sd: np.ndarray
) -> None:
    """Write the regression of variable j on its parents into both factors."""
    F[:, j] = np.einsum("ni,nik->nk", b, F[:, parents])
    F[:, j, j], L[:, j, j], L[:, parents, j] = sd, 1 / sd, -b / sd[:, None]


def _stratum(draw: Callable[[int], Draws], size: int) -> Weighted:
    """Draw from one graph, whose links are the non-zero entries of L."""
    log_weight, F, L = draw(size)
    return log_weight, summarise((L != 0) | (L.mT != 0), F, L)


def _triangle(matrix: np.ndarray) -> np.ndarray:
    """Return the upper triangular T with a positive diagonal and T'T = matrix'matrix."""
    T = np.linalg.qr(matrix, mode="r")
    return T * np.copysign(1, np.linalg.diagonal(T))[..., None]


def _solve(T: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.linalg.solve(T, vector[..., None])[..., 0]


def _log_det(T: np.ndarray) -> np.ndarray:
    return np.log(np.linalg.diagonal(T)).sum(axis=-1)
