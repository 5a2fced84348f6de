"""Which cells of a table go missing. Each function returns True for those cells."""

import numpy as np
from numpy.random import Generator


def completely_at_random(rng: Generator, values: np.ndarray) -> np.ndarray:
    return rng.random(values.shape) < 0.2


def at_random(rng: Generator, values: np.ndarray, chance: float = 0.8) -> np.ndarray:
    """Every second column may be missing where the one before it, always seen, is high."""
    before_is_high = np.roll(values > np.median(values, axis=0), 1, axis=1)
    return (
        before_is_high & (np.arange(values.shape[1]) % 2 == 1) & (rng.random(values.shape) < chance)
    )


def whole_rows(rng: Generator, values: np.ndarray) -> np.ndarray:
    """A quarter of the visits or prompts are missed, and stay in the table as blank rows."""
    return np.broadcast_to(rng.random((len(values), 1)) < 0.25, values.shape)


MISSING = {
    "none": lambda rng, values: np.zeros(values.shape, bool),
    "completely at random": completely_at_random,
    "at random": at_random,
    "at random, always": lambda rng, values: at_random(rng, values, 1.0),
    "whole rows": whole_rows,
}
