"""Raw counts of single cells, whose depths span a factor of ten.

The truth is the Pearson correlation of the genes' levels, found by quadrature.
"""

import numpy as np
from scipy import sparse, special, stats

LATENT = 0.72
SINGLE_CELLS = {f"{name} cells": name for name in ("log-normal", "gamma", "on-off")}
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
GRID = np.linspace(-7, 7, 281)


def level_curve(generator: str, dispersion: float) -> np.ndarray:
    """A gene's level on a grid of its latent normal variable. Its mean is 1."""
    if generator == "log-normal":
        curve = np.exp(np.sqrt(np.log1p(dispersion)) * GRID)
    elif generator == "gamma":
        curve = stats.gamma.isf(special.ndtr(-GRID), 1 / dispersion)
    else:  # The gene is on in a share of the cells, and nearly off in the rest.
        curve = 0.05 + special.expit(4 * (GRID + special.ndtri(1 / (1.5 + 1.5 * dispersion))))
    return curve / (np.interp(NODES, GRID, curve) @ WEIGHTS)


def simulate(
    generator: str,
    cells: int,
    genes: int,
    *,
    modules: int = 4,
    size: int = 40,
    mean: float = 0.19,
    spread: float = 0.35,
    batch_sd: float = 0.0,
    seed: int = 0,
) -> tuple[sparse.csr_array, np.ndarray]:
    """Counts, and the true correlations of the first genes, which are the modules'.

    Odd and even cells are two batches, between which each gene's log mean differs at random.
    """
    rng = np.random.default_rng(seed)
    depth = 10 ** rng.random(cells)
    depth /= depth.mean()
    factors, members = rng.normal(size=(modules, cells)), modules * size
    columns, given_factor, sd = [], np.zeros((members, len(NODES))), np.ones(members)
    for gene in range(genes):
        curve, latent = level_curve(generator, rng.uniform(0.5, 1.5)), rng.normal(size=cells)
        if gene < members:
            latent = np.sqrt(LATENT) * factors[gene // size] + np.sqrt(1 - LATENT) * latent
            both = np.sqrt(LATENT) * NODES[:, None] + np.sqrt(1 - LATENT) * NODES
            given_factor[gene] = np.interp(both, GRID, curve) @ WEIGHTS - 1
            sd[gene] = np.sqrt((np.interp(NODES, GRID, curve) - 1) ** 2 @ WEIGHTS)
        batch = np.exp(batch_sd * rng.normal() * (np.arange(cells) % 2 - 0.5))
        rate = mean * rng.lognormal(0, spread) * depth * batch * np.interp(latent, GRID, curve)
        columns.append(sparse.csr_array(rng.poisson(rate)[None].astype(np.float32)))
    module = np.arange(members) // size
    truth = (given_factor * WEIGHTS) @ given_factor.T / np.outer(sd, sd)
    return sparse.vstack(columns).T.tocsr(), np.triu(truth * (module[:, None] == module), 1)
