"""Posterior means of the model with zeros in W, for two to four variables, without MCMC.

Every undirected graph (64 for four variables) is enumerated. With S the residual sums of squares
on m degrees of freedom, and f the Beta(eta, eta) density on (-1, 1), a graph's weight is its prior
times the integral, over the free entries of a positive definite W, of::

    |W|^(m/2) exp(-tr(SW)/2) prod_i 1/w_ii prod_edges f(rho_ij) / sqrt(w_ii w_jj).

With a learned slab, f(rho) = (1 - w) Normal(rho; 0, s^2) + w/2, and the product over the edges is
averaged over the members (s, w) of its family.

No graph has a normalising constant of its own, because the prior is restricted to positive
definite W as a whole. The integrals are found by importance sampling.
"""

from collections.abc import Callable, Iterable
from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import betaln, gammaln, softmax
from scipy.stats import multivariate_t

from bayescorr.exact.strata import (
    Weighted,
    check_prior,
    log_pattern_prior,
    posterior_means,
    reduce_data,
    summarise,
)
from bayescorr.numerics.slabs import slab_family

__all__ = ["exact_precision"]

# Neighbouring slabs are pooled, which saves most of the time and errs far less than the sampling.
_SLABS = np.exp(np.log(slab_family(4)).reshape(24, 4, 8, 2, 2).mean(axis=(1, 3)))
# These shape the coordinates for a learned slab, and affect only the Monte Carlo error.
_PEAK_WIDTH = 0.1  # of the slab, as a partial correlation
_REACH = 1.5  # of the squeeze, in standard deviations of the likelihood


def exact_precision(
    values: np.ndarray,
    *,
    eta: float | None = 1.0,
    psi: float | None = None,
    design: np.ndarray | None = None,
    prior_edges: Iterable[tuple[int, int, float]] = (),
    random_seed: int = 0,
) -> pd.DataFrame:
    """Compute the posterior means of the model with zeros in W for a small, complete table.

    Parameters
    ----------
    values : ndarray of shape (n, p)
        Finite data with 2, 3 or 4 columns.
    eta : float or None
        An edge's partial correlation has the Beta(eta, eta) density on (-1, 1). None learns the
        slab: the edges share a mixture of a normal and a uniform density, whose width and weights
        are integrated out.
    psi : float in (0, 1], optional
        Prior probability of an edge. By default it is Uniform(0, 1).
    design : ndarray of shape (n, k), optional
        Predictors of the means, whose coefficients have flat priors. By default a column of ones.
    prior_edges : iterable of (i, j, probability)
        Pairs of column positions with a prior probability in [0, 1] that takes the place of psi.
        Like eta and psi, these describe the prior before its restriction to positive definite W.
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
    >>> bool(bc.diagnostics.exact_precision(values)["p_link"][0] > 0.99)
    True
    """
    check_prior(1.0 if eta is None else eta, psi)
    root, m = reduce_data(np.asarray(values, dtype=float), "estimated", design)
    rng = np.random.default_rng(random_seed)
    graphs, log_prior = _graphs(root.shape[1], psi, prior_edges)
    samplers = [_fit(_Integrand(graph, root, m, eta), rng) for graph in graphs]
    return posterior_means(samplers, log_prior)


