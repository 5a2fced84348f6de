"""Counts and shares of a total, recognised after logs, scaling and rounding."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, stats

BASES = (2.0, np.e, 10.0)
LARGEST_TOTAL = 1e12
PROBED_CELLS, FEWEST_PROBED_ROWS = 200_000, 16
# The chance that independent columns pass for a composition, on any one scale.
LEVEL = 1e-4
# The variance of a composition's row sums, as a share of what independent columns would give,
# which leaves room for rounding and for a few lost parts. Narrow tables get less room, since one
# strong negative correlation goes far there.
SLACK, NARROW_SLACK, NARROW = 0.05, 0.01, 10
# A row's smallest count is sought up to this, among cells at most so many times its size.
SMALLEST_COUNT, MULTIPLES = 6, 12


def probed_rows(values: np.ndarray, cells: int = PROBED_CELLS) -> np.ndarray:
    """Evenly spaced rows that hold about this many cells."""
    n, p = values.shape
    return np.linspace(0, n - 1, min(n, max(cells // p, FEWEST_PROBED_ROWS))).astype(int)


def as_composition(values: np.ndarray) -> np.ndarray | None:
    """The parts, with any log undone, if every row has the same total. Gaps are taken as zeros."""
    probe = values[probed_rows(values)]
    n, p = probe.shape
    if p < 3 or n < 3 or _same_distribution(probe):
        return None
    spreads = {base: _spread_of_sums(_powers(probe, base)) for base in (None, *BASES)}
    if min(spreads.values()) > 1e-4 and n >= 10:
        other = _closing_base(probe)
        spread = _spread_of_sums(_powers(probe, other))
        if spread < 1e-4:
            spreads[other] = spread
    top = np.nanmax(probe, initial=0)
    possible = [x for x in spreads if x is None or top * np.log(x) < np.log(LARGEST_TOTAL)]
    base = min(possible, key=spreads.__getitem__)
    by_chance = stats.chi2.ppf(LEVEL, n - 1) / (n - 1)
    if spreads[base] > min(by_chance, SLACK if p >= NARROW else NARROW_SLACK):
        return None
    parts = _powers(values, base)
    sums = parts.sum(axis=1)
    if parts.min() < 0 or sums.std() > SLACK * sums.mean():
        return None
    if p >= 100 and parts.max() < 3 * parts.mean():
        return None  # Many even parts hardly constrain each other. Centred arrays look like this.
    return parts if base is None else np.maximum(parts - _pseudocount(parts), 0)


def as_logged_counts(values: np.ndarray) -> np.ndarray | None:
    """The counts, if the values are logs of whole numbers and a pseudocount."""
    levels = np.unique(values[probed_rows(values)])
    levels = levels[~np.isnan(levels)]
    if (levels % 1 == 0).all() or levels[-1] <= 0:
        return None
    error = _rounding_error(levels)
    levels = levels[:200]
    # In an unusual base, the least positive value is likely to be the log of two.
    unusual = 2 ** (1 / np.maximum(levels[levels > 0][:1], 0.05))
    for base in (*BASES, *unusual):
        powers = _powers(levels, base)
        room = 1.01 * error * np.log(base) * (powers + powers[0])
        sharp = room < 0.2
        for pseudocount in (1, 0.5, powers[0]):
            counts = (powers - pseudocount)[sharp]
            whole = (np.abs(counts - counts.round()) <= room[sharp]).all()
            # Each further whole number is hit by chance with a probability of twice its room.
            _, first = np.unique(counts.round(), return_index=True)
            first = first[levels[sharp][first] % 1 != 0][1:]
            if whole and len(first) >= 2 and np.prod(2 * room[sharp][first]) < LEVEL**2:
                return np.maximum(np.round(_powers(values, base) - pseudocount), 0)
    return None


def as_scaled_counts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The counts and each row's value of one count, if rows are counts over their own depths.

    Counts per 10,000 and their logs are like this, whichever genes are kept. The zeros show the
    pseudocount, so a table without zeros is not recognised.
    """
    floor = np.nanmin(values)
    probe = values[probed_rows(values)]
    if np.mean(probe == floor) < 0.02 or (probe == floor).any(axis=0).mean() < 0.25:
        return None
    # Indicators and ratings have whole multiples too, but of a round unit that rows share.
    least = np.where(probe > floor, probe, np.nanmax(probe)).min(axis=1)
    least, first = np.unique(least, return_index=True)
    probe = probe[first[np.abs(2 * least - np.round(2 * least)) > 1e-9]]
    if len(probe) < 4:
        return None
    for base, amounts in _above_floor(probe, floor):
        ratios = amounts / _least_positive(amounts)
        # Equal cells are whole multiples on any scale, and so are no evidence.
        telling = np.unique((ratios + 1j * np.arange(len(ratios))[:, None])[_small(ratios)]).real
        hits = int(_nearly_whole(telling).sum())
        if hits > len(telling) / 2 and stats.binom.sf(hits - 1, len(telling), 0.1) < LEVEL**2:
            amounts = np.maximum(_powers(values, base) - _powers(floor, base), 0)
            units = _units(amounts)
            return np.round(amounts / units), units[:, 0]
    return None


