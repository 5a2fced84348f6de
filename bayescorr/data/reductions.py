"""Repeated measures and time series, reduced to rows that both models can take as independent."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, stats

from bayescorr.data.covariates import independent_columns, residuals, standardized
from bayescorr.data.margins import choose_marginals, departure_from_normal
from bayescorr.data.samples import Samples
from bayescorr.data.table import MIN_SAMPLES, Table

MAX_LAGS = 8
# The number of lags is chosen on this many columns.
PROBED_COLUMNS = 200
CROSS_LAG_LEVEL = 0.01


def independent_rows(table: Table, samples: Samples, level: str, marginals: str) -> Table:
    """The groups' means, the contrasts within groups, or the innovations of series.

    Each is linear, and so needs a scale. With ``marginals="auto"`` that is the values or their
    normal scores, whichever leaves the more normal rows.
    """
    times = np.arange(len(table.samples)) if samples.times is None else samples.times
    order = np.lexsort((times, samples.groups))
    table, groups = table.rows(order), samples.groups[order]
    reduce: Callable[[Table, np.ndarray], Table] = _means if level == "between" else _contrasts
    reduce = reduce if samples.times is None else _innovations
    scales = [] if marginals == "copula" else [table.values]
    scales += [table.normal_values()] if table.marginals == "copula" else []
    options = [_fittable(reduce(replace(table, values=values), groups)) for values in scales]
    best = min(options, key=lambda x: departure_from_normal(x.values, x.design).sum())
    if marginals == "auto":
        return replace(best, marginals=choose_marginals(best.values, best.design))
    return best


def _fittable(table: Table) -> Table:
    """Without the covariates that the reduction has removed."""
    kept = independent_columns(table.design)
    if len(table.samples) - kept.sum() < MIN_SAMPLES - 1:
        raise ValueError(
            f"The design leaves {len(table.samples)} {table.rows_are}, and the covariates take "
            f"{max(kept.sum() - 1, 0)} of those. At least {MIN_SAMPLES} must remain."
        )
    return replace(table, design=table.design[:, kept], terms=table.terms[kept])


def _means(table: Table, groups: np.ndarray) -> Table:
    """A mean of k samples has the variance b + w / k. All are scaled to the average variance."""
    member = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    counts, design = member @ ~np.isnan(table.values), member @ table.design
    counts[counts == 0] = np.nan
    means, design = member @ np.nan_to_num(table.values) / counts, design / design[:, :1]
    within = np.nansum((table.values - means[groups]) ** 2, axis=0)
    noise = within / np.maximum(np.nansum(counts - 1, axis=0), 1) / counts
    rest, present = residuals(means, design), np.maximum((counts > 0).sum(axis=0), 1)
    typical = np.nansum(noise, axis=0) / present
    between = np.maximum(np.nansum(rest**2, axis=0) / present - typical, 1e-300)
    means += rest * (np.sqrt((between + typical) / (between + noise)) - 1)
    labels = table.samples[_places(groups) == 0]
    return replace(table, values=means, samples=labels, design=design, rows_are="group means")


def _contrasts(table: Table, groups: np.ndarray) -> Table:
    """Helmert's contrasts, which are independent and free of the groups' means."""
    design = _helmert(table.design, groups)
    design[:, 0] = 1
    return replace(
        table,
        values=_helmert(table.values, groups),
        samples=table.samples[_places(groups) > 0],
        design=design,
        rows_are="contrasts within groups",
    )


def _helmert(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value less the mean of the k before it in its group, times sqrt(k / (k + 1))."""
    first = np.arange(len(groups)) - _places(groups)

    def before(terms: np.ndarray) -> np.ndarray:
        sums = np.cumsum(terms, axis=0) - terms
        return sums - sums[first]

    values = values - pd.DataFrame(values).groupby(groups).transform("first").to_numpy()
    k = before(1.0 * ~np.isnan(values))
    k[k == 0] = np.nan
    contrasts = (values - before(np.nan_to_num(values)) / k) * np.sqrt(k / (k + 1))
    return contrasts[_places(groups) > 0]


def _places(groups: np.ndarray) -> np.ndarray:
    """Each row's position in its group. The groups are sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _innovations(table: Table, groups: np.ndarray) -> Table:
    """What each variable's own past does not predict, beside a trend and each group's level.

    Akaike's criterion chooses one number of lags for all variables. If the other variables' last
    values predict too, they become covariates, which makes the model a vector autoregression.
    """
    place = _places(groups)
    trend = np.column_stack([table.design, place / max(place.max(), 1)])
    table = replace(table, design=trend, terms=table.terms.append(pd.Index(["time"])))
    _fittable(_contrasts(table.rows(place > 0), groups[place > 0]))
    table = replace(table, values=residuals(table.values, trend))
    most = int(np.clip(np.median(np.bincount(groups)) // 5, 1, MAX_LAGS))
    probed = table.values[:, :: max(len(table.variables) // PROBED_COLUMNS, 1)]

    def criterion(lags: int) -> float:
        rest = _unpredicted(probed, groups, lags, most)[0]
        return len(rest) * np.log(np.nansum(rest**2, axis=0) + 1e-300).mean() + 2 * lags

    lags = min(range(1, most + 1), key=criterion)
    values, last = _unpredicted(table.values, groups, lags, lags)
    table = _contrasts(table.rows(place >= lags), groups[place >= lags])
    table = replace(table, values=values, rows_are=f"innovations (given {lags} lag(s))")
    last = np.nan_to_num(standardized(last, table.design[:, :1]))
    if not _predicts(last, np.nan_to_num(standardized(values, table.design[:, :1]))):
        return table
    terms = table.terms.append("previous " + table.variables)
    return replace(table, design=np.column_stack([table.design, last]), terms=terms)


def _unpredicted(
    values: np.ndarray, groups: np.ndarray, lags: int, start: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's residuals on its own lags from this place in each group, and its first lag."""
    rows = np.flatnonzero(_places(groups) >= start)
    series = np.array([values[rows - lag] for lag in range(lags + 1)])
    series[:, np.isnan(series).any(axis=0)] = np.nan
    series = np.array([_helmert(x, groups[rows]) for x in series])
    filled = np.nan_to_num(series).T  # column x row x lag
    slopes = np.linalg.pinv(filled[..., 1:]) @ filled[..., :1]
    return series[0] - (filled[..., 1:] @ slopes)[..., 0].T, series[1]


def _predicts(last: np.ndarray, values: np.ndarray) -> bool:
    """Bartlett's test of the canonical correlations, where there are rows enough for it."""
    n, p = values.shape
    if n < 3 * p + 10:
        return False
    canonical = np.linalg.svd(np.linalg.qr(last)[0].T @ np.linalg.qr(values)[0], compute_uv=False)
    statistic = -(n - p - 1.5) * np.log1p(-np.minimum(canonical**2, 1 - 1e-12)).sum()
    return bool(stats.chi2.sf(statistic, p * (p - 1)) < CROSS_LAG_LEVEL)
