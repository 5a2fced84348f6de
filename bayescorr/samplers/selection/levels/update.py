"""The update of every variable in the selection model of subjects and series."""

from collections.abc import Mapping

import numpy as np
from pymc.blocking import PointType

from bayescorr.data.latent_levels import LatentLevels
from bayescorr.samplers.selection.kernels.series import series_sweep
from bayescorr.samplers.selection.latent import LatentTable
from bayescorr.samplers.selection.levels.kernels.subjects import shift_subjects, stretches
from bayescorr.samplers.selection.levels.means import Means
from bayescorr.samplers.selection.levels.series import Series
from bayescorr.samplers.selection.moves import Sums
from bayescorr.samplers.selection.precision.moves import PrecisionMoves
from bayescorr.samplers.selection.singular import EXACT, SingularError
from bayescorr.samplers.selection.update import Update

# The subjects' effects and their network take turns, one for each so much of the other work.
WORK_FOR_EACH_TURN, MOST_TURNS = 2500.0, 4
# The within-subject network gets this work in each round, and a quarter of that of the other terms.
LEAST_WORK = 1000.0


def draw_latent_cells(
    rng: np.random.Generator,
    columns: np.ndarray,
    latent: LatentTable,
    ties: np.ndarray | None,
    means: Means,
    within: np.ndarray,
    between: np.ndarray,
) -> None:
    """Update the latent table in place, given the two levels' precisions.

    Under ranks, the subjects' effects move with it.
    """
    series, mean = means.series, means()
    if series.lags:
        law = series.filters, within, series.first_precision, series.follows
        series_sweep(rng, columns, series.innovations(columns - mean), *law, latent.ranks)
    else:
        latent.draw(rng, columns, mean, within, np.ones(len(within)))
    if ties is not None and means.random_subjects:
        shift_subjects(rng, columns, means.effects, between, np.cumsum(means.layout.sizes), ties)


