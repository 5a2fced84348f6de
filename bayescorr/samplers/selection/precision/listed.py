"""The regression of the links on a list of pairs, given which of them are linked."""

import numpy as np

from bayescorr.distributions.listed_edges import MEANS, SDS, is_informative

STEPS = 6


def draw_list_effect(
    rng: np.random.Generator,
    list_effect: np.ndarray,
    scores: np.ndarray,
    linked: np.ndarray,
    log_unlisted: float,
) -> np.ndarray:
    """Metropolis steps for a logistic regression, whose sizes depend on the links alone.

    ``log_unlisted`` is the log probability of these links if their pairs are like all others. The
    sign of u is drawn after each step. While it is negative, a and b come from their prior.
    """
    levels, which = np.unique(scores, return_inverse=True)
    pairs, links = np.bincount(which), np.bincount(which, linked)
    information = links.sum() * (1 - links.sum() / len(scores)) * np.array([1, np.mean(scores**2)])

    def log_likelihood(x: np.ndarray) -> float:
        log_odds = x[0] + x[1] * levels
        return links @ log_odds - pairs @ np.logaddexp(0, log_odds)

    def log_density(x: np.ndarray) -> float:
        return log_likelihood(x) - (((x - MEANS[:2]) / SDS[:2]) ** 2).sum() / 2

    line, informative = list_effect[:2], is_informative(list_effect)
    for step in 1.5 * rng.standard_normal((STEPS, 2)) / np.sqrt(information + SDS[:2] ** -2):
        if not informative:
            line = rng.normal(MEANS[:2], SDS[:2])
        elif log_density(line + step) - log_density(line) > -rng.standard_exponential():
            line = line + step
        informative = len(list_effect) == 2 or log_likelihood(line) - log_unlisted > rng.logistic()
    return np.append(line, (2 * informative - 1) * abs(rng.standard_normal(len(list_effect) - 2)))
