"""The rows within subjects as a vector autoregression, which without times has no lags."""

import numpy as np
from scipy import linalg

from bayescorr.data.latent_levels import LatentLevels
from bayescorr.distributions.lags import KINDS, SLAB_SCALES, lag_kinds
from bayescorr.samplers.selection.levels.kernels.lags import lag_sweep


def draw_lags(
    rng: np.random.Generator,
    effects: np.ndarray,
    units: np.ndarray,
    past: np.ndarray,
    rows: np.ndarray,
    precision: np.ndarray,
    probability_sums: np.ndarray,
) -> None:
    """Draw each kind's probability and slab, and then the effects in place. Rows are columns."""
    kinds = lag_kinds(len(past) // len(rows), len(rows)).T.copy()
    sizes, counts, squares = (
        np.bincount(kinds.ravel(), x.ravel(), len(KINDS))
        for x in (np.ones(kinds.shape), effects != 0, (effects / units) ** 2)
    )
    log_odds = np.log(rng.standard_gamma(1 + counts) / rng.standard_gamma(1 + sizes - counts))
    variances = (SLAB_SCALES + squares / 2) / rng.standard_gamma(1 + counts / 2)
    prior = log_odds[kinds], variances[kinds] * units**2
    lag_sweep(rng, effects, past @ past.T, rows @ past.T, precision, *prior, probability_sums)


class Series:
    """The lagged effects, and the precision of the rows that begin a run. Rows are columns here.

    Attributes
    ----------
    effects : ndarray
        The transpose of A: target x (lag and source).
    """

    def __init__(self, latent: LatentLevels) -> None:
        self.latent, self.lags, p = latent, latent.table.layout.lags, len(latent.sd)
        self.later, self.first = np.flatnonzero(latent.follows), np.flatnonzero(~latent.follows)
        self.follows = 1.0 * latent.follows
        self.kinds, self.units = lag_kinds(self.lags, p).T.copy(), latent.lag_units.T.copy()
        self.effects, self.first_precision = np.zeros(self.kinds.shape), np.zeros((p, p))
        self.visits = 0
        self.probability_sums = np.zeros(self.kinds.shape)

    @property
    def work(self) -> float:
        """That of a draw, in about microseconds."""
        (p, m), present = self.effects.shape, np.count_nonzero(self.effects, axis=1)
        sums = self.lags * (150 + (0.006 + 4e-5 * m) * p * len(self.follows))
        return sums + m * (0.1 + 0.002 * present**2).sum()

    @property
    def filters(self) -> np.ndarray:
        """I, and then minus each lag's effects as source x target."""
        p = len(self.effects)
        return np.vstack([np.eye(p), -self.effects.T]).reshape(-1, p, p)

    def past(self, rows: np.ndarray) -> np.ndarray:
        """The lags of each row, one under another, with zeros for a row that begins a run."""
        found = np.zeros((self.lags, *rows.shape))
        for lag, part in enumerate(found, start=1):
            np.multiply(rows[:, :-lag], self.follows[lag:], out=part[:, lag:])
        return found.reshape(-1, rows.shape[1])

    def innovations(self, deviations: np.ndarray) -> np.ndarray:
        """What the past does not predict. A row that begins a run is its own innovation."""
        return deviations - self.effects @ self.past(deviations) if self.lags else deviations

    def start(self, rng: np.random.Generator, deviations: np.ndarray) -> None:
        """Each variable's own lags, by least squares."""
        past, p = self.past(deviations), len(deviations)
        for j in range(p if self.lags else 0):
            self.effects[j, j::p] = np.linalg.lstsq(past[j::p].T, deviations[j])[0]
        self._draw_first_precision(rng, deviations)

    def draw(
        self, rng: np.random.Generator, deviations: np.ndarray, precision: np.ndarray
    ) -> np.ndarray:
        """Draw the effects and the first rows' precision, and return the new innovations."""
        if not self.lags:
            return deviations
        self._draw_first_precision(rng, deviations)
        past = self.past(deviations)
        draw_lags(rng, self.effects, self.units, past, deviations, precision, self.probability_sums)
        self.visits += 1
        return deviations - self.effects @ past

    def _draw_first_precision(self, rng: np.random.Generator, deviations: np.ndarray) -> None:
        """A Wishart draw, by Bartlett's decomposition."""
        if self.lags:
            (dof, scale), rows = self.latent.first_rows_prior, deviations[:, self.first]
            noise = np.tril(rng.standard_normal(scale.shape))
            np.fill_diagonal(
                noise, rng.chisquare(dof + len(self.first) - np.arange(len(scale))) ** 0.5
            )
            upper = np.linalg.cholesky(scale + rows @ rows.T).T
            root = linalg.solve_triangular(upper, noise, check_finite=False)
            self.first_precision = root @ root.T
