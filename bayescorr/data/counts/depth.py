"""Each sample's depth: the factor by which all of its counts are too large or too small."""

import numpy as np

# With fewer parts, the variances of their log-ratios say next to nothing about correlations.
FEWEST_VARIABLES = 5
REFERENCE_COLUMNS = 300
SCORING_STEPS = 6
# In counts at the lowest depth. A larger one wastes rare variables; a smaller one biases them.
PSEUDOCOUNT = 2
# No sample is thinned to less than this share of the median depth for the sake of a failed one.
LEAST_DEPTH = 0.1
LEAST_EIGENVALUE = 0.2
# A pair counts as correlated beyond these standard errors, in a module and on its own.
LINK_ERRORS, WEAKEST_LINK = np.array([2.5, 4.0]), 0.1


def median_of_ratios(counts: np.ndarray) -> np.ndarray:
    """Log depths from genes that were seen in every sample (Anders and Huber)."""
    logs = np.log(counts + 0.5)
    return np.median(logs - logs.mean(axis=0), axis=1)


def common_depth(log_depths: np.ndarray) -> float:
    """The log depth to which samples are thinned.

    Every read lost costs power, and a few samples somewhat under the common depth do no harm. So
    up to a fifth are left under it, and nearly all of them by less than half.
    """
    lowest, low, median = np.quantile(log_depths, [0.02, 0.2, 0.5])
    return float(max(min(low, lowest + np.log(2)), median + np.log(LEAST_DEPTH)))


def drawn_depths(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Log depths drawn from their distribution given the counts.

    Let a sample's logs be y = z + d, where z has covariance S and d is the log depth. The least
    squares estimate of d has weights v inv(S) 1 and variance v = 1 / (1' inv(S) 1). Taking it
    away leaves the covariance S - v 11', which is singular, as that of centred log-ratios is.
    Adding independent noise of variance v to the estimate restores S.

    Small counts have no useful log, so y is the working variable of Fisher scoring.
    """
    order = np.lexsort((-counts.mean(axis=0), -(counts > 0).mean(axis=0)))
    totals = np.log(counts.sum(axis=1))
    counts = counts[:, order[:REFERENCE_COLUMNS]]
    counts = counts[:, counts.any(axis=0)]
    depths = totals - totals.mean()
    for _ in range(SCORING_STEPS):
        shallowest = max(depths.min(), np.median(depths) + np.log(LEAST_DEPTH))
        working = _working_logs(counts, np.exp(shallowest - depths)[:, None])
        weights = np.linalg.solve(_sparse_covariance(working), np.ones(counts.shape[1]))
        depths = depths + np.clip(working @ weights / weights.sum(), -2, 2)
    depths += rng.standard_normal(len(depths)) / np.sqrt(weights.sum())
    return depths - depths.mean()


def _working_logs(counts: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Centred logs of the counts at these rates, scaled to have a slope of one in the log depth.

    The second term is what the noise of thinning would take from the log on average. Without it
    the logs of small counts would be larger in deep samples. A rate above one is applied after
    the log, since a few magnified counts would take the weight from their own columns.
    """
    kept = np.minimum(rates, 1)
    scaled = counts * kept
    shifted = scaled + PSEUDOCOUNT
    logs = np.log(shifted) - scaled * (1 - kept) / (2 * shifted**2)
    logs = (logs - logs.mean(axis=0)) / (scaled / shifted).mean(axis=0) + np.log(rates / kept)
    return logs - logs.mean(axis=0)


def _sparse_covariance(logs: np.ndarray) -> np.ndarray:
    """The covariance of centred logs without their depth, given that most pairs are uncorrelated.

    For such a pair the variance of the log-ratio, which is free of depth, is the sum of two
    variances. These are fitted as in SparCC (Friedman and Alm), leaving out ever weaker
    correlated pairs. Positive ones go first, because a module makes all else look negative.
    """
    n, p = logs.shape
    gram = logs.T @ logs / (n - 1)
    variation = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    typical = np.maximum(np.median(variation, axis=0), 1e-12)
    variances, linked = typical / 2, np.zeros((p, p), bool)
    weakest, weakest_alone = np.tanh(np.maximum(LINK_ERRORS / np.sqrt(n), WEAKEST_LINK))
    limits = np.linspace(max(0.7, weakest), weakest, 8)
    for limit, negative_too in [*((x, False) for x in limits), *[(weakest, True)] * 3]:
        # Linked pairs keep a little weight, so that the equations always have one solution.
        weights = np.where(linked, 1e-3, 1) * (1 - np.eye(p)) / np.outer(typical, typical)
        normal = weights + np.diag(weights.sum(axis=1))
        variances = np.linalg.solve(normal, (weights * variation).sum(axis=1))
        variances = np.maximum(variances, typical / 20)
        scales = np.sqrt(np.outer(variances, variances))
        correlation = np.clip((variances[:, None] + variances - variation) / (2 * scales), -1, 1)
        linked = (np.abs(correlation) if negative_too else correlation) > limit
        if negative_too:
            # Leaving a pair out magnifies it, so one that is in no triangle needs more evidence.
            linked &= (1.0 * linked @ linked > 2) | (np.abs(correlation) > weakest_alone)
    eigenvalues, vectors = np.linalg.eigh(correlation * linked)
    return (vectors * np.maximum(eigenvalues, LEAST_EIGENVALUE)) @ vectors.T * scales
