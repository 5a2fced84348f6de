"""Whether the columns are normal, and their normal scores where they are not."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayescorr.data.covariates import standardized
from bayescorr.data.kernels.probit import FAR, ordered_probit

MAX_ORDINAL_LEVELS = 12
# Larger tables are judged as if they had this many samples, so that harmless departures pass.
JUDGED_SAMPLES = 500
# A weak prior, in errors' standard deviations, for covariates that separate a column's levels.
PRIOR_SD_OF_MEANS = 4.0
# Up to this times the root of n, normal scores move no pair by over a quarter of its posterior sd.
MOST_INFLATION = 0.15


def choose_marginals(values: np.ndarray, design: np.ndarray) -> str:
    """``"copula"`` if a column is ordinal or plainly not normal, or most are a little off."""
    if ordinal_columns(values).any():
        return "copula"
    departure = departure_from_normal(values, design)
    if not len(departure):
        return "normal"
    one_is_far = departure.max() > -special.ndtri(0.005 / len(departure))
    most_are_off = departure.mean() > 0.25 + 3 / np.sqrt(len(departure))
    return "copula" if one_is_far or most_are_off else "normal"


def ordinal_columns(values: np.ndarray) -> np.ndarray:
    """Which columns have a few tied levels."""
    ordered = np.sort(values, axis=0)
    counts = (~np.isnan(values)).sum(axis=0)
    levels = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
    whole = (np.nan_to_num(values) % 1 == 0).all(axis=0)
    return (levels <= np.where(whole, counts - 1, counts / 2)) & (levels <= MAX_ORDINAL_LEVELS)


def tied_columns(values: np.ndarray) -> np.ndarray:
    """Which columns have ties that hide over 1% of the variance of their normal scores."""
    untied = np.nanmean(blom_scores(len(values), (~np.isnan(values)).sum(axis=0)) ** 2, axis=0)
    return np.nanmean(normal_scores(values) ** 2, axis=0) < 0.99 * untied


def departure_from_normal(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """A standard normal deviate for each column that has residuals enough to judge."""
    counts = (~np.isnan(values)).sum(axis=0)
    judged = counts - design.shape[1] >= 4
    return _shapiro_francia(standardized(values[:, judged], design), counts[judged])


def blom_scores(rows: int, counts: np.ndarray) -> np.ndarray:
    """Expected normal order statistics for columns of these lengths, padded with NaN."""
    distinct, which = np.unique(counts, return_inverse=True)
    rank = np.arange(1, rows + 1)[:, None]
    return special.ndtri(np.where(rank <= distinct, (rank - 0.375) / (distinct + 0.25), np.nan))[
        :, which
    ]


def tie_groups(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that sort each column, and a table-wide number for each run of equal values."""
    order = np.argsort(values, axis=0, kind="stable")
    ordered = np.take_along_axis(values, order, axis=0)
    starts = np.ones(values.shape, dtype=bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return order, np.cumsum(starts.T).reshape(values.T.shape).T - 1


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Replace each value by the normal score of its rank; ties share their mean score."""
    counts = (~np.isnan(values)).sum(axis=0)
    return by_rank(blom_scores(len(values), counts), *tie_groups(values))


def scores_stand_for_ranks(values: np.ndarray) -> bool:
    """Whether normal scores give the same posterior of the correlations as the rank likelihood.

    Without ties or gaps, a score differs from its latent value by noise with a variance of about
    1 / n. That moves a partial correlation by a share of its standard error which grows as the
    variance inflation factor over the root of n.
    """
    n, p = values.shape
    if n <= 2 * p or np.isnan(values).any():
        return False
    scores = normal_scores(values)
    if (scores.var(axis=0) < 0.999 * blom_scores(n, np.array([n])).var()).any():
        return False
    spectrum, axes = np.linalg.eigh(np.corrcoef(scores.T))
    return bool((axes**2 @ (1 / np.maximum(spectrum, 1e-12))).max() < MOST_INFLATION * np.sqrt(n))


def hermite_coefficients(values: np.ndarray, terms: int = 64) -> np.ndarray:
    """Each column, standardised, as a series in its latent normal variable (variable x term).

    Two columns whose latent correlation is rho correlate as ``sum(a * b * rho ** k)``, k from 1.
    """
    counts = (~np.isnan(values)).sum(axis=0)
    jumps = np.nan_to_num(np.diff(np.sort(values, axis=0), axis=0)) / np.nanstd(values, axis=0)
    cuts = special.ndtri(np.minimum(np.arange(1, len(values))[:, None] / counts, 1 - 1e-12))
    before, current = np.zeros(cuts.shape), jumps * np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)
    found = np.empty((values.shape[1], terms))
    for k in range(terms):
        found[:, k] = current.sum(axis=0) / np.sqrt(k + 1)
        before, current = current, (cuts * current - np.sqrt(k) * before) / np.sqrt(k + 1)
    return found


@dataclass(frozen=True)
class RankRegression:
    """Each column's latent normal variable regressed on the design, from its ranks alone.

    With covariates the latent variable is a mixture of normals, so plain normal scores would bend
    every column's response in the same way and leave that bend behind as correlation. Nor can one
    score serve all of a tie: a zero is no surprise where the covariates predict it, and a large
    one where they do not. The ordered probit model allows for both.
    """

    means: np.ndarray  # sample x variable, in units of the error's standard deviation
    errors: np.ndarray  # E[latent - mean | the cell's rank], the generalised residuals
    cuts: list[np.ndarray]  # for each column, the latent values that bound its distinct values
    unexplained: np.ndarray  # the share of each column's entropy that the covariates leave

    @classmethod
    def of(cls, values: np.ndarray, design: np.ndarray) -> Self:
        """Fit each column to the samples in which it was observed."""
        basis = _whitened(design)
        ridge = basis.shape[1] / PRIOR_SD_OF_MEANS**2
        means, errors = np.zeros(values.shape), values * 0.0
        all_cuts, unexplained = [], np.ones(values.shape[1])
        for j, column in enumerate(values.T):
            seen = ~np.isnan(column)
            _, level, sizes = np.unique(column[seen], return_inverse=True, return_counts=True)
            shares = sizes / len(level)
            cuts = np.concatenate([[-FAR], special.ndtri(np.cumsum(shares[:-1])), [FAR]])
            if len(sizes) > 1:
                slopes, cuts, errors[seen, j], fit = ordered_probit(level, basis[seen], cuts, ridge)
                means[:, j], unexplained[j] = basis @ slopes, fit / (sizes @ np.log(shares))
            all_cuts.append(cuts)
        return cls(means, errors, all_cuts, unexplained)


def latent_scores(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Each value's expected latent value given the design; ties share their mean, as in the data.

    So the scores keep the order of the values, but those of ties keep a trace of the covariates
    that no regression removes. :class:`RankRegression` has residuals without it.
    """
    if design.shape[1] == 1:
        return normal_scores(values)
    fit, (order, groups) = RankRegression.of(values, design), tie_groups(values)
    return by_rank(np.take_along_axis(fit.means + fit.errors, order, axis=0), order, groups)


def _whitened(design: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of mean zero and variance one that span the covariates."""
    covariates = design if design.shape[1] > 1 else design[:, :0]
    left, singular, _ = np.linalg.svd(covariates - covariates.mean(axis=0), full_matrices=False)
    return np.ascontiguousarray(left[:, singular > 1e-9]) * np.sqrt(len(design))


def by_rank(targets: np.ndarray, order: np.ndarray, groups: np.ndarray) -> np.ndarray:
    flat = groups.ravel()
    means = np.bincount(flat, targets.ravel()) / np.bincount(flat)
    scores = np.empty(targets.shape)
    np.put_along_axis(scores, order, means[groups], axis=0)
    return scores


def _shapiro_francia(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each column's Shapiro-Francia statistic as a standard normal deviate (Royston)."""
    ordered, expected = np.sort(values, axis=0), blom_scores(len(values), counts)
    fit = np.nansum(ordered * expected, axis=0) ** 2 / (counts * np.nansum(expected**2, axis=0))
    u = np.log(np.minimum(counts, JUDGED_SAMPLES))
    mean = -1.2725 + 1.0521 * (np.log(u) - u)
    sd = 1.0308 - 0.26758 * (np.log(u) + 2 / u)
    return np.maximum((np.log(np.maximum(1 - fit, 1e-12)) - mean) / sd, -3)