class LevelsUpdate(Update):
    """Each term has a conjugate draw given the others, and each network gets sums of squares.

    Attributes
    ----------
    levels : mapping
        The moves of the ``"within"`` network, and of the ``"between"`` one if there is any.
    keys : mapping
        The names in a point of the ``"coefficients"``, ``"subjects"``, ``"lags"`` and ``"rows"``.
    """

    def __init__(
        self, levels: Mapping[str, PrecisionMoves], latent: LatentLevels, keys: Mapping[str, str]
    ) -> None:
        first = levels[latent.table.level]
        super().__init__(first.prior)
        self.levels, self.table, self.keys = levels, latent.table, keys
        self.names, self.tally, self.ranked = (
            first.names,
            first.tally,
            self.table.marginals == "copula",
        )
        self.series = Series(latent)
        self.means = Means(self.series, "between" in levels)
        self.latent = (
            LatentTable(self.table, levels["within"].has_factors) if "rows" in keys else None
        )
        self.ties = self.latent.ties() if self.latent and self.ranked else None
        self.latent_work = self.latent.work * (1 + 0.5 * self.series.lags) if self.latent else 0.0

    @property
    def networks(self) -> list[PrecisionMoves]:
        return list(self.levels.values())

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        values = self.latent.start(rng) if self.latent else self.table.values
        self.columns = np.array(values.T, order="C")
        self.means.start(self.columns)
        deviations = self.columns - self.means()
        self.series.start(rng, deviations)
        rows = {"within": self.series.innovations(deviations), "between": self.means.effects.T}
        for level, moves in self.levels.items():
            moves.start(rng, point, self._sums(level, rows[level], rng))
        self.warming_up = True
        return self._point(point)

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        rounds, self.work = round(self.effort), 0.0
        if self.warming_up:
            self.series.probability_sums[:], self.series.visits, self.warming_up = 0, 0, tuning
        for _ in range(rounds):
            self._round(rng, point, tuning, self.effort / rounds)
        self.log_densities = {level: x.log_density() for level, x in self.levels.items()}
        self.log_density = self.log_densities[self.table.level]
        return self._point(point)

    def sd(self, level: str) -> np.ndarray:
        """The standard deviations of a level's rows in the last draw."""
        return self.levels[level].standard_deviations() * self.levels[level].units

    def standardised_effects(self) -> np.ndarray:
        """A, for variables that each have a variance of 1 within subjects."""
        sd = (self.columns - self.means()).std(axis=1)
        return self.series.effects.T * np.tile(sd, self.series.lags)[:, None] / sd

    def _round(
        self, rng: np.random.Generator, point: PointType, tuning: bool, effort: float
    ) -> None:
        series, means = self.series, self.means
        own_work = self.latent_work + series.work + means.work
        if self.latent:
            within = self._precision("within")
            between = self._precision("between") if "between" in self.levels else 0 * within
            draw_latent_cells(rng, self.columns, self.latent, self.ties, means, within, between)
        innovations = series.draw(rng, self.columns - means(), self._precision("within"))
        sums = self._sums("within", innovations)
        self.levels["within"].advance(rng, point, sums, tuning, effort, own_work / 4 + LEAST_WORK)
        self.work += own_work + self.levels["within"].work
        precision = self._precision("within")
        between = 0 * precision
        moves = self.levels.get("between")
        if moves:
            terms = means.subject_terms(innovations, precision)
            for _ in range(int(np.clip(self.work / WORK_FOR_EACH_TURN, 1, MOST_TURNS))):
                means.draw_effects(rng, terms, self._precision("between"))
                moves.advance(rng, point, self._sums("between", means.effects.T), tuning, effort)
                self._stretch(rng, point, *terms)
                self.work += moves.work + 250
            innovations, between = (
                series.innovations(self.columns - means()),
                self._precision("between"),
            )
        means.draw_coefficients(rng, innovations, precision, between)
        if self.ranked:  # Ranks say nothing of the intercept, so it is drawn and then taken off.
            self.columns -= means.coefficients[0][:, None]
            means.coefficients[0] = 0

    def _stretch(
        self, rng: np.random.Generator, point: PointType, pulls: np.ndarray, precisions: np.ndarray
    ) -> None:
        moves, u = self.levels["between"], self.means.effects
        scale, spread = moves.prior.read(point)[2:]
        curvature = ((u.T * self.means.counts.T[:2, None]) @ u * precisions).sum(axis=0)
        distance = np.log(moves.state.conditional_sd * moves.units / scale)
        c = stretches(rng, (u * pulls).sum(axis=0), curvature, distance, np.array(spread))
        self.means.effects, moves.units = u * c, moves.units * c

    def _precision(self, level: str) -> np.ndarray:
        moves = self.levels[level]
        return moves.precision() / np.outer(moves.units, moves.units)

    def _sums(
        self, level: str, rows: np.ndarray, jitter: np.random.Generator | None = None
    ) -> Sums:
        """Least-squares rows can be singular, so those of a start get some noise."""
        if level == "within" and self.series.lags:
            rows = rows.take(self.series.later, axis=1)
        if jitter is not None:
            rows = rows + 0.1 * rows.std(axis=1, keepdims=True) * jitter.standard_normal(rows.shape)
        scatter, (p, n) = rows @ rows.T, rows.shape
        units = np.sqrt(np.diag(scatter) / n)
        if level == "within":
            explained_by_the_past = units**2 <= EXACT * self.series.latent.within_sd**2
            if explained_by_the_past.any():
                raise SingularError(np.flatnonzero(explained_by_the_past))
        scatter /= np.outer(units, units)
        if not self.levels[level].has_factors:
            return Sums(scatter, float(n), units)
        return Sums(
            scatter, float(n), units, np.linalg.cholesky(scatter).T if n > p else rows.T / units
        )

    def _point(self, point: PointType) -> PointType:
        values = {
            "coefficients": self.means.coefficients[int(self.ranked) :],
            "subjects": self.means.effects,
            "lags": self.series.effects.T,
            "rows": self.columns.T,
        }
        for moves in self.levels.values():
            point = point | moves.entries(moves.units)
        return point | {
            key: values[part].copy() for part, key in self.keys.items() if part in values
        }
