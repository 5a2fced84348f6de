"""What the moves of either selection prior do, given the sums of squares of normal rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pymc.blocking import PointType

from bayescorr.samplers.selection.prior import PriorInModel

ANNEALING_STEPS = 40
FIRST_DOF = 8


class Sums(NamedTuple):
    """All that normal rows say of their covariance."""

    scatter: np.ndarray  # the sums of squares and products, with each variable in its own unit
    dof: float
    units: np.ndarray
    root: np.ndarray | None = None  # at most dof rows that have these sums, for hidden factors


def annealing(sums: Sums) -> Iterator[Sums]:
    """The data let in gradually, by which a chain finds a good graph from a random start."""
    for dof in np.geomspace(FIRST_DOF, sums.dof, ANNEALING_STEPS) if sums.dof > FIRST_DOF else ():
        yield Sums(sums.scatter * (dof / sums.dof), float(dof), sums.units)


class Moves(ABC):
    """A Markov kernel for one prior's matrix and its psi. Results are in the units of the sums.

    Attributes
    ----------
    names : tuple of str
        The kinds of move.
    tally : ndarray
        The tries and the successes of each kind.
    work : float
        The work of the last :meth:`advance`, in about microseconds.
    """

    names: tuple[str, ...]
    work: float
    has_factors = False  # If so the moves need the root of the sums, and the precision is dense.

    def __init__(self, prior: PriorInModel) -> None:
        self.prior, self.tally = prior, np.zeros((len(self.names), 2), np.int64)

    @abstractmethod
    def start(self, rng: np.random.Generator, point: PointType, sums: Sums) -> None:
        """Begin a chain, from a random graph unless the point holds a start of its own."""

    @abstractmethod
    def advance(
        self,
        rng: np.random.Generator,
        point: PointType,
        sums: Sums,
        tuning: bool,
        effort: float,
        least_work: float = 0.0,
    ) -> None:
        """Make ``effort`` rounds of moves, each of at least this much work."""

    @abstractmethod
    def log_density(self) -> float:
        """The log density of the rows and the matrix given psi, less a constant."""

    @abstractmethod
    def standard_deviations(self) -> np.ndarray:
        """The square roots of the diagonal of the covariance."""

    @abstractmethod
    def precision(self) -> np.ndarray:
        """The inverse of the covariance."""

    @abstractmethod
    def draw_rows(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Centred normal rows with the present covariance."""

    @abstractmethod
    def entries(self, units: np.ndarray) -> PointType:
        """The prior's part of a point, taking these to be the units from now on."""
