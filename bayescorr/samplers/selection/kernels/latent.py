"""Moves of the latent normal table behind ranks and missing cells. Arrays are variable x sample."""

import math
from typing import NamedTuple

import numpy as np

from bayescorr.numerics.algebra import accepts, random_index
from bayescorr.numerics.compiled import allocating_inner_kernel, inner_kernel, kernel
from bayescorr.numerics.triangles import add_multiple

# Each coarser level of knots is this many times as far apart.
COARSENING = 4
# A random walk in one dimension does best with steps of about this many standard deviations.
STEP = 2.0


class Ranks(NamedTuple):
    """What the data say of each latent column. A group is a run of tied values."""

    order: np.ndarray  # the samples by their values, missing ones last
    group_stops: np.ndarray  # in that order, where each group ends
    groups: np.ndarray  # how many there are; one stands for values that are known, and stay


@kernel
def latent_sweep(
    rng: np.random.Generator,
    latent: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    units: np.ndarray,
    ranks: Ranks,
) -> None:
    """Update each column in place given the others. ``precision`` is that of ``latent / units``.

    Given the others, z_j is normal about mean_j - sum_k w_jk (z_k - mean_k) / w_jj, with
    precision w_jj, and is confined by the ranks.
    """
    p, n = latent.shape
    deviations, slopes = latent - mean, np.empty(p)
    for j in range(p):
        column, order, stops = latent[j], ranks.order[j], ranks.group_stops[j, : ranks.groups[j]]
        if len(stops) == 1 and stops[-1] == n:
            continue
        neighbours = 0
        for k in range(p):
            slopes[k] = -precision[j, k] / precision[j, j] * units[j] / units[k] if k != j else 0.0
            neighbours += slopes[k] != 0
        centre = slopes @ deviations if neighbours > p // 4 else np.zeros(n)
        for k in range(0 if neighbours > p // 4 else p):
            if slopes[k] != 0:
                add_multiple(centre, slopes[k], deviations[k], n)
        add_multiple(centre, 1.0, mean[j], n)
        sd = units[j] / math.sqrt(precision[j, j])
        for s in order[stops[-1] :]:
            column[s] = centre[s] + sd * rng.standard_normal()
        if len(stops) > 1:
            move_within_ranks(rng, column, centre, sd, order, stops)
        for s in range(n):
            deviations[j, s] = column[s] - mean[j, s]


@allocating_inner_kernel
def move_within_ranks(
    rng: np.random.Generator,
    column: np.ndarray,
    centre: np.ndarray,
    sd: float,
    order: np.ndarray,
    stops: np.ndarray,
) -> None:
    """Update the observed cells of a column, which but for their ranks are independent normals."""
    ordered, ordered_centre = np.empty(stops[-1]), np.empty(stops[-1])
    tops = np.empty(len(stops), np.int64)
    for at in range(stops[-1]):
        ordered[at], ordered_centre[at] = column[order[at]], centre[order[at]]
    _slide_within_ranks(rng, ordered, ordered_centre, sd, stops, tops)
    spacing = 1 if 2 * len(stops) <= stops[-1] else COARSENING
    while spacing < len(stops):
        for knot in range(random_index(rng, spacing), len(stops) - 1, spacing):
            _move_knot(rng, ordered, ordered_centre, sd, stops, tops, knot, spacing)
        spacing *= COARSENING
    for at in range(stops[-1]):
        column[order[at]] = ordered[at]


@inner_kernel
def _slide_within_ranks(
    rng: np.random.Generator,
    values: np.ndarray,
    centre: np.ndarray,
    sd: float,
    stops: np.ndarray,
    tops: np.ndarray,
) -> None:
    """Hoff's rank-likelihood sweep, with a slice move for each truncated normal.

    It leaves in ``tops`` the place of each group's largest value.
    """
    start, low = 0, -np.inf
    for group in range(len(stops)):
        stop, high, top = stops[group], np.inf, start
        for at in range(stop, stops[group + 1] if group + 1 < len(stops) else stop):
            high = values[at] if values[at] < high else high
        for at in range(start, stop):
            reach = math.sqrt(
                (values[at] - centre[at]) ** 2 + 2 * sd**2 * rng.standard_exponential()
            )
            left, right = max(low, centre[at] - reach), min(high, centre[at] + reach)
            values[at] = left + (right - left) * rng.random()
            top = at if values[at] > values[top] else top
        start, low, tops[group] = stop, values[top], top


@inner_kernel
def _move_knot(
    rng: np.random.Generator,
    values: np.ndarray,
    centre: np.ndarray,
    sd: float,
    stops: np.ndarray,
    tops: np.ndarray,
    knot: int,
    spacing: int,
) -> None:
    """Move one group's top, and stretch the values between it and the next knots along with it.

    One at a time, values move only by the gaps between them. Here each moves by a step times its
    weight, which falls linearly to 0 at the next knot, and stays 1 in a tail that has none. The
    Jacobian is each side's stretch to the power of its values, the knots apart.
    """
    here, middle = values[tops[knot]], stops[knot]
    below, above = knot - spacing, knot + spacing
    low, start = (values[tops[below]], stops[below]) if below >= 0 else (-np.inf, 0)
    high, stop = (
        (values[tops[above]], stops[above]) if above < len(stops) - 1 else (np.inf, stops[-1])
    )
    sides = ((start, middle, 1 / (here - low)), (middle, stop, 1 / (here - high)))
    square, cross = 0.0, 0.0
    for first, last, slope in sides:
        for at in range(np.uint64(first), np.uint64(last)):
            weight = 1 + slope * (values[at] - here)
            square, cross = square + weight**2, cross + weight * (centre[at] - values[at])
    crowding = (stop - start) ** 3 / ((middle - start) * (stop - middle) * (high - low) ** 2)
    step = STEP * rng.standard_normal() / math.sqrt(square / sd**2 + crowding)
    if np.isinf(low) != np.isinf(high):  # The crowding on the one closed side is unknown.
        step *= rng.random()
    log_ratio = step * (cross - step * square / 2) / sd**2
    for first, last, slope in sides:
        log_ratio += (last - first - 1) * math.log(1 + slope * step)
    if low < here + step < high and accepts(rng, log_ratio):
        for first, last, slope in sides:
            for at in range(np.uint64(first), np.uint64(last)):
                values[at] += step * (1 + slope * (values[at] - here))
