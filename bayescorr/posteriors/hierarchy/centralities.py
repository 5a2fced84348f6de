"""Joint draws of all of the hierarchy's pairs, for sums over them.

The hierarchy has a posterior for each pair, but pairs share samples and so err together. The draws
join those posteriors by the normal copula that the sample correlations' errors have.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayescorr.pairwise.columns import unit_columns
from bayescorr.pairwise.density import fisher_z
from bayescorr.posteriors.hierarchy.pair_function import PairFunction

MAX_VARIABLES = 2000
MOST_DRAWS, FEWEST_DRAWS, DRAWN_VALUES = 1000, 100, 1e8
LEVEL = 0.95


def network_draws(
    function: PairFunction, rng: np.random.Generator
) -> tuple[Iterator[np.ndarray], np.ndarray, np.ndarray]:
    """Matrices with zeros on the diagonal, their mean, and each pair's distance from zero in
    standard errors. Each pair is split normal, with its own interval.
    """
    scores = function.scores
    if scores.size > MAX_VARIABLES:
        raise ValueError(
            f"Centralities of the hierarchy take up to {MAX_VARIABLES:,} variables, not "
            f"{scores.size:,}. Use hubs, or fit one module's variables."
        )
    r, dof = scores.tile(slice(None), slice(None))
    at = np.arange(scores.size)
    counted = scores.wanted.contains(at[:, None], at) & (at[:, None] != at) & (np.asarray(dof) > 0)
    mean, low, high = (function.summarize(r, np.asarray(dof), LEVEL) * counted).astype(np.float32)
    slope, bend = np.array([high - low, high + low - 2 * mean]) / (
        2 * special.ndtri(0.5 + LEVEL / 2)
    )
    x = unit_columns(scores.values())
    products = x @ x.T
    unit = scores.sign * np.sqrt(x.shape[1], dtype=np.float32) / np.maximum(1 - products**2, 1e-4)
    slope, bend = slope.astype(np.float32), bend.astype(np.float32)

    def draw(_: int) -> np.ndarray:
        # Each sample's influence on r, with a random sign: x_i x_j - r (x_i^2 + x_j^2) / 2.
        moved = (x * rng.choice(np.array([-1, 1], np.float32), x.shape[1])) @ x.T
        own = np.diag(moved) / 2
        errors = (moved - products * (own[:, None] + own)) * unit
        return np.clip(mean + slope * errors + bend * (np.abs(errors) - 0.8), -1, 1)

    count = int(np.clip(DRAWN_VALUES / r.size, FEWEST_DRAWS, MOST_DRAWS))
    deviates = fisher_z(r) * np.sqrt(dof / float(function.stored["tail_inflation"])) * counted
    return map(draw, range(count)), mean, deviates


def predictability(correlation: np.ndarray, dof: np.ndarray, ci_prob: float) -> np.ndarray:
    """Each squared multiple correlation of one matrix, and the ends of its interval.

    ``dof`` is what each pair's samples are worth, and a variable's strong pairs count most. With n
    such samples, p - 1 others lower the log of the unexplained share by (p - 1) / n by chance. The
    shrunk matrix may have undone too much of that or too little, so each end allows for half of
    it, and then for the error of a Fisher's z.
    """
    size = len(correlation)
    weights = (correlation**2 + 1e-3) * (1 - np.eye(size))
    samples = weights.sum(axis=1) / (weights / np.maximum(dof, 1)).sum(axis=1)
    sides = np.array([[0], [-1], [1]])
    unexplained = -np.log(np.diag(np.linalg.inv(correlation))) - sides * (size - 1) / samples / 2
    z = fisher_z(np.sqrt(-np.expm1(np.minimum(unexplained, 0))))
    return np.tanh(np.maximum(z + sides * special.ndtri((1 + ci_prob) / 2) / samples**0.5, 0)) ** 2