def as_counts(values: np.ndarray) -> np.ndarray:
    """The counts behind a table of any of these kinds, or the nearest thing to them."""
    logged = as_logged_counts(values)
    if logged is not None:
        return logged
    scaled = as_scaled_counts(values)
    if scaled is not None:
        return scaled[0]
    parts = as_composition(values)
    amounts = values if parts is None else parts
    positive = amounts[amounts > 0]
    if not (amounts >= 0).all() or not len(positive):
        return amounts
    # The estimated counts of RSEM, salmon and kallisto need not be whole, but they are not tiny.
    if np.mean(positive % 1 == 0) > 0.2 or (parts is None and np.median(positive) >= 10):
        return amounts
    return _in_detection_limits(amounts)


def _in_detection_limits(amounts: np.ndarray) -> np.ndarray:
    """Amounts as multiples of the least that could have been seen, which acts as one count."""
    zeros = amounts == 0
    if not zeros.any():
        return 1000 * amounts / amounts.min()  # so large that no pseudocount or filter matters
    least = _least_positive(amounts)
    amounts = amounts / (least if zeros.mean() > 0.2 else least.min())
    return amounts / np.where(zeros.any(axis=0), _least_positive(amounts.T).T, 1)


def _powers(values: np.ndarray, base: float | None) -> np.ndarray:
    """The values with a log to this base undone, or as they are for None. Gaps become zeros."""
    if base is not None:
        values = np.exp(np.clip(values * np.log(base), -100, 100))
    return np.where(np.isnan(values), 0, values)


def _spread_of_sums(parts: np.ndarray) -> float:
    """The variance of the row sums over the sum of the columns' variances."""
    parts = parts / max(np.abs(parts).max(), 1e-300)
    independent = parts.var(axis=0).sum()
    return float(parts.sum(axis=1).var() / independent) if independent > 1e-20 else np.inf


def _closing_base(values: np.ndarray) -> float:
    """The base from 1.2 to 1,000 whose powers have the most nearly equal row sums."""
    rows = values[probed_rows(values, 0)]
    best = optimize.minimize_scalar(
        lambda x: min(_spread_of_sums(_powers(rows, np.exp(x))), 1e6),
        bounds=np.log([1.2, 1000]),
        options={"maxiter": 20},
    )
    return float(np.exp(best.x))


def _same_distribution(values: np.ndarray) -> bool:
    """Whether all rows hold the same values, as ranks and quantile-normalised arrays do."""
    values = np.nan_to_num(values)
    values = values / max(np.abs(values).max(), 1e-300)
    alike = np.sort(values, axis=1).var(axis=0).sum() <= 0.01 * values.var(axis=0).sum()
    return bool(alike and _spread_of_sums((values - values.mean()) ** 2) < SLACK)


def _pseudocount(parts: np.ndarray) -> float:
    """What zeros have become, or else what lifts the total above a power of ten."""
    least, total = parts.min(), np.median(parts.sum(axis=1))
    if (parts == least).sum() > 1:
        return float(least)
    excess = (total - 10 ** np.floor(np.log10(1.001 * total))) / parts.shape[1]
    return float(excess) if 0 < excess <= least else 0.0


def _rounding_error(levels: np.ndarray) -> float:
    """Half a unit in the last decimal place, and at least the error of single precision."""
    some = levels[:: 1 + len(levels) // 1000]
    for decimals in range(1, 6):
        if np.abs(some - some.round(decimals)).max() < 1e-6:
            return 0.5 * 10.0**-decimals + 1e-6
    return 6e-6


def _above_floor(values: np.ndarray, floor: float) -> Iterator[tuple[float | None, np.ndarray]]:
    for base in (*BASES, None) if floor == 0 else BASES:
        yield base, np.maximum(_powers(values, base) - _powers(np.array(floor), base), 0)


def _least_positive(amounts: np.ndarray) -> np.ndarray:
    """Each row's least positive value as a column, with the largest of all for an empty row."""
    return amounts.min(axis=1, where=amounts > 0, initial=amounts.max() or 1, keepdims=True)


def _small(ratios: np.ndarray) -> np.ndarray:
    return (ratios > 1.1) & (ratios < MULTIPLES)


def _nearly_whole(ratios: np.ndarray) -> np.ndarray:
    return np.abs(ratios - ratios.round()) < 0.05


def _units(amounts: np.ndarray) -> np.ndarray:
    """For each row, the largest number of which its small values are whole multiples."""
    least = _least_positive(amounts)
    ratios = amounts / least
    rows, columns = np.nonzero(_small(ratios))
    misses = [
        np.bincount(rows, ~_nearly_whole(count * ratios[rows, columns]), len(amounts))
        for count in range(1, SMALLEST_COUNT + 1)
    ]
    return least / (1 + np.argmin(misses, axis=0))[:, None]
