"""What the ranks of a table can and cannot show."""

from typing import Any

import numpy as np
from scipy import special

from bayescorr.data.covariates import standardized
from bayescorr.data.kernels.probit import error_moments
from bayescorr.data.margins import RankRegression, normal_scores, tie_groups, tied_columns
from bayescorr.pairwise.kernels.latent_pairs import SERIES, VARIANCE, WEIGHT, Ties, latent_pairs

# The more strata there are, the fewer Hermite terms and quantiles describe a column in each.
TERMS_IN_ALL, FEWEST_TERMS, MOST_TERMS = 2048, 16, 64
QUANTILES_IN_ALL, FEWEST_QUANTILES = 4096, 32
PRIOR_ODDS = 2000.0  # a cautious figure for those against a correlation near -1 or 1


def rank_residuals(
    values: np.ndarray, design: np.ndarray, is_cause: np.ndarray
) -> tuple[np.ndarray, Ties]:
    """Each cell's expected latent error, and what ties do to the correlations of those.

    Ties that hide under 1% of a column's variance are taken to do nothing, as are those of causes.
    """
    counts, errors = (~np.isnan(values)).sum(axis=0), normal_scores(values)
    tied = tied_columns(values) & ~is_cause
    # Without covariates the errors are the normal scores, and only the tied columns need cuts.
    fitted = tied | (design.shape[1] > 1)
    fit = RankRegression.of(values[:, fitted], design)
    if design.shape[1] > 1:
        errors = fit.errors
    errors[:, is_cause] = standardized(values[:, is_cause], design)

    _, groups = tie_groups(values)
    sizes = np.bincount(groups.ravel())
    log_orders = special.gammaln(counts + 1) - (special.gammaln(sizes + 1) / sizes)[groups].sum(0)
    log_orders[tied] *= fit.unexplained[tied[fitted]]
    ceiling = special.ndtri_exp(-log_orders - np.log(2)) ** 2

    profiles = _profiles(values[:, fitted], design, fit, np.flatnonzero(tied[fitted]))
    profile, series = np.cumsum(tied) * tied, np.linalg.norm(profiles[:, SERIES:], axis=2)
    series[0, 0] = 1
    # To its prior odds against a strong pair the parent may add those of all the other pairs to
    # one. A Bayes factor of the square of the odds turns them round.
    decisive = 4 * np.log(PRIOR_ODDS + len(tied) ** 2)
    return errors, Ties(series.astype(float)[profile], ceiling, profile, profiles, decisive)


def subset_of(ties: Ties, chosen: np.ndarray) -> Ties:
    """The description of some of the columns."""
    return ties._replace(
        series=ties.series[chosen], ceiling=ties.ceiling[chosen], profile=ties.profile[chosen]
    )


def latent(
    ties: Ties, r: np.ndarray, dof: Any, rows: Any, others: Any, fixed_dof: bool
) -> tuple[np.ndarray, Any]:
    """The r and dof of the latent pairs; ``rows`` and ``others`` index them as they do ``r``."""
    source, target = (np.arange(len(ties.profile))[ends] for ends in (rows, others))
    if np.ndim(dof) == 0 and not (ties.profile[source].any() or ties.profile[target].any()):
        limit = np.sqrt(-np.expm1(-ties.ceiling.max() / (dof + 0.5)))
        return np.clip(r, -limit, limit, out=r), dof
    flat = [np.broadcast_to(x, r.shape).flatten() for x in (source, target, r, dof)]
    latent_pairs(ties, flat[0], flat[1], flat[2], flat[3], fixed_dof)
    return flat[2].reshape(r.shape), flat[3].reshape(r.shape)


def _profiles(
    values: np.ndarray, design: np.ndarray, fit: RankRegression, tied: np.ndarray
) -> np.ndarray:
    """The ``profiles`` of :class:`Ties`: that of any untied column, then one for each tied one."""
    covariates = design if design.shape[1] > 1 else np.ones((len(design), 1))
    _, first, stratum = np.unique(covariates, axis=0, return_index=True, return_inverse=True)
    terms = int(np.clip(TERMS_IN_ALL // len(first), FEWEST_TERMS, MOST_TERMS))
    quantiles = max(QUANTILES_IN_ALL // len(first), FEWEST_QUANTILES)
    profiles = np.zeros((1 + len(tied), SERIES + terms, len(first)), np.float32)
    profiles[0, [WEIGHT, VARIANCE, SERIES]] = np.sqrt(np.bincount(stratum) / len(stratum))
    for profile, j in zip(profiles[1:], tied, strict=True):
        seen = ~np.isnan(values[:, j])
        weights = np.bincount(stratum, seen) / seen.sum()
        cuts = fit.cuts[j][_cuts_around_quantiles(values[seen, j], quantiles)]
        moments = error_moments(fit.means[first, j], cuts, terms)
        third, series, sd = moments[0], moments[1:], np.sqrt(weights @ moments[1])
        rows = [np.ones(len(first)), series[0] / sd**2, third / sd**3, series / sd]
        profile[:] = np.vstack(rows) * np.sqrt(weights)
    # Far tails would otherwise give subnormal products, which are a hundred times slower.
    profiles[np.abs(profiles) < 1e-15] = 0
    return profiles


def _cuts_around_quantiles(column: np.ndarray, quantiles: int) -> np.ndarray:
    """The cuts on both sides of the levels at evenly spaced ranks. They keep every large tie."""
    stops = np.cumsum(np.unique(column, return_counts=True)[1])
    levels = np.searchsorted(stops, np.linspace(1, len(column), quantiles))
    return np.union1d(levels, levels + 1)