def _graphs(
    p: int, psi: float | None, prior_edges: Iterable[tuple[int, int, float]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the adjacency matrices of positive prior probability, and their log priors."""
    pairs = list(combinations(range(p), 2))
    own = np.full(len(pairs), np.nan)
    for a, b, probability in prior_edges:
        pair = min(a, b), max(a, b)
        if pair not in pairs or not 0 <= probability <= 1 or own[pairs.index(pair)] >= 0:
            raise ValueError("prior_edges needs distinct pairs of columns, with probabilities.")
        own[pairs.index(pair)] = probability
    patterns, free = np.array(list(product([False, True], repeat=len(pairs)))), np.isnan(own)
    with np.errstate(divide="ignore"):
        log_prior = np.log(np.where(patterns, own, 1 - own)[:, ~free]).sum(axis=1)
    log_prior += log_pattern_prior(patterns[:, free].sum(axis=1), free.sum(), psi)
    graphs, (i, j) = np.zeros((len(patterns), p, p), dtype=bool), np.triu_indices(p, 1)
    graphs[:, i, j] = graphs[:, j, i] = patterns
    return graphs[log_prior > -np.inf], log_prior[log_prior > -np.inf]


class _Integrand:
    """One graph's integrand, in coordinates z that are unconstrained and nearly independent.

    A variable with k edges has the factor ``w_ii^-a``, where a = 1 + k/2. That is the integral of
    ``(r/2)^a exp(-r w_ii/2) / Gamma(a)`` over log r, which adds a ridge r to the diagonal of S.

    Write W = U'U with U upper triangular, as Atay-Kayis and Massam (2005) do. The free entries of
    row i are u_ii and those of the later neighbours I, and their Jacobian is proportional to
    ``u_ii^(1 + |I|)``. The other entries follow from the zeros of W. Row u adds ``|Tu|^2`` to the
    trace, where T is the Cholesky factor of its block of S + diag(r), with I first and i last.

    The coordinates are log r, the standardised log of the last entry of each Tu, and the entries
    of Tu for I. They are exactly independent if eta = 1 and the graph is decomposable.

    A learned slab peaks sharply at w_ij = 0, on a surface that is curved in these coordinates. So
    the distance x from it, in the units of Tu, is squeezed to ``x - c R tanh(x / R)``, with R the
    reach. That widens the peak by 1 / (1 - c), where c falls to 0 as the likelihood narrows.
    """

    def __init__(self, graph: np.ndarray, root: np.ndarray, m: int, eta: float | None) -> None:
        p = len(graph)

        def fill_in(order: list[int]) -> int:
            triples = combinations(order, 3)
            return sum(graph[a, b] and graph[a, c] and not graph[b, c] for a, b, c in triples)

        # In the best order U has the zeros of W, unless the graph is a cycle of four.
        self.order = min(map(list, permutations(range(p))), key=fill_in)
        self.graph, self.m, self.eta = graph, m, eta
        self.scatter = root[:, self.order].T @ root[:, self.order]
        self.edges = np.triu(graph[np.ix_(self.order, self.order)])
        self.filled = np.triu(self.edges.T @ self.edges, 1) & ~self.edges
        self.shape = 1 + graph.sum(axis=1)[self.order] / 2
        self.squeeze = 1 - (1 + 1 / (_PEAK_WIDTH**2 * (m + 3))) ** -0.5
        self.dimension = 2 * p + self.edges.sum()

    def __call__(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log integrand and U for each row of z."""
        p, (i, j) = len(self.edges), np.nonzero(self.edges)
        log_ridge, scores, normals = np.split(z, [p, 2 * p], axis=1)
        log_ridge = log_ridge.clip(-32, 32)
        B = self.scatter + np.exp(log_ridge)[:, :, None] * np.eye(p)
        log_value = (log_ridge - np.log(2)) @ self.shape - gammaln(self.shape).sum()
        U = np.zeros_like(B)
        for a in range(p):
            free, filled = np.flatnonzero(self.edges[a]), np.flatnonzero(self.filled[a])
            block, dof = np.r_[free, filled, a], self.m + 2 + len(free)
            T, u = np.linalg.cholesky(B[:, block[:, None], block]).mT, U[:, a]
            log_chi = np.log(dof) / 2 + (scores[:, a] / np.sqrt(2 * dof)).clip(-20, 20)
            u[:, a] = np.exp(log_chi) / T[:, -1, -1]
            for b in filled:
                u[:, b] = -np.vecdot(U[:, :a, a], U[:, :a, b]) / u[:, a]
            for k, normal in reversed(list(enumerate(normals[:, i == a].T))):
                u[:, free[k]] = (normal - np.vecdot(T[:, k], u[:, block])) / T[:, k, k]
                log_value -= np.log(T[:, k, k])
                if self.eta is None:
                    w_ij = np.vecdot(U[:, : a + 1, a], U[:, : a + 1, free[k]])
                    pull = np.tanh(w_ij * T[:, k, k] / u[:, a] / _REACH)
                    u[:, free[k]] -= self.squeeze * _REACH * pull / T[:, k, k]
                    log_value += np.log1p(-self.squeeze * (1 - pull**2))
            log_value += dof * np.log(u[:, a]) - np.log(dof) / 2
            log_value -= np.sum(np.einsum("nij,nj->ni", T, u[:, block]) ** 2, axis=1) / 2
        W = U.mT @ U
        return log_value + _log_slab(W[:, i, j] ** 2 / (W[:, i, i] * W[:, j, j]), self.eta), U

    def summaries(self, U: np.ndarray) -> np.ndarray:
        """Summarise the draws of U, with the variables back in their original order."""
        back = np.argsort(self.order)
        links = np.broadcast_to(self.graph, U.shape)
        return summarise(links, np.linalg.inv(U)[:, back], U.mT[:, back])


def _log_slab(squares: np.ndarray, eta: float | None) -> np.ndarray:
    """Return the joint log density of the edges, from each row of squared partial correlations."""
    if eta is not None:
        return ((eta - 1) * np.log((1 - squares).clip(1e-16)) - betaln(0.5, eta)).sum(axis=1)
    density, by_edge = np.zeros(len(squares)), squares.T.copy()
    for s in _SLABS[:, 0, 0]:
        normal = np.exp(-by_edge / (2 * s**2)) / (s * np.sqrt(2 * np.pi))
        for w in _SLABS[0, :, 1]:
            density += ((1 - w) * normal + w / 2).prod(axis=0)
    return np.log(density / _SLABS[..., 0].size)


def _fit(integrand: _Integrand, rng: np.random.Generator) -> Callable[[int], Weighted]:
    """Return a sampler from a t proposal that starts at the mode and is fitted to the moments."""
    d = integrand.dimension
    steps = 1e-5 * np.vstack([np.zeros(d), np.eye(d), -np.eye(d)])

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        value = -integrand(z + steps)[0]
        return value[0], (value[1 : d + 1] - value[d + 1 :]) / 2e-5

    centre = minimize(loss, np.zeros(d), jac=True, method="L-BFGS-B", options={"gtol": 0.05}).x
    spread = np.diag(np.where(np.arange(d) < len(integrand.graph), 2.0, 1.0))
    standard = multivariate_t(np.zeros(d), df=6, seed=rng)

    def draw(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        t = standard.rvs(size)
        z = centre + t @ spread.T
        log_value, U = integrand(z)
        return z, log_value - standard.logpdf(t) + np.linalg.slogdet(spread)[1], U

    for _ in range(20):
        z, log_weight, _ = draw(1500)
        # The largest weights are capped, so that a few draws cannot collapse the proposal.
        weight = softmax(np.minimum(log_weight, np.sort(log_weight)[-30]))
        centre, spread = weight @ z, np.linalg.qr(np.sqrt(weight)[:, None] * (z - centre), "r").T
        if np.sum(softmax(log_weight) ** 2) < 1 / 300:
            break

    def sampler(size: int) -> Weighted:
        _, log_weight, U = draw(size)
        return log_weight, integrand.summaries(U)

    return sampler
