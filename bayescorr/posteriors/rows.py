"""The distribution of whole samples under each draw of a model with normal margins."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import sparse

from bayescorr.data.table import Table
from bayescorr.posteriors.factors import FactorDraws


def means_and_sds(draws: xr.Dataset, table: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each draw, the rows' means and the columns' sds: 0 and 1 where the model has none."""
    p, count = len(table.variables), draws.sizes["chain"] * draws.sizes["draw"]
    if "mu" not in draws:
        return ((np.zeros(p), np.ones(p)) for _ in range(count))
    mu, sigma = draws["mu"].values.reshape(count, -1, p), draws["sigma"].values.reshape(count, p)
    return ((table.design @ slopes, sd) for slopes, sd in zip(mu, sigma, strict=True))


def log_likelihood(fit: xr.DataTree, table: Table) -> xr.Dataset:
    """The log density of each sample's observed cells, for each draw."""
    factors = FactorDraws(fit["factor"].to_dataset(), len(table.variables))
    missing = np.isnan(table.values)
    gaps = _gaps_by_count(missing)
    found = np.empty((len(factors), len(table.samples)))
    for out, factor, (mean, sd) in zip(
        found, factors, means_and_sds(fit["posterior"].to_dataset(), table), strict=True
    ):
        standard = (table.values - mean) / sd
        standard[missing] = 0
        noise = standard @ factor
        out[:] = np.log(factor.diagonal()).sum() - 0.5 * np.einsum("sj,sj->s", noise, noise)
        out -= ~missing @ np.log(sd * np.sqrt(2 * np.pi))
        if gaps:
            _integrate_missing(factor, noise, gaps, out)
    values = found.reshape(*factors.shape, -1)
    coords = {dim: fit["posterior"][dim] for dim in ("chain", "draw")} | {
        "row": table.coords["row"]
    }
    return xr.Dataset({"x": (("chain", "draw", "row"), values)}, coords)


def _gaps_by_count(missing: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each number of missing cells, the rows that have it and the cells' columns."""
    counts = missing.sum(axis=1)
    groups = [np.flatnonzero(counts == count) for count in np.unique(counts[counts > 0])]
    return [(rows, np.nonzero(missing[rows])[1].reshape(len(rows), -1)) for rows in groups]


def _integrate_missing(
    factor: sparse.coo_array,
    noise: np.ndarray,
    gaps: list[tuple[np.ndarray, np.ndarray]],
    out: np.ndarray,
) -> None:
    precision, pull = (factor @ factor.T).toarray(), noise @ factor.T
    for rows, columns in gaps:
        blocks = precision[columns[:, :, None], columns[:, None, :]]
        slope = pull[rows[:, None], columns]
        solved = np.linalg.solve(blocks, slope[..., None])[..., 0]
        out[rows] += 0.5 * ((slope * solved).sum(axis=1) - np.linalg.slogdet(blocks)[1])
