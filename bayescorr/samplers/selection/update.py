"""What the step does for one prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.tensor import TensorVariable

from bayescorr.samplers.selection.prior import PriorInModel

MAX_GENERAL_VARIABLES = 100  # where nothing is conjugate


class Update(ABC):
    """A Markov kernel for a prior's matrix, and for whatever is drawn together with it.

    Attributes
    ----------
    names, tally
        The kinds of move, and the tries and the successes of each.
    effort : float
        Multiplies the work in a draw.
    work, log_density : float
        Of the last draw: its work in about microseconds, and the terms that hold the matrix.
    scatter : ndarray or None
        The sums of squares of the rows in the last draw, where they are normal.
    dof : float
        Their degrees of freedom.
    """

    names: tuple[str, ...]
    tally: np.ndarray
    scatter: np.ndarray | None = None
    work = log_density = dof = 0.0

    def __init__(self, prior: PriorInModel) -> None:
        self.prior, self.effort = prior, float(prior.effort.mean())

    @property
    def networks(self) -> list[Any]:
        """The column moves of each matrix that this draws from sums of squares."""
        return [self.moves] if hasattr(self, "moves") else []

    def wait(self, rng: np.random.Generator, point: PointType) -> PointType:
        """Move any latent rows, or other steps would take rows at their means for exact."""
        return point

    @abstractmethod
    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        """The point from which a chain begins."""

    @abstractmethod
    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        """The next point."""


def log_density_of(model: pm.Model, terms: list[TensorVariable]) -> Callable[[PointType], float]:
    """The sum of these terms of the model's log density, as a function of a point."""
    return model.compile_fn(model.logp(terms), inputs=model.value_vars, on_unused_input="ignore")
