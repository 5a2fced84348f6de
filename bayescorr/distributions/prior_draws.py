"""Forward draws of the two selection priors, compiled."""

import math

import numpy as np

from bayescorr.numerics.compiled import allocating_inner_kernel, kernel
from bayescorr.numerics.slabs import next_slab
from bayescorr.numerics.triangles import add_multiple, dot, small_cholesky, solve_upper

SWEEPS = 200
NO_FORWARD_DRAWS = (
    "SparsePrecision restricts W together with its random psi or eta, so forward draws would not "
    "show the prior that the posterior uses. Use bayescorr.diagnostics.prior_predictive(model)."
)


@kernel
def draw_factor(
    normal: np.ndarray, chi_square: np.ndarray, linked: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """L with the pattern ``linked``, taking the columns in an order that has parents first.

    With C the Cholesky factor of R_II, C' l is multivariate t: ``normal`` over the root of
    ``chi_square``, which has 2 eta degrees of freedom.
    """
    p = len(order)
    factor, matrix, block, column = np.zeros((p, p)), np.eye(p), np.empty((p, p)), np.empty(p)
    for child in order:
        parents = np.flatnonzero(linked[:, child])
        for a, parent in enumerate(parents):
            column[a] = normal[parent, child] / math.sqrt(chi_square[child])
            for b in range(a + 1):
                block[a, b] = matrix[parent, parents[b]] + 1e-12 * (a == b)
        factor[child, child] = math.sqrt(1 + dot(column, column, len(parents)))
        small_cholesky(block, len(parents))
        solve_upper(block, column, len(parents))
        for a, parent in enumerate(parents):
            factor[parent, child] = column[a]
            add_multiple(matrix[child], -column[a] / factor[child, child], matrix[parent], p)
        for other in range(p):
            matrix[other, child] = matrix[child, other]
    return factor


@kernel
def draw_unit_precision(
    chances: np.ndarray, eta: np.ndarray, slabs: np.ndarray, seed: np.ndarray
) -> np.ndarray:
    """W with a unit diagonal, after ``SWEEPS`` sweeps of a Markov chain that has the prior's law.

    Each entry in turn is proposed from the unrestricted prior, and is kept if W stays positive
    definite. Rejection of whole matrices would never end beyond a few dozen edges. ``chances`` is
    NaN for the pairs that share a uniform psi, and ``eta`` is NaN to learn one of the ``slabs``. If
    it is negative, the draw is refused.
    """
    if eta.item() < 0:
        raise ValueError(NO_FORWARD_DRAWS)
    if eta.item() < 1e-100 or eta.item() > 1e100:  # A beta draw would never end.
        raise ValueError("eta must be positive and finite.")
    np.random.seed(seed.item())  # noqa: NPY002  This is numba's own generator, not NumPy's.
    p, shape = len(chances), 1.0 if np.isnan(eta.item()) else eta.item()
    matrix, free = np.eye(p), np.triu(np.isnan(chances), 1)
    matrix += 1e-9 * np.logical_and(chances == 1, matrix == 0)
    place = np.zeros(2, np.int64)
    for _ in range(SWEEPS):
        inverse, links = np.linalg.inv(matrix), np.sum(np.logical_and(free, matrix != 0))
        psi = np.random.beta(1 + links, 1 + free.sum() - links)  # noqa: NPY002
        sd, wide = 0.0, 1.0
        if np.isnan(eta.item()):
            partials = np.triu(matrix, 1).ravel()
            noise = np.random.standard_exponential(sum(slabs.shape[:2]))  # noqa: NPY002
            next_slab(slabs, place, partials[partials != 0] ** 2, noise)
            sd, wide = slabs[place[0], place[1]]
        for i in range(p):
            for j in range(i + 1, p):
                linked = np.random.random() < (psi if free[i, j] else chances[i, j])  # noqa: NPY002
                value = 2 * np.random.beta(shape, shape) - 1 if linked else 0.0  # noqa: NPY002
                if linked and wide < 1 and np.random.random() > wide:  # noqa: NPY002
                    value = sd * np.random.standard_normal()  # noqa: NPY002
                if value != matrix[i, j] and _change(inverse, i, j, value - matrix[i, j]):
                    matrix[i, j] = matrix[j, i] = value
    return matrix


@allocating_inner_kernel
def _change(inverse: np.ndarray, i: int, j: int, change: float) -> bool:
    """Update the inverse for a change of one entry (Woodbury), if W stays positive definite."""
    cross = 1 + change * inverse[i, j]
    ratio = cross**2 - change**2 * inverse[i, i] * inverse[j, j]
    if not ratio > 1e-10:
        return False
    first, second, p = inverse[i].copy(), inverse[j].copy(), len(inverse)
    for c in range(p):
        add_multiple(
            inverse[c],
            change * (change * second[j] * first[c] - cross * second[c]) / ratio,
            first,
            p,
        )
        add_multiple(
            inverse[c],
            change * (change * first[i] * second[c] - cross * first[c]) / ratio,
            second,
            p,
        )
    return True
