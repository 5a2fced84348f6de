"""Moves of a latent table whose rows follow each other. Arrays are variable x row.

Row t has the innovation e_t = sum_l y_(t-l) C_l, with C_0 = I and C_l = -A_l, and its precision
is Omega. A row that begins a run has e_t = y_t, and a precision of its own. So cell (j, t) enters
the rows t to t + L, and a column's conditional precision Q is banded.
"""

import math

import numpy as np

from bayescorr.numerics.compiled import inner_kernel, kernel
from bayescorr.numerics.triangles import add_multiple
from bayescorr.samplers.selection.kernels.latent import Ranks, move_within_ranks


@kernel
def series_sweep(
    rng: np.random.Generator,
    latent: np.ndarray,
    innovations: np.ndarray,
    filters: np.ndarray,
    precision: np.ndarray,
    first_precision: np.ndarray,
    follows: np.ndarray,
    ranks: Ranks,
) -> None:
    """Update each column given the others, and keep the innovations in step.

    ``filters`` holds the C_l, and ``follows`` is 1 for a row that has its lags and otherwise 0.
    """
    (p, n), width = latent.shape, len(filters)
    gradient, bands, before = np.empty(n), np.empty((width, n)), np.empty(n)
    for j in range(p):
        column, order, stops = latent[j], ranks.order[j], ranks.group_stops[j, : ranks.groups[j]]
        if len(stops) == 1 and stops[-1] == n:
            continue
        own = np.ascontiguousarray(filters[:, j])
        pulls = own @ precision
        gradient[:], bands[:], before[:] = 0, 0, column
        _add_terms(gradient, bands, pulls @ innovations, pulls @ own.T, follows)
        first = first_precision[j] @ innovations
        for t in range(n):
            gradient[t] -= (1 - follows[t]) * first[t]
            bands[0, t] += (1 - follows[t]) * first_precision[j, j]
        for t in order[stops[-1] :]:
            step = (gradient[t] + math.sqrt(bands[0, t]) * rng.standard_normal()) / bands[0, t]
            column[t] += step
            for gap in range(min(width, n - t)):
                gradient[t + gap] -= bands[gap, t] * step
            for gap in range(1, min(width, t + 1)):
                gradient[t - gap] -= bands[gap, t - gap] * step
        if len(stops) > 1:
            bound = _decouple(rng, gradient, bands, order[stops[-1] :])
            for t in range(n):
                gradient[t] = column[t] + gradient[t] / bound
            move_within_ranks(rng, column, gradient, bound**-0.5, order, stops)
        for t in range(n):
            before[t] = column[t] - before[t]
        add_multiple(innovations[j], 1.0, before, n)
        for lag in range(1, width):
            for k in range(p):
                for t in range(lag, n if own[lag, k] != 0 else 0):
                    innovations[k, t] += follows[t] * own[lag, k] * before[t - lag]


@inner_kernel
def _add_terms(
    gradient: np.ndarray,
    bands: np.ndarray,
    pulled: np.ndarray,
    products: np.ndarray,
    follows: np.ndarray,
) -> None:
    """What the rows with lags add to a column's gradient, and to Q[t, t + gap] = bands[gap, t]."""
    for lag in range(len(bands)):
        later, pull = follows[lag:], pulled[lag, lag:]
        for t in range(len(later)):
            gradient[t] -= later[t] * pull[t]
        for gap in range(lag + 1):
            add_multiple(bands[gap], products[lag, lag - gap], later, len(later))


@inner_kernel
def _decouple(
    rng: np.random.Generator, gradient: np.ndarray, bands: np.ndarray, missing: np.ndarray
) -> float:
    """Add Normal(0, b I - Q) noise to the gradient of the observed cells, and return b.

    Given that auxiliary variable the cells are independent with precision b, so that the moves of
    independent rows apply. With b above each row sum of |Q|, the noise is a sum of one term for
    each entry of Q.
    """
    width, n = bands.shape
    for t in missing:
        for gap in range(width):
            bands[gap, t] = 0
            if gap <= t:
                bands[gap, t - gap] = 0
    for gap in range(1, width):
        for t in range(n - gap):
            entry = bands[gap, t]
            if entry != 0:
                noise = math.sqrt(abs(entry)) * rng.standard_normal()
                gradient[t] += noise
                gradient[t + gap] -= math.copysign(1.0, entry) * noise
                bands[0, t] += abs(entry)
                bands[0, t + gap] += abs(entry)
    bound = 0.0
    for t in range(n):
        bound = max(bound, bands[0, t])
    for t in range(n):
        if 0 < bands[0, t] < bound:
            gradient[t] += math.sqrt(bound - bands[0, t]) * rng.standard_normal()
    return bound
