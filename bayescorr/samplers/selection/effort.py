"""How much work goes into one draw. It is settled during the warm-up, and fixed afterwards."""

import numpy as np

from bayescorr.kernels.sweep import Schedule

TARGET_ACCEPT = 0.5


class Effort:
    """Sizes the batches so that about half are kept, and spends more on denser graphs."""

    def __init__(self, p: int, dof: float, rounds: int, free_pairs: int) -> None:
        self.p, self.dof, self.rounds, self.free_pairs = p, dof, rounds, free_pairs
        self.batch_moves, self.adaptations = float(p), 0
        self.density, self.test_cost = 1.0, p / 2

    @property
    def moves(self) -> float:
        """The budget of one draw, in units of a cheap move."""
        per_variable = np.clip(min(4 * self.p, 1e5 / self.p), 40, 100)
        return self.p * per_variable * np.clip(self.density**2, 1, 8) / self.rounds

    def search(self) -> Schedule:
        """Moves on the surrogate alone, to find a start."""
        return Schedule(10, 20 * self.p, 0, self.free_pairs, True, False)

    def schedule(self, tuning: bool) -> Schedule:
        """One exact draw."""
        batches = max(2, round(self.moves / (self.batch_moves + self.test_cost)))
        # With very few samples, columns can have too many parents for the surrogate.
        share = 0.5 if self.dof < 12 else 0.03
        column_moves = 6 + round(share * self.moves / (self.test_cost + 5))
        return Schedule(batches, int(self.batch_moves), column_moves, self.free_pairs, tuning, True)

    def adapt(self, accepted: float, sizes: np.ndarray, loadings: int) -> None:
        """Learn from the share of batches kept, the columns' sizes and the number of loadings."""
        self.adaptations += 1
        rate = (self.adaptations + 1) ** -0.5
        self.density += rate * (sizes.mean() - self.density)
        self.test_cost += rate * (loadings * (1 + sizes.mean()) / 100 + self.p / 2 - self.test_cost)
        wanted = self.batch_moves * np.exp(2 * rate * (accepted - TARGET_ACCEPT))
        self.batch_moves = float(np.clip(wanted, 5, max(self.moves / 4, 5)))
