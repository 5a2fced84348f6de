"""Moves of the subjects' effects u, which are subject x variable.

The rows say of u_s what a normal term with the precision n_s P + f_s P_0 does, where n_s counts
its rows with lags and f_s its first rows. Its linear term, at u_s = 0, is ``pulls[s]``.
"""

import math

import numpy as np

from bayescorr.numerics.algebra import accepts
from bayescorr.numerics.compiled import kernel
from bayescorr.numerics.lapack import cholesky_in_place
from bayescorr.numerics.triangles import dot, solve_lower, solve_upper


@kernel
def draw_subjects(
    rng: np.random.Generator,
    pulls: np.ndarray,
    counts: np.ndarray,
    precisions: np.ndarray,
    diagonals: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """Subject s has the precision ``counts[s] @ precisions``, plus its row of ``diagonals``.

    ``order`` joins the subjects whose precisions are equal.
    """
    drawn, p = pulls.copy(), pulls.shape[1]
    root, flat = np.empty((p, p)), precisions.reshape(len(precisions), -1)
    for at, s in enumerate(order):
        last = order[at - 1]
        if at == 0 or (counts[s] != counts[last]).any() or (diagonals[s] != diagonals[last]).any():
            root = (counts[s] @ flat).reshape(p, p)
            for j in range(p):
                root[j, j] += diagonals[s, j]
            if not cholesky_in_place(root, p):
                raise np.linalg.LinAlgError("The precision of a latent row is singular.")
        solve_lower(root, drawn[s], 0, p)
        for j in range(p):
            drawn[s, j] += rng.standard_normal()
        solve_upper(root, drawn[s], p)
    return drawn


@kernel
def stretches(
    rng: np.random.Generator,
    linear: np.ndarray,
    curvature: np.ndarray,
    distance: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """Factors c for each variable's effects together with its between-subject sd.

    Weakly determined effects and their sd pin each other. Given their ratio, the rows have the log
    density ``linear @ c - c @ curvature @ c / 2``, and log c + ``distance`` has a normal prior.
    """
    c = np.ones(len(linear))
    for j in range(len(c)):
        pull = linear[j] - dot(curvature[j], c, len(c)) + curvature[j, j]
        step = rng.standard_normal() * spread[j] * 0.02 ** rng.random()
        new = math.exp(step)
        log_ratio = pull * (new - 1) - curvature[j, j] * (new**2 - 1) / 2
        if accepts(rng, log_ratio - step * (distance[j] + step / 2) / spread[j] ** 2):
            c[j] = new
    return c


@kernel
def shift_subjects(
    rng: np.random.Generator,
    latent: np.ndarray,
    effects: np.ndarray,
    precision: np.ndarray,
    stops: np.ndarray,
    tie: np.ndarray,
) -> None:
    """Shift each subject's effect and all its latent values together, as far as the ranks allow.

    That changes no deviation, so only the between-subject prior bears on it. It frees a subject
    who always gives the lowest answer. ``tie`` numbers each cell's value, with -1 for a gap and
    throughout a column that must stay. The largest value of each tie stays, and bounds the others.
    """
    for j in range(len(latent)):
        column, number, last = latent[j], tie[j], tie[j].max()
        if last < 0:
            continue
        tops = np.full(last + 2, -np.inf)  # The last entry stands for the tie below the first.
        for t in range(len(column)):
            if number[t] >= 0:
                tops[number[t]] = max(tops[number[t]], column[t])
        tops[last], start, sd = np.inf, 0, precision[j, j] ** -0.5
        for s, stop in enumerate(stops):
            away = dot(precision[j], effects[s], len(latent)) * sd**2
            reach = math.sqrt(away**2 + 2 * sd**2 * rng.standard_exponential())
            low, high = -away - reach, -away + reach
            for t in range(start, stop):
                if number[t] >= 0:
                    low = max(low, tops[number[t] - 1] - column[t])
                    high = min(high, tops[number[t]] - column[t])
            if high > 0:
                step = low + (high - low) * rng.random()
                effects[s, j] += step
                column[start:stop] += step
            start = stop
