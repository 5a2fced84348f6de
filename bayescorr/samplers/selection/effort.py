"""How much work goes into one draw. It is settled during the warm-up, and fixed afterwards."""

import numpy as np

from bayescorr.kernels.sweep import Schedule

TARGET_ACCEPT = 0.5
DENSE_VARIABLES = 300
MOST_MOVES = 200_000


class Effort:
    """Sizes the batches so that about half are kept, and spends more on denser graphs."""

    def __init__(self, p: int, dof: float, rounds: int, free_pairs: int) -> None:
        self.p, self.dof, self.rounds, self.free_pairs = p, dof, rounds, free_pairs
        self.batch_moves, self.adaptations = float(p), 0
        self.density, self.test_cost = 1.0, p / 2
        self.schedule = self._plan()

    @property
    def moves(self) -> float:
        """The budget of one draw, in units of a cheap move."""
        sparse = self.p * np.clip(min(4 * self.p, 1e5 / self.p), 40, 100)
        # Cycles slow the mixing, and beyond about two links for each variable they abound.
        harder = min(self.density**1.7, 2.2) * max(self.density / 2.2, 1) ** 7
        harder = np.clip(harder, 1, max(self.p / 2, 1))
        return min(sparse * harder, max(sparse, MOST_MOVES)) / self.rounds

    def search(self) -> Schedule:
        """Moves on the surrogate alone, to find a start."""
        moves = int(0.5 * self.moves * self.rounds)
        return Schedule(10, moves, 1.0, 0, self.free_pairs, tuning=True, corrected=False)

    def adapt(self, accepted: float, sizes: np.ndarray, loadings: int) -> None:
        """Learn from the share of batches kept, the columns' sizes and the number of loadings."""
        self.adaptations += 1
        rate = (self.adaptations + 1) ** -0.5
        self.density += rate * (sizes.mean() - self.density)
        entries = self.p**2 / 8 if self.p <= DENSE_VARIABLES else loadings
        cost = (1 + self.density) * (entries / 100 + self.p / 8)
        self.test_cost += rate * (cost - self.test_cost)
        wanted = self.batch_moves * np.exp(2 * rate * (accepted - TARGET_ACCEPT))
        self.batch_moves = float(np.clip(wanted, 5, max(self.moves / 4, 5)))
        self.schedule = self._plan()

    def _plan(self) -> Schedule:
        # With few samples, columns can have too many parents for the surrogate.
        share = min(max(1.5 * self.density / self.dof, 0.02) + 0.3 * (self.dof < 12), 0.7)
        column_moves = 6 + round(share * self.moves / (self.test_cost / 2 + 5))
        batches = max(2, round((1 - share) * self.moves / (self.batch_moves + self.test_cost)))
        # Where many batches make a draw, each can afford to change the slopes only a little.
        fresh = min(max(20 / batches, 0.2), 1.0)
        return Schedule(
            batches, int(self.batch_moves), fresh, column_moves, self.free_pairs, False, True
        )
