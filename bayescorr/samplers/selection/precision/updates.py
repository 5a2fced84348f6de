"""The updates of W in a user's own model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.tensor import TensorVariable

from bayescorr.distributions.assignment import assignment_of
from bayescorr.samplers.base import parents, reader
from bayescorr.samplers.selection.coefficients import Coefficients
from bayescorr.samplers.selection.latent import LatentTable
from bayescorr.samplers.selection.moves import Sums
from bayescorr.samplers.selection.observed_rows import CountedRows, NoisyRows, observed_rows
from bayescorr.samplers.selection.precision.factors import HiddenFactorMoves
from bayescorr.samplers.selection.precision.moves import PrecisionMoves
from bayescorr.samplers.selection.precision.overall_scale import draw_overall_scale
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.rows import Rows, RowSums
from bayescorr.samplers.selection.update import Update, log_density_of

# The data may pin an entry tightly or hardly at all, so a step's size is log-uniform on this range.
LOG_STEPS = np.log([0.02, 1.0])
MOST_JUMPS = 2000
WORK_A_JUMP = 100.0


class NormalRowsUpdate(Update):
    """The column and block moves, for rows that are normal given the rest of the model.

    Of the ``owned`` variables it also draws the rows' coefficients, their hidden factors, and the
    rows themselves if they are latent.
    """

    def __init__(
        self, model: pm.Model, prior: PriorInModel, rows: list[Rows], owned: list[TensorVariable]
    ) -> None:
        super().__init__(prior)
        hidden, self.sums = rows[0].loadings if rows else None, RowSums(model, rows, prior.size)
        self.moves = (
            PrecisionMoves(prior)
            if hidden is None
            else HiddenFactorMoves(prior, model.rvs_to_values[hidden].name)
        )
        self.names, self.tally = self.moves.names, self.moves.tally
        self.has_heavy_tails = any(part.has_heavy_tails for part in rows)
        self.drawn = set() if hidden is None else {hidden}
        self.means: dict[int, Coefficients] = {}
        self.latent_rows: list[tuple[NoisyRows | CountedRows, Any]] = []
        self.ranked: list[tuple[str, LatentTable, Any]] = []
        for at, part in enumerate(rows):
            owns_the_mean = set(parents(model, [part.mean])) <= set(owned)
            means = Coefficients.of(model, part) if owns_the_mean else None
            if means:
                self.means[at] = means
                self.drawn |= set(means.variables)
            if part.term in owned:
                self._add_latent_rows(model, part)

    def _add_latent_rows(self, model: pm.Model, rows: Rows) -> None:
        """Take on rows that lie behind ranks, behind normal noise or behind counts."""
        ranks = assignment_of(rows.term).get("ranks")
        if ranks is not None:
            key = model.rvs_to_values[rows.term].name
            self.ranked.append((key, LatentTable(ranks), reader(model, [rows.mean])))
            self.drawn.add(rows.term)
            return
        latent = observed_rows(model, rows)
        if latent:
            self.latent_rows.append((latent, reader(model, latent.needed)))
            self.drawn.add(rows.term)

    @property
    def lagged(self) -> Coefficients | None:
        """The coefficients that hold a matrix of lags, if any do."""
        return next((x for x in self.means.values() if x.lag_units is not None), None)

    def wait(self, rng: np.random.Generator, point: PointType) -> PointType:
        return self._draw_rows(rng, point, lambda: point[self.prior.key])[0]

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        matrix = point[self.prior.key]
        point, sums = self._draw_rows(rng, point, lambda: matrix)
        self.moves.start(rng, point, sums)
        return point | self.moves.entries(self.sums.units)

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        if self.has_heavy_tails:
            self._draw_overall_scale(rng, point)
        point, sums = self._draw_rows(rng, point, self.moves.precision)
        self.moves.advance(rng, point, sums, tuning, self.effort)
        self.work, self.log_density = self.moves.work, self.moves.log_density()
        self.scatter, self.dof = sums.scatter, sums.dof
        return point | self.moves.entries(sums.units)

    def _draw_overall_scale(self, rng: np.random.Generator, point: PointType) -> None:
        distances, nu = self.sums.distances(point, self.moves.precision())
        scale, spread = self.prior.read(point)[2:]
        log_sds = np.log(self.moves.state.conditional_sd / scale)
        self.moves.multiply(draw_overall_scale(rng, distances, nu, log_sds, spread))

    def _draw_rows(
        self, rng: np.random.Generator, point: PointType, precision: Callable[[], np.ndarray]
    ) -> tuple[PointType, Sums]:
        for rows, read in self.latent_rows:
            point = rows.draw(rng, point, read(point), precision())
        for key, latent, read in self.ranked:
            point = point | {
                key: _within_ranks(rng, latent, point[key], read(point)[0], precision())
            }
        weighted = self.sums.weighted(rng, point, precision)
        residuals = [x for x, _ in weighted]
        for at, means in self.means.items():
            point, residuals[at] = means.draw(rng, point, *weighted[at], precision())
        return point, self.sums.of(residuals)


def _within_ranks(
    rng: np.random.Generator,
    latent: LatentTable,
    rows: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
) -> np.ndarray:
    """A sweep, and then a shift of whole columns, which no rank notices."""
    columns, means = (
        np.array(np.broadcast_to(x, rows.shape).T, float, order="C") for x in (rows, mean)
    )
    latent.draw(rng, columns, means, precision, np.ones(len(precision)))
    noise = np.linalg.solve(np.linalg.cholesky(precision).T, rng.standard_normal(len(precision)))
    return columns.T + (means - columns).mean(axis=1) + noise / np.sqrt(len(rows))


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
