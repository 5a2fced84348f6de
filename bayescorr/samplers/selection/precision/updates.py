"""The updates of W in a user's own model."""

import numpy as np
import pymc as pm
from pymc.blocking import PointType

from bayescorr.samplers.selection.precision.moves import PrecisionMoves
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.rows import RowSums
from bayescorr.samplers.selection.update import Update, log_density_of

# The data may pin an entry tightly or hardly at all, so a step's size is log-uniform on this range.
LOG_STEPS = np.log([0.02, 1.0])
MOST_JUMPS = 2000
WORK_A_JUMP = 100.0


class NormalRowsUpdate(Update):
    """The column and block moves, for rows that are normal given the rest of the model."""

    def __init__(self, prior: PriorInModel, sums: RowSums) -> None:
        super().__init__(prior)
        self.moves, self.sums = PrecisionMoves(prior), sums
        self.names, self.tally = self.moves.names, self.moves.tally

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        self.moves.start(rng, point, self.sums(rng, point, lambda: point[self.prior.key]))
        return point | self.moves.entries(self.sums.units)

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        sums = self.sums(rng, point, self.moves.precision)
        self.moves.advance(rng, point, sums, tuning, self.effort)
        self.work, self.log_density = self.moves.work, self.moves.log_density()
        self.scatter, self.dof = sums.scatter, sums.dof
        return point | self.moves.entries(sums.units)


class PrecisionJumps(Update):
    """Reversible jumps on single entries of W, which need only the model's own log density."""

    names = ("remove_zero", "add_zero", "zero_unchanged")

    def __init__(self, prior: PriorInModel, model: pm.Model) -> None:
        super().__init__(prior)
        self.tally = np.zeros((len(self.names), 2), np.int64)
        self.log_posterior = log_density_of(model, [prior.matrix, *prior.terms])

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        return point

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        key, p = self.prior.key, self.prior.size
        matrix, current = np.array(point[key]), self.log_posterior(point)
        jumps = int(self.effort * min(3 * p * (p + 1), MOST_JUMPS))
        for _ in range(jumps):
            move, proposal, log_ratio = propose(rng, matrix)
            self.tally[move, 0] += 1
            if np.linalg.eigvalsh(proposal)[0] > 0:
                new = self.log_posterior(point | {key: proposal})
                if log_ratio + new - current > -rng.standard_exponential():
                    matrix, current = proposal, new
                    self.tally[move, 1] += 1
        self.work, self.log_density = jumps * WORK_A_JUMP, float(current)
        return point | self.prior.entries(matrix, self.prior.draw_psi(rng, matrix))


def propose(rng: np.random.Generator, matrix: np.ndarray) -> tuple[int, np.ndarray, float]:
    """A move, the new W, and the log of its Jacobian times the ratio of proposal densities."""
    (i, j), new = rng.integers(len(matrix), size=2), matrix.copy()
    step, noise = np.exp(rng.uniform(*LOG_STEPS)), rng.standard_normal()
    if i == j or rng.random() < 0.1:  # Rescale a variable, which keeps its partial correlations.
        new[i] *= np.exp(step * noise)
        new[:, i] *= np.exp(step * noise)
        return 2, new, (np.count_nonzero(matrix[i]) + 1) * step * noise
    sd = step * np.sqrt(matrix[i, i] * matrix[j, j])
    if rng.random() < 0.5:
        new[i, j] = new[j, i] = matrix[i, j] + sd * noise * (matrix[i, j] != 0)
        return 2, new, 0.0
    absent = matrix[i, j] == 0
    new[i, j] = new[j, i] = sd * noise if absent else 0.0
    density = -0.5 * ((new[i, j] + matrix[i, j]) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))
    return (0, new, -density) if absent else (1, new, density)
