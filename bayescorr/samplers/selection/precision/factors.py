"""The moves on W and on the loadings of hidden factors, given the sums of squares of normal rows.

The rows are X = F Lambda + E, where those of F are Normal(0, I) and those of E are Normal(0, W^-1).
Row l of Lambda is Normal(0, g_l W^-1). F and g are drawn afresh for each round.
"""

import numpy as np
from pymc.blocking import PointType

from bayescorr.distributions.loadings import SCALE, SHAPE, whole_precision
from bayescorr.samplers.selection.moves import Sums
from bayescorr.samplers.selection.precision.kernels.expansion import expansion
from bayescorr.samplers.selection.precision.moves import PrecisionMoves
from bayescorr.samplers.selection.prior import PriorInModel


class HiddenFactorMoves(PrecisionMoves):
    """``loadings`` is factor x variable in the sums' units, and has this ``key`` in a point."""

    has_factors = True

    def __init__(self, prior: PriorInModel, key: str) -> None:
        super().__init__(prior)
        self.key, self.scale = key, SCALE / prior.size

    def is_fresh(self, point: PointType) -> bool:
        """Beside fitted loadings, a graph without edges is a draw like any other."""
        return super().is_fresh(point) and not point[self.key].any()

    def start(self, rng: np.random.Generator, point: PointType, sums: Sums) -> None:
        """Loadings of zero are replaced by the principal components."""
        self.loadings = point[self.key] / sums.units
        if not self.loadings.any():
            assert sums.root is not None
            _, lengths, axes = np.linalg.svd(sums.root, full_matrices=False)
            count = len(self.loadings)
            signal = np.sqrt(np.maximum(lengths[:count] ** 2 - lengths[count] ** 2, 1e-9))
            self.loadings = axes[:count] * signal[:, None] / np.sqrt(sums.dof)
        explained = self.loadings.T @ self.loadings * sums.dof * self.is_fresh(point)
        super().start(rng, point, sums._replace(scatter=sums.scatter - explained))
        self.sums = sums

    def advance(
        self,
        rng: np.random.Generator,
        point: PointType,
        sums: Sums,
        tuning: bool,
        effort: float,
        least_work: float = 0.0,
    ) -> None:
        """Take turns between the factors and W, which gets at least as much work as they do."""
        self.loadings *= self.units / sums.units
        self.adopt_units(sums.units)
        self.sums, turns = sums, max(round(least_work / (2 * self.own_work)), 1)
        for _ in range(turns):
            self._turn(rng, point, tuning, effort, self.own_work + least_work * (turns == 1))
        self.work = turns * (self.work + self.own_work)

    def _turn(
        self,
        rng: np.random.Generator,
        point: PointType,
        tuning: bool,
        effort: float,
        least_work: float,
    ) -> None:
        """Draw g and F, then W with Lambda integrated out, and then Lambda."""
        (k, p), sums = self.loadings.shape, self.sums
        pulled, squares = self._products()
        variances = (self.scale + np.diag(squares) / 2) / rng.standard_gamma(SHAPE + p / 2, k)
        scores, cross = self._draw_scores(rng, pulled, squares)
        unmix = np.linalg.inv(np.linalg.cholesky(scores + np.diag(1 / variances)))
        explained = unmix @ cross
        rest = sums._replace(scatter=sums.scatter - explained.T @ explained)
        super().advance(rng, point, rest, tuning, effort, least_work)
        loadings = unmix.T @ (explained + super().draw_rows(rng, k))
        squares = loadings @ self.state.precision @ loadings.T
        shape = SHAPE + sums.dof / 2
        self.loadings = expansion(rng, scores, squares, variances, shape, self.scale) @ loadings

    def multiply(self, factor: float) -> None:
        """The loadings' prior scales with W, so it cancels against the Jacobian of their change."""
        super().multiply(factor)
        self.loadings /= np.sqrt(factor)

    @property
    def own_work(self) -> float:
        """That of the factors' part of a round, in about microseconds."""
        k, p = self.loadings.shape
        return 600 + 3e-4 * k * p**2 + 0.02 * p**2

    def log_density(self) -> float:
        """With F and g integrated out."""
        (k, p), dof, (pulled, squares) = self.loadings.shape, self.sums.dof, self._products()
        self.target = self.target._replace(scatter=self.sums.scatter)
        inner = np.eye(k) + squares
        fit = np.trace(np.linalg.solve(inner, pulled @ self.sums.scatter @ pulled.T))
        fit -= dof * np.linalg.slogdet(inner)[1]
        prior = (
            k * self.state.log_determinant[0]
            - (2 * SHAPE + p) * np.log(self.scale + np.diag(squares) / 2).sum()
        )
        return super().log_density() + (fit + prior) / 2

    def standard_deviations(self) -> np.ndarray:
        return np.sqrt(self.state.covariance.diagonal + (self.loadings**2).sum(axis=0))

    def precision(self) -> np.ndarray:
        return whole_precision(self.state.precision, self.loadings)

    def draw_rows(self, rng: np.random.Generator, count: int) -> np.ndarray:
        common = rng.standard_normal((count, len(self.loadings))) @ self.loadings
        return common + super().draw_rows(rng, count)

    def entries(self, units: np.ndarray) -> PointType:
        return super().entries(units) | {self.key: self.loadings * units}

    def _products(self) -> tuple[np.ndarray, np.ndarray]:
        pulled = self.loadings @ self.state.precision
        return pulled, pulled @ self.loadings.T

    def _draw_scores(
        self, rng: np.random.Generator, pulled: np.ndarray, squares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """F'F and F'X, where F is Normal(X W Lambda' V, V) with V = (I + Lambda W Lambda')^-1.

        Any X with the right sums will do. Ours is the root and then rows of zeros, whose scores
        matter only through their Wishart sums, which Bartlett's decomposition gives.
        """
        root, k = self.sums.root, len(squares)
        assert root is not None
        spread, empty = (
            np.linalg.inv(np.linalg.cholesky(np.eye(k) + squares)),
            int(self.sums.dof) - len(root),
        )
        bartlett = np.triu(rng.standard_normal((min(empty, k), k)))
        np.fill_diagonal(bartlett, np.sqrt(rng.chisquare(empty - np.arange(len(bartlett)))))
        noise = root @ (spread @ pulled).T + rng.standard_normal((len(root), k))
        scores = np.vstack([noise, bartlett]) @ spread
        return scores.T @ scores, scores[: len(root)].T @ root
