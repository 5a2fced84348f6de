"""The correlations of the levels behind counts, by weighted moments (Su et al. 2023, CS-CORE).

Sampling noise is independent between genes. So with the scores and weights of
:mod:`bayescorr.data.counts.means`, ``sum(score_j * score_k) / sum(weight_j * weight_k)`` estimates
the covariance of two levels, and one over that denominator is its variance if they are independent.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayescorr.data.counts.sparse import runs
from bayescorr.data.counts.table import CountTable
from bayescorr.data.table import Table
from bayescorr.pairwise.closure import closure_offsets
from bayescorr.pairwise.count_pairs import LEAST_INFORMATION, Moments, normal_equivalent
from bayescorr.pairwise.kernels.cells import row_products
from bayescorr.pairwise.scores import Scores

REFERENCES = 256
# A gene varies beyond Poisson noise if its dispersion is this many standard errors above zero.
BEYOND_POISSON = 1.645
# Log dispersions are shrunk together, but never as if they were more alike than this sd.
LEAST_SPREAD = 0.4
LEVEL_STEP, LOWEST_LEVEL = 0.35, 4.0
CELLS_AT_ONCE = 4096
DOUBLE_PRECISION_VALUES = 20_000_000
TINY = 1e-12


class Genes(NamedTuple):
    """What a pair needs of each of its genes. Its :class:`Moments` are products of these."""

    length: np.ndarray  # of the scores
    profile: np.ndarray  # the weights, in a basis that the cells' few differences span
    noise: np.ndarray  # the scores' variance as a multiple of the weights
    skew: np.ndarray
    kurtosis: np.ndarray
    offset: np.ndarray  # see closure
    dispersion: np.ndarray  # zero for a gene that does not vary beyond Poisson noise
    reliability: np.ndarray
    scale_variance: np.ndarray


@dataclass(frozen=True, kw_only=True)
class CountScores(Scores):
    """The columns are the scores in single precision. They correlate less than the levels do."""

    genes: Genes

    kind, measure_variables, rows_correlate = "counts", False, False

    @classmethod
    def of_counts(cls, table: CountTable) -> Self:
        """One pass over the counts, a few genes at a time."""
        (n, p), terms = table.values.shape, len(table.terms)
        references = _references(table)
        columns, basis = np.empty((p, n), np.float32), _weight_basis(table, references)
        length, profile, sums = np.empty(p), np.empty((p, basis.shape[1])), np.empty((7, p))
        for run in table.values.blocks():
            rest = table.residuals(run)
            length[run] = np.maximum(np.linalg.norm(rest.score, axis=1), TINY)
            columns[run], profile[run] = rest.score / length[run, None], rest.weight @ basis
            sums[:, run] = _gene_moments(rest.score, rest.weight, rest.excess(terms))
        information, weight, noise, third, fourth, dispersion, error = sums
        noise = np.maximum(noise * n / (n - terms), TINY)
        skew = np.maximum(third, 0) / noise**2
        kurtosis = np.maximum(fourth - 3 * noise**2 * weight, 0) / noise**3
        profile *= np.sqrt(1 - terms / n)

        offset = np.zeros(p)
        if table.closed and len(references) > 2:
            shared = np.maximum(profile @ profile[references].T, TINY)
            products = np.vstack([_products(columns[x], columns[references]) for x in runs(p, 512)])
            covariance = products * np.outer(length, length[references]) / shared
            precision = shared / np.outer(noise, noise[references])
            covariance += np.outer(skew, skew[references]) / (6 * precision)
            offset = closure_offsets(covariance, precision, references)
            offset[table.values.matrix.count_nonzero(axis=0) == 0] = 0
        # Under Poisson noise the weights are the means, of which these are damped.
        null_error = np.sqrt(2 / information) / (1 + table.dispersion * weight)
        dispersion, variance = _shrunk(dispersion + 2 * offset, error, null_error)
        reliability = np.minimum(dispersion * weight, 1)
        scale_variance = variance * (1 - reliability) ** 2 / 4
        genes = Genes(
            length, profile, noise, skew, kurtosis, offset, dispersion, reliability, scale_variance
        )
        most = max(np.sort(information * (dispersion / noise) ** 2)[-2], LEAST_INFORMATION)
        most = min(most, max(n, LEAST_INFORMATION))
        steps = 1 + int(np.log(most / LOWEST_LEVEL) / LEVEL_STEP)
        levels = np.append(0.0, np.geomspace(LOWEST_LEVEL, most, steps + 1))
        return cls(columns, None, terms - 1, levels, genes=genes)

    def arrays(self) -> dict[str, Any]:
        """The columns are left out, being dense. The table's fitted means give them again."""
        return {"levels": self.levels} | self.genes._asdict()

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any], table: Table) -> Self:
        assert isinstance(table, CountTable)
        genes = Genes(*(arrays[x] for x in Genes._fields))
        columns = np.empty(table.values.shape[::-1], np.float32)
        for run in table.values.blocks():
            columns[run] = table.residuals(run).score / genes.length[run, None]
        return cls(columns, None, len(table.terms) - 1, arrays["levels"], genes=genes)

    @property
    def tied(self) -> bool:
        """As with ties, a pair's dof depends on its r."""
        return True

    def values(self) -> np.ndarray:
        """The weighted residuals, cell x gene. A large table stays in single precision."""
        small = self.columns.size <= DOUBLE_PRECISION_VALUES
        return self.columns.T.astype(float) if small else self.columns.T

    def subset(self, chosen: np.ndarray) -> Self:
        genes = Genes(*(x[chosen] for x in self.genes))
        return replace(self, columns=self.columns[chosen], genes=genes)

    def tile(self, rows: slice, others: slice) -> tuple[np.ndarray, Any]:
        products = _products(self.columns[rows], self.columns[others])
        shared = self.genes.profile[rows] @ self.genes.profile[others].T
        return self._equivalent(products, shared, (rows, None), others)

    def pairs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        source, target = source.astype(np.int64), target.astype(np.int64)
        products, shared = (
            row_products(x, x, source, target) for x in (self.columns, self.genes.profile)
        )
        return self._equivalent(products, shared, source, target)

    def mean_error(self, most: int) -> float:
        """The standard error of the mean correlation among some genes, from the cells' shares."""
        varying = np.flatnonzero(self.genes.dispersion)
        some = self.subset(varying[:: max(-(-len(varying) // most), 1)])
        sd = np.sqrt(some.genes.dispersion)[:, None]
        scores = some.columns * (some.genes.length[:, None] * sd).astype(np.float32)
        profiles = some.genes.profile * sd * sd
        shares = scores.sum(axis=0) ** 2 - (scores**2).sum(axis=0)
        information = (profiles.sum(axis=0) ** 2 - (profiles**2).sum(axis=0)).sum()
        return float(shares.std() * np.sqrt(len(shares)) / max(information, LEAST_INFORMATION))

    def _equivalent(
        self, products: np.ndarray, shared: np.ndarray, rows: Any, others: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        genes, shared = self.genes, np.maximum(shared, TINY)

        def product(x: np.ndarray) -> np.ndarray:
            return x[rows] * x[others]

        covariance = products * product(genes.length) / shared
        covariance += genes.offset[rows] + genes.offset[others]
        sd = np.sqrt(genes.dispersion)
        moments = Moments(
            covariance * product(np.divide(1, sd, out=np.zeros_like(sd), where=sd > 0)),
            shared * product(genes.dispersion / genes.noise),
            product(genes.skew * sd),
            product(genes.kurtosis * genes.dispersion),
            product(np.sqrt(genes.reliability)),
            genes.scale_variance[rows] + genes.scale_variance[others],
        )
        return normal_equivalent(moments, lambda dof: self.levels[self.level(dof)], self.fixed_dof)


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``left @ right.T`` in double precision, so that a pair's r does not depend on its tile."""
    total = np.zeros((len(left), len(right)))
    for run in runs(left.shape[1], CELLS_AT_ONCE):
        total += left[:, run].astype(float) @ right[:, run].astype(float).T
    return total


def _references(table: CountTable) -> np.ndarray:
    """Genes from all along the more often seen half."""
    seen = np.diff(table.values.matrix.indptr)
    order = np.lexsort((-table.coefficients[:, 0], -seen))
    order = order[: max(min(max(len(order) // 2, REFERENCES), np.count_nonzero(seen)), 1)]
    return order[np.linspace(0, len(order) - 1, min(len(order), REFERENCES)).astype(int)]


def _weight_basis(table: CountTable, references: np.ndarray) -> np.ndarray:
    """Orthonormal cell x axis. Weights are smooth in depth and covariates, so few axes do."""
    weights = table.residuals(references).weight.astype(float)
    weights = np.vstack([weights, table.design.T * table.depth])
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    spectrum, vectors = np.linalg.eigh(weights @ weights.T)
    kept = spectrum > 1e-4
    return (weights.T @ (vectors[:, kept] / np.sqrt(spectrum[kept]))).astype(np.float32)


def _gene_moments(score: np.ndarray, weight: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The information, the mean weight, the scores' moments 2 to 4 for each unit of weight, and
    the dispersion with its standard error.
    """
    squares, weighted = weight**2, weight * score**2
    information = np.maximum(squares.sum(axis=1, dtype=float), TINY)
    sums = [np.vecdot(squares, weight), weighted.sum(axis=1), np.vecdot(weighted, score)]
    sums += [np.vecdot(weighted, score**2), excess.sum(axis=1)]
    dispersion = (sums[-1] / information).astype(np.float32)
    sums.append(np.linalg.norm(excess - dispersion[:, None] * squares, axis=1))
    return np.vstack([information, np.array(sums) / information])


def _shrunk(
    estimate: np.ndarray, error: np.ndarray, null_error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Dispersions whose logs are shrunk together, and the variances of those logs."""
    dispersion, variance = np.zeros((2, len(estimate)))
    varies = estimate > BEYOND_POISSON * null_error
    if varies.any():
        logs, noise = np.log(estimate[varies]), (error[varies] / estimate[varies]) ** 2
        weights = 1 / (noise + LEAST_SPREAD**2)
        centre = np.average(logs, weights=weights)
        spread = max(np.average((logs - centre) ** 2 - noise, weights=weights), LEAST_SPREAD**2)
        kept = spread / (spread + noise)
        dispersion[varies], variance[varies] = np.exp(centre + kept * (logs - centre)), kept * noise
    return dispersion, variance
