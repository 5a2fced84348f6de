"""A move of W to c W, for rows with heavy tails.

Such rows are normal given a weight for each, and the other moves work given those weights. But
larger weights and a smaller W fit the rows equally well, so the two hold each other in place. This
move has the weights integrated out, and they are drawn afresh after it.
"""

import numpy as np

STEPS = 4
# A random walk in one dimension does best with steps of about this many standard deviations.
STEP_SIZE = 2.4


def draw_overall_scale(
    rng: np.random.Generator,
    distances: np.ndarray,
    nu: np.ndarray,
    log_sds: np.ndarray,
    spread: np.ndarray,
) -> float:
    """Metropolis steps for log c, which leaves the partial correlations as they are.

    Parameters
    ----------
    distances, nu : ndarray
        Each row's x' W x, and its degrees of freedom, which are infinite for a normal row.
    log_sds, spread : ndarray
        Each variable's log conditional sd less its prior mean, and the sd of that prior.
    """
    p = len(log_sds)
    # Fisher's information about log c, which does not depend on c.
    information = np.sum(p / 2 / (1 + (p + 2) / nu)) + np.sum(spread**-2.0) / 4
    log_c, current = 0.0, log_density(0.0, distances, nu, log_sds, spread)
    for step in STEP_SIZE * rng.standard_normal(STEPS) / np.sqrt(information):
        proposed = log_density(log_c + step, distances, nu, log_sds, spread)
        if proposed - current > -rng.standard_exponential():
            log_c, current = log_c + step, proposed
    return float(np.exp(log_c))


def log_density(
    log_c: float, distances: np.ndarray, nu: np.ndarray, log_sds: np.ndarray, spread: np.ndarray
) -> float:
    """That of the rows and of the log conditional sds at c W, less a constant."""
    p, heavy = len(log_sds), np.isfinite(nu)
    distances = np.exp(log_c) * distances
    misfit = distances[~heavy].sum() + (nu[heavy] + p) @ np.log1p(distances[heavy] / nu[heavy])
    prior_misfit = np.sum(((log_sds - log_c / 2) / spread) ** 2)
    return (len(distances) * p * log_c - misfit - prior_misfit) / 2
