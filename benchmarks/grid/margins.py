"""What is measured of a latent table whose columns are roughly standard normal."""

import numpy as np
from numpy.random import Generator

CUTS = np.array([-1.2, -0.4, 0.3, 1.0])


def heavy_tails(rng: Generator, latent: np.ndarray) -> np.ndarray:
    """Student-t rows with five degrees of freedom, which keep their correlations."""
    return latent / np.sqrt(rng.chisquare(5, (len(latent), 1)) / 5)


def shifted_levels(rng: Generator, latent: np.ndarray) -> np.ndarray:
    """Five levels, with a floor whose height differs from one table or group to the next."""
    return 1.0 + np.digitize(latent, CUTS + rng.uniform(0, 1.8))


MARGINS = {
    "normal": lambda rng, latent: latent,
    "skewed": lambda rng, latent: np.exp(latent),
    "five levels": lambda rng, latent: 1.0 + np.digitize(latent, CUTS),
    "binary": lambda rng, latent: 1.0 * (latent > 0.25),
    "floor": lambda rng, latent: np.maximum(latent + 0.25, 0),
    "heavy tails": heavy_tails,
    "shifted levels": shifted_levels,
}
