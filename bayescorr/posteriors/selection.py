"""The posterior of the pairs under a model with joint draws of L."""

from functools import cached_property

import numpy as np
import xarray as xr
from scipy import sparse, special

from bayescorr.pairwise.density import draw_z
from bayescorr.pairwise.scores import conditional_z, fisher_z
from bayescorr.posteriors.base import Pairs, Posterior, Ranking, batch_means, interval_columns
from bayescorr.posteriors.factors import FactorDraws
from bayescorr.posteriors.selection_prior import prior_tail
from bayescorr.storage import settings_of

CHUNK_VALUES = 20_000_000


class SelectionPosterior(Posterior):
    """For the selection model and its baselines."""

    strength = "partial"

    def __init__(self, fit: xr.DataTree) -> None:
        super().__init__(fit)
        self.factors = FactorDraws(fit["factor"].to_dataset(), len(self.table.variables))

    def ranking(self, min_strength: float) -> "DrawRanking":
        return DrawRanking(self, min_strength)

    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        factors, rows = self.factors, self.factors.rows(source, target)
        correlation, partial = np.zeros((2, 3, len(rows)))
        step = max(CHUNK_VALUES // len(factors), 1)
        for start in range(0, len(rows), step):
            part = np.arange(start, min(start + step, len(rows)))
            correlation[:, part] = _summary(
                factors.correlations(source[part], target[part]), ci_prob
            )
            draws = factors.partials[rows[part]]
            partial[0, part] = draws.mean(axis=1)
            # Most pairs are zero in so many draws that their interval is too.
            often = np.diff(draws.indptr) > (len(factors) - 1) * (1 - ci_prob) / 2 - 1
            partial[:, part[often]] = _summary(draws[often].toarray(), ci_prob)
        p_link = np.diff(factors.links[rows].indptr) / len(factors)
        columns = interval_columns("correlation", correlation) | interval_columns(
            "partial", partial
        )
        return columns | {"p_link": p_link}

    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        factors, rows = self.factors, self.factors.rows(source, target)
        found = {
            "correlation": factors.correlations(source, target).astype(float),
            "partial": factors.partials[rows].toarray(),
            "W": factors.precisions[rows].toarray(),
            "L": factors.links[rows].toarray(),
        }
        return {name: draws.T.reshape(*factors.shape, -1) for name, draws in found.items()}

    def correlation(self, columns: np.ndarray) -> np.ndarray:
        return self.factors.mean_correlation(columns)

    def monitored(self) -> xr.Dataset:
        found = {**self.fit["sample_stats"].data_vars, **self.fit["posterior"].data_vars}
        return xr.Dataset({name: found[name] for name in ("psi", "links", "lp") if name in found})

    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        chosen = np.linspace(0, len(self.factors) - 1, count).astype(int)
        rho = self.factors.correlations(source, target)[:, chosen].T.astype(float)
        return draw_z(rng, fisher_z(rho), self.scores.pairs(source, target)[1] + 3)

    def held_fixed(self) -> sparse.csr_array:
        p = self.factors.size
        often = np.flatnonzero(np.diff(self.factors.partials.indptr) > 0.2 * len(self.factors))
        upper = sparse.csr_array((np.ones(len(often), bool), np.divmod(often, p)), (p, p))
        return upper + upper.T


class DrawRanking(Ranking):
    """Each pair that is ever beyond the strength is a class; all the others make the last."""

    def __init__(self, posterior: SelectionPosterior, min_strength: float) -> None:
        self.posterior, self.min_strength = posterior, min_strength
        self.factors = factors = posterior.factors
        self.resolution = 0.5 / len(factors)
        self.sides = factors.partials > min_strength, factors.partials < -min_strength
        self.by_row = np.maximum(*(np.diff(side.indptr) for side in self.sides)) / len(factors)
        rows = np.flatnonzero(self.by_row)
        strength = np.abs(factors.partials[rows].sum(axis=1))
        self.rows = rows[np.lexsort((-strength, -self.by_row[rows]))]
        self.probability = np.append(self.by_row[self.rows], 0.0)
        others = factors.size * (factors.size - 1) // 2 - len(rows)
        self.counts = np.append(np.ones(len(rows), int), others)

    def members(self, start: int, stop: int) -> Pairs:
        return np.divmod(self.rows[start:stop], self.factors.size)

    def probability_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.by_row[self.factors.rows(source, target)]

    def probability_batches(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        rows = self.factors.rows(source, target)
        above, below = (side[rows] for side in self.sides)
        rising = (np.diff(above.indptr) >= np.diff(below.indptr))[:, None]
        beyond = np.where(rising, above.toarray(), below.toarray())
        return batch_means(beyond.T.reshape(*self.factors.shape, len(rows)))

    def prior_probability(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        fit = self.posterior.fit
        settings = settings_of(fit)
        if settings["model"] == "lkj":  # Every partial correlation is Beta(eta, eta) on (-1, 1).
            tail = special.betainc(settings["eta"], settings["eta"], (1 - self.min_strength) / 2)
            return np.full(len(source), tail)
        links = np.diff(self.factors.packed.starts).mean() - self.factors.size
        return prior_tail(self.factors.size, links, settings, self.min_strength, source, target)

    def least_probability(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """From the large-sample Bayes factor of a flat slab, given both ends' neighbours."""
        z, dof = conditional_z(self.posterior.scores, self.posterior.held_fixed(), source, target)
        t, cut = np.abs(z) * np.sqrt(dof), np.arctanh(self.min_strength) * np.sqrt(dof)
        log_factor = (
            t**2 / 2 + special.log_ndtr(t - cut) + np.log(2 * np.pi / np.maximum(dof, 1)) / 2
        )
        odds = self.prior_probability(source, target) * np.exp(np.minimum(log_factor, 30))
        return np.clip(np.where(dof > 0, odds, np.inf), 1e-15, self.resolution)

    def expected_degrees(self) -> np.ndarray:
        return self._degrees.mean(axis=0)

    def degree_draws(self) -> np.ndarray:
        return self._degrees

    @cached_property
    def _degrees(self) -> np.ndarray:
        beyond, p = sparse.coo_array(self.sides[0] + self.sides[1]), self.factors.size
        places = np.concatenate(
            [beyond.col.astype(np.int64) * p + end for end in np.divmod(beyond.row, p)]
        )
        return np.bincount(places, minlength=len(self.factors) * p).reshape(-1, p)


def _summary(draws: np.ndarray, ci_prob: float) -> np.ndarray:
    """Rows of means and interval ends. NumPy sorts faster than it takes quantiles."""
    ordered = np.array(draws, order="C")
    ordered.sort(axis=1)
    tail = round((1 - ci_prob) / 2 * (draws.shape[1] - 1))
    return np.array([ordered.mean(axis=1, dtype=float), ordered[:, tail], ordered[:, -1 - tail]])
