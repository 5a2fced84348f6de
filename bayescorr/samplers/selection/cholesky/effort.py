"""How much work goes into one draw. It is settled during the warm-up, and fixed afterwards."""

import numpy as np

from bayescorr.samplers.selection.cholesky.kernels.sweep import Schedule

TARGET_ACCEPT = 0.5  # The share of batches to keep.
DENSE_VARIABLES = 300  # Up to here, all of Sigma is quicker to compute than its sparse loadings.
MOVES_A_VARIABLE = 50  # The cheap moves in one round, for a sparse graph.
MICROSECONDS_A_MOVE = 0.26  # This converts cheap moves to the unit of work that all updates share.


class Effort:
    """Sizes the batches so that about half are kept, and spends more on denser graphs.

    Work is counted in cheap moves, and ``multiplier`` multiplies it.
    """

    def __init__(self, p: int, dof: float, free_pairs: int) -> None:
        self.p, self.dof, self.free_pairs = p, dof, free_pairs
        self.multiplier, self.least = 1.0, 0.0
        self.batch_moves, self.adaptations = float(p), 0
        self.density, self.test_cost = 1.0, p / 2
        # An informed move passes over all variables, where the others look at a few.
        self.informed = 0.25 * min(100 / p, 1) ** 0.5
        self.schedule = self._plan()

    @property
    def move_cost(self) -> float:
        """The mean work of a move, which in a dense graph is mostly in solving for many slopes."""
        return (1 + self.informed * self.p / 50) * max(self.density / 3, 1)

    @property
    def work(self) -> float:
        """The budget of one round."""
        # Cycles slow the mixing, and beyond about two links for each variable they abound.
        wanted = self.p * MOVES_A_VARIABLE * min(max(self.density, 1), 2)
        return self.multiplier * max(wanted, self.least)

    def set(self, multiplier: float, least: float) -> None:
        """Do ``multiplier`` times the usual work, which is to be at least this much."""
        if (multiplier, least) != (self.multiplier, self.least):
            self.multiplier, self.least = multiplier, least
            self.schedule = self._plan()

    def search(self) -> Schedule:
        """Moves on the surrogate alone, to find a start."""
        moves = int(self.p * MOVES_A_VARIABLE / self.move_cost)
        return Schedule(10, moves, self.informed, 1.0, 0, self.free_pairs, True, corrected=False)

    def adapt(self, accepted: float, sizes: np.ndarray, loadings: int) -> None:
        """Learn from the share of batches kept, the columns' sizes and the number of loadings."""
        self.adaptations += 1
        rate = (self.adaptations + 1) ** -0.5
        self.density += rate * (sizes.mean() - self.density)
        entries = self.p**2 / 8 if self.p <= DENSE_VARIABLES else loadings
        cost = (1 + self.density) * (entries / 100 + self.p / 8)
        self.test_cost += rate * (cost - self.test_cost)
        wanted = self.batch_moves * np.exp(2 * rate * (accepted - TARGET_ACCEPT))
        self.batch_moves = float(np.clip(wanted, 5, max(self.work / self.move_cost / 4, 5)))
        self.schedule = self._plan()

    def _plan(self) -> Schedule:
        # With few samples, columns can have too many parents for the surrogate.
        share = min(max(1.5 * self.density / self.dof, 0.02) + 0.3 * (self.dof < 12), 0.7)
        column_moves = 6 + round(share * self.work / (self.test_cost / 2 + 5))
        batch_cost = self.batch_moves * self.move_cost + self.test_cost
        batches = max(2, round((1 - share) * self.work / batch_cost))
        # Where many batches make a draw, each can afford to change the slopes only a little.
        fresh = min(max(20 / batches, 0.2), 1.0)
        moves = int(self.batch_moves)
        return Schedule(
            batches, moves, self.informed, fresh, column_moves, self.free_pairs, False, True
        )
