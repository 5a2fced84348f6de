"""Signs that a table comes from sequencing, whose depth would come out as a network."""

import numpy as np
import pandas as pd
from scipy import stats

from bayescorr.data.counts import abundances
from bayescorr.data.counts.depth import FEWEST_VARIABLES
from bayescorr.data.covariates import standardized

PROBED_ROWS, PROBED_COLUMNS = 1000, 300
LEVEL = 1e-3
HARMFUL_CORRELATION = 0.03
# From this many variables on, whole numbers that vary as counts do are rarely anything else.
WIDE = 50
PLENTY = 100  # A few columns that are all this large, and of one size, are times or amounts.
SHORT_SCALE = 5  # Whole numbers up to this are ratings.
# Lengths and weights vary by less than this on the log scale. Counts at unequal depths vary more.
LEAST_VARIATION = 0.15
NORMALISE = "Normalise them with bayescorr.normalize_counts(data), or --counts on the command line."
SINGLE_CELLS = 'For single cells, give the raw counts to fit_hierarchy(..., marginals="counts").'
OVERRIDE = 'If they are not such data, set marginals to "copula" or "normal".'


def required_marginals(values: np.ndarray, design: np.ndarray, names: pd.Index) -> str | None:
    """Stop a table whose depth or fixed total would invent edges, or name the margins it needs.

    Parameters
    ----------
    values : ndarray
        Samples in rows and variables in columns, with NaN for a missing cell.
    design : ndarray
        The covariates, with the intercept first. Depth that they explain does no harm.
    names : Index
        Those of the variables.

    Returns
    -------
    str or None
        ``"normal"`` for Pearson residuals, whose ranks follow the depth although their values do
        not, and None if the choice is free.
    """
    rows = np.linspace(0, len(values) - 1, min(len(values), PROBED_ROWS)).astype(int)
    values, design = values[rows], design[rows]
    if np.isnan(values).all():
        return None
    _refuse_composition(values)
    if values.shape[1] < FEWEST_VARIABLES:
        return None
    logged = abundances.as_logged_counts(values)
    if logged is not None:
        _refuse_counts(np.where(np.isnan(values), np.nan, logged), design, "logs of")
        return None
    refuse_several_libraries(values, design, names)
    _refuse_counts(values, design, "raw")
    _refuse_scaled_counts(values, design)
    _refuse_intensities(values, design)
    return _marginals_of_residuals(values, design)


def _refuse_composition(values: np.ndarray) -> None:
    if abundances.as_composition(values) is None:
        return
    remedy = NORMALISE
    if values.shape[1] < FEWEST_VARIABLES:
        remedy = "So few parts cannot be normalised: fit the logs of their ratios to one of them."
    raise ValueError(
        "Every sample has the same total, as proportions, per cents, TPM and rarefied counts do, "
        "or these are the logs of such values. When one part rises the others must fall, which "
        f"would come out as a network. {remedy} {OVERRIDE}"
    )


def _refuse_counts(counts: np.ndarray, design: np.ndarray, kind: str) -> None:
    if _are_counts_with_depth(counts, design):
        raise ValueError(
            f"These look like {kind} counts that rise and fall together by sample, and the numbers "
            "cannot say why. If they are reaction times, spending, symptoms or the like, that "
            'common factor is real: pass marginals="copula" (--marginals copula). If they are '
            "sequencing counts, it is their depth, which would come out as a network. "
            f"{NORMALISE} {SINGLE_CELLS}"
        )


def refuse_several_libraries(values: np.ndarray, design: np.ndarray, names: pd.Index) -> None:
    """Stop counts whose first and last columns each have a depth, but not the same one."""
    n, p = values.shape
    if p < 2 * FEWEST_VARIABLES or np.nanmin(values) < 0 or not _whole(values[values > 0], 0.95):
        return
    scores = np.nan_to_num(standardized(np.log1p(values), design))
    left = np.cumsum(scores, axis=1)[:, FEWEST_VARIABLES - 1 : p - FEWEST_VARIABLES]
    right, k = scores.sum(axis=1, keepdims=True) - left, FEWEST_VARIABLES + np.arange(left.shape[1])
    sizes = (left**2).sum(axis=0), (right**2).sum(axis=0)
    agreement = (left * right).sum(axis=0) / np.sqrt(sizes[0] * sizes[1] + 1e-12)
    # What the two sums would share with one depth, given each side's own noise (Cronbach's alpha).
    alphas = [
        np.maximum(1 - n * m / (x + 1e-12), 0) for x, m in zip(sizes, (k, p - k), strict=True)
    ]
    shortfall = np.sqrt(alphas[0] * alphas[1]) - agreement
    parts = np.split(np.arange(p), [k[shortfall.argmax()]])
    if shortfall.max() > 0.3 + 1 / np.sqrt(n) and all(
        _are_counts_with_depth(values[:, x], design) for x in parts
    ):
        a, b = (f"data.loc[:, {names[x[0]]!r}:{names[x[-1]]!r}]" for x in parts)
        raise ValueError(
            "These look like the counts of two libraries, such as bacteria and fungi, each with "
            f"a depth of its own. Normalise them apart, with bayescorr.normalize_counts([{a}, "
            f"{b}]), or --counts --libraries {names[parts[1][0]]}. If they are one library, use "
            f"normalize_counts([data]). {OVERRIDE}"
        )


