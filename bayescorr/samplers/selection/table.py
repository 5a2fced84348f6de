"""The update of everything in ``selection_model``: the matrix, the means and the latent table."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from pymc.blocking import PointType
from scipy import linalg

from bayescorr.data.table import Table
from bayescorr.samplers.selection.latent import LatentTable
from bayescorr.samplers.selection.moves import Moves, Sums
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.update import Update


class TableUpdate(Update):
    """Moves on the matrix with the means integrated out, then a draw of the means.

    For the copula, the intercepts and scales that ranks cannot identify are drawn like any others
    and then divided out of the latent table (Liu and Wu's parameter expansion).

    Attributes
    ----------
    keys : mapping
        The names in a point of the ``"coefficients"`` and the latent ``"rows"``, if it has them.
    coefficients, sd : ndarray
        The means' coefficients and the standard deviations in the last draw.
    """

    def __init__(self, moves: Moves, table: Table, keys: Mapping[str, str]) -> None:
        super().__init__(moves.prior)
        self.moves, self.table, self.keys = moves, table, keys
        self.names, self.tally = moves.names, moves.tally
        self.dof = float(len(table.samples) - len(table.terms))
        self.basis, triangle = np.linalg.qr(table.design)
        self.unmix, self.ranked = np.linalg.inv(triangle), table.marginals == "copula"
        self.latent = LatentTable(table, moves.has_factors) if "rows" in keys else None

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        values = self.latent.start(rng) if self.latent else self.table.values
        self.columns = np.array(values.T, order="C")
        self._summarize()
        self.moves.start(rng, point, self.sums)
        return self._draw_means(rng, point)

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        # A latent table is drawn in every round, and the matrix gets at least as much work.
        rounds = round(self.effort) if self.latent or self.moves.has_factors else 1
        latent_work = self.latent.work if self.latent else 0.0
        for _ in range(rounds):
            if self.latent:
                means = self.coefficients.T @ self.table.design.T
                self.latent.draw(rng, self.columns, means, self.moves.precision(), self.units)
                self._summarize()
            effort = self.effort / rounds
            self.moves.advance(rng, point, self.sums, tuning, effort, latent_work)
            point = self._draw_means(rng, point)
        self.work = rounds * (self.moves.work + latent_work)
        self.log_density = self.moves.log_density()
        self.log_density -= 0 if self.ranked else self.dof * np.log(self.units).sum()
        return point | {self.keys["rows"]: self.columns.T.copy()} if self.latent else point

    def _summarize(self) -> None:
        self.projection = (self.columns @ self.basis).T
        rest = self.columns - self.projection.T @ self.basis.T
        size = np.maximum(rest.max(axis=1), -rest.min(axis=1))
        rest /= size[:, None]
        scatter = rest @ rest.T
        sd = np.sqrt(np.diag(scatter) / self.dof)
        self.sums = Sums(scatter / (sd * sd[:, None]), self.dof, size * sd)
        if self.moves.has_factors and self.dof > len(sd):
            self.sums = self.sums._replace(root=np.linalg.cholesky(self.sums.scatter).T)
        elif self.moves.has_factors:
            self.sums = self.sums._replace(root=(rest @ self.contrasts).T / sd)

    @cached_property
    def contrasts(self) -> np.ndarray:
        """An orthonormal basis of what the design leaves, as sample x degree of freedom."""
        return linalg.null_space(self.basis.T)

    def _draw_means(self, rng: np.random.Generator, point: PointType) -> PointType:
        self.units, noise = self.sums.units, self.moves.draw_rows(rng, len(self.projection))
        self.coefficients = self.unmix @ (self.projection + noise * self.units)
        self.sd = self.moves.standard_deviations() * self.units
        if self.ranked:
            self.columns -= self.coefficients[0][:, None]
            self.columns /= self.sd[:, None]
            self.coefficients[0] = 0
            self.coefficients /= self.sd
            self.units, self.sd = self.units / self.sd, np.ones(len(self.sd))
        point = point | self.moves.entries(self.units)
        if "coefficients" in self.keys:
            point[self.keys["coefficients"]] = self.coefficients[int(self.ranked) :]
        return point


class UnitScaleUpdate(Update):
    """Missing cells at means 0 and variances 1, and then the jumps of L given them."""

    def __init__(self, prior: PriorInModel, jumps: Update, table: Table, key: str) -> None:
        super().__init__(prior)
        self.jumps, self.latent, self.key = jumps, LatentTable(table), key
        self.names, self.tally = jumps.names, jumps.tally

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        return self.jumps.start(rng, point | {self.key: self.latent.start(rng)})

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        columns, root, jumps = (
            np.array(point[self.key].T, order="C"),
            point[self.prior.key],
            self.jumps,
        )
        self.latent.draw(rng, columns, 0 * columns, root @ root.T, np.ones(len(root)))
        jumps.effort = self.effort
        point = jumps(rng, point | {self.key: columns.T.copy()}, tuning)
        self.work, self.log_density = jumps.work, jumps.log_density
        return point