def _refuse_intensities(values: np.ndarray, design: np.ndarray) -> None:
    """Stop many positive columns of very unequal sizes that follow each sample's loading."""
    if values.shape[1] < WIDE or np.nanmin(values) < 0:
        return
    values = values[:, (values > 0).mean(axis=0) > 0.5]
    if values.shape[1] < FEWEST_VARIABLES:
        return
    logs = np.log(np.where(values > 0, values, np.nan))[:, :: 1 + values.shape[1] // PROBED_COLUMNS]
    low, middle, high = np.exp(np.quantile(np.nanmean(logs, axis=0), [0.1, 0.5, 0.9]))
    varied = np.median(np.nanstd(logs, axis=0)) > LEAST_VARIATION
    if varied and middle > PLENTY and high > 5 * low and _share_a_factor(logs, design):
        raise ValueError(
            "These look like raw intensities, which follow how much of each sample was loaded. "
            "That would come out as a network. Take logs and remove it with "
            f"bayescorr.normalize_intensities(data), or --intensities. {OVERRIDE}"
        )


def _refuse_scaled_counts(values: np.ndarray, design: np.ndarray) -> None:
    scaled = abundances.as_scaled_counts(values)
    if scaled is None:
        return
    counts, units = scaled
    seen = (counts > 0).any(axis=1)
    both = np.column_stack([stats.rankdata(units), (counts == 0).mean(axis=1)])[seen]
    correlation = standardized(both, design[seen]).prod(axis=1).mean()
    if correlation * np.sqrt(seen.sum()) > stats.norm.isf(LEVEL):
        raise ValueError(
            "These look like counts divided by each sample's depth, or the logs of those. Their "
            "zeros still follow the depth, which would come out as a network. "
            f"{NORMALISE} {SINGLE_CELLS} {OVERRIDE}"
        )


def _are_counts_with_depth(values: np.ndarray, design: np.ndarray) -> bool:
    """Whether whole numbers rise and fall together by sample, and vary as counts do."""
    filled, wide = np.nan_to_num(values), values.shape[1] >= WIDE
    if filled.min() < 0 or filled.max() <= SHORT_SCALE:
        return False
    if not _whole(filled[filled > 0], 0.2 if wide else 0.95):
        return False
    means = filled.mean(axis=0)
    low, high = np.quantile(means, [0.1, 0.9])
    values = values[:, np.argsort(-means)[: min(PROBED_COLUMNS, (means > 0).sum())]]
    values = values[:, ~_on_a_common_scale(values)]
    if values.shape[1] < FEWEST_VARIABLES or not _share_a_factor(np.log1p(values), design):
        return False
    if np.median(np.nanstd(np.log(values + 0.5), axis=0)) < LEAST_VARIATION:
        return False
    values = values[np.nansum(values, axis=1) > 0]
    counts, expected, freedom = _depth_times_mean(values)
    squares = (counts - expected) ** 2 / freedom
    # Counts vary at least as Poisson variables do, whose chi-squared has this lower decile.
    poisson = stats.chi2.ppf(0.1, len(counts) - 1) / len(counts)
    if np.quantile(squares.sum(axis=0) / expected.sum(axis=0), 0.25) < 0.8 * poisson:
        return False
    unequal = high >= 3 * low
    if not unequal and not wide and low > PLENTY:
        return False
    if wide and unequal:
        return True
    # Columns of one size may well be marks, so there the evidence must be beyond chance.
    grows = _spread_grows(squares, expected, errors=1 if unequal else 4)
    return grows and (wide or _depth_is_the_main_tie(counts, expected))


def _whole(positive: np.ndarray, share: float) -> bool:
    """Whether this share is whole. The estimated counts of RSEM and salmon are so only in part.

    Intensities printed to a few digits are whole too, but only the large ones, which end in zeros.
    """
    small = positive[positive <= np.quantile(positive, 0.1)]
    whole = min(np.mean(positive % 1 == 0), np.mean(small % 1 == 0) + share / 2)
    return bool(whole >= share and np.mean(positive % 10 == 0) < 0.5)


def _on_a_common_scale(values: np.ndarray) -> np.ndarray:
    """The columns that share one maximum, as ratings and indicators do, if they are most."""
    tops = np.nanmax(values, axis=0)
    at_top = tops == np.median(tops)
    return at_top & (at_top.mean() > 0.5)


def _share_a_factor(values: np.ndarray, design: np.ndarray) -> bool:
    """Whether the mean correlation is harmful, beyond the chi-squared law of independence."""
    p, dof = values.shape[1], max(len(values) - design.shape[1], 1)
    inflation = p * np.mean(np.nan_to_num(standardized(values, design)).mean(axis=1) ** 2)
    return bool(inflation > stats.chi2.isf(LEVEL, dof) / dof + HARMFUL_CORRELATION * (p - 1))


def _depth_times_mean(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The counts, their fit by depth alone, and the share of each column's noise that it leaves.

    The weights are those of negative binomial counts, so that no large column sets the depth.
    """
    means = np.nanmean(values, axis=0)
    weights = ~np.isnan(values) / (1 / means + 0.25)
    weights /= weights.sum(axis=1, keepdims=True)
    expected = np.nansum(weights * values / means, axis=1, keepdims=True) * means + 1e-12
    freedom = np.maximum(1 - weights.mean(axis=0), 0.1)
    return np.where(np.isnan(values), expected, values), expected, freedom


def _spread_grows(squares: np.ndarray, expected: np.ndarray, errors: float) -> bool:
    """Whether the variance grows with the depth. For counts its power is 1 to 2; for marks, 0."""
    shallow, deep = np.array_split(np.argsort(expected[:, 0]), 2)
    ratios = (squares[deep].mean(axis=0) + 1e-12) / (squares[shallow].mean(axis=0) + 1e-12)
    growth = np.median(np.log(ratios))
    depths = np.log(expected[deep, 0].mean() / expected[shallow, 0].mean())
    return bool(growth > max(depths / 2, errors * np.sqrt(8 / squares.size)))


def _depth_is_the_main_tie(counts: np.ndarray, expected: np.ndarray) -> bool:
    """Whether most columns are proportional to the depth, and most pairs share little else."""
    n, p = counts.shape
    shallow, deep = np.array_split(np.argsort(expected[:, 0]), 2)
    growth = np.log((counts[deep].mean(axis=0) + 1e-9) / (counts[shallow].mean(axis=0) + 1e-9))
    if np.quantile(growth, 0.2) < np.median(growth) * (2 / 3 - 1 / np.sqrt(n)):
        return False
    logs = np.log1p(counts) - np.log1p(expected)
    rest = standardized(logs, np.column_stack([np.ones(n), np.log(expected[:, 0])]))
    correlations = (rest.T @ rest / n)[np.triu_indices(p, 1)]
    # The median absolute correlation of independent columns is about 0.7 / sqrt(n).
    return bool(np.median(np.abs(correlations - np.median(correlations))) < 0.1 + 1 / np.sqrt(n))


def _marginals_of_residuals(values: np.ndarray, design: np.ndarray) -> str | None:
    """Recognise transformed counts by their zeros, which fall in one order in every column."""
    values = values[:, ~np.isnan(values).any(axis=0)]
    sparsest = values[:, np.argsort(-(values < values.mean(axis=0)).mean(axis=0))[:100]]
    in_order = [_zeros_in_order(sparsest[:, k : k + 2]) for k in range(0, len(sparsest.T) - 1, 2)]
    if sum(in_order) < max(len(in_order) / 2, 2):
        return None
    zero_level = np.median(stats.rankdata(sparsest, axis=0), axis=1, keepdims=True)
    values = values[:, :: 1 + values.shape[1] // PROBED_COLUMNS]
    with_depth = (standardized(values, design) * standardized(zero_level, design)).mean(axis=0)
    # The depth adds the product of two such correlations to a pair's. Chance adds 1 / n.
    if np.mean(with_depth**2) < HARMFUL_CORRELATION + 2 / len(values):
        return "normal"
    raise ValueError(
        "These look like transformed counts whose zeros follow each sample's depth, as centred "
        "log-ratios of sparse counts do, which would come out as a network. Go back to the "
        f"counts. {NORMALISE} {SINGLE_CELLS} {OVERRIDE}"
    )


def _zeros_in_order(pair: np.ndarray) -> bool:
    """Whether two columns' low values are in exactly one order, although the columns differ.

    Eight rising steps have the chance 1 / 9! in independent columns.
    """
    pair = pair[np.argsort(pair[:, 0])]
    low = (pair < np.minimum(np.median(pair, axis=0), pair.mean(axis=0))).all(axis=1)
    steps = np.diff(pair[low], axis=0)
    steps = steps[(steps != 0).all(axis=1), 1]
    if len(steps) < 8 or (steps < 0).any():
        return False
    # Two series that only grow are in one order too, but throughout.
    return bool((np.diff(pair[:, 1]) < 0).any() and np.corrcoef(pair.T)[0, 1] < 0.9)
