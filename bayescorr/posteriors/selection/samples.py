"""The distribution of whole samples under each draw of a matrix."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
import xarray as xr

from bayescorr.data.levels import LevelTable
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.distributions.matrices import correlation
from bayescorr.messages import require_memory
from bayescorr.posteriors.selection.kernels.roots import missing_cell_terms
from bayescorr.posteriors.selection.matrices import PrecisionDraws
from bayescorr.rows.model import RowModel

# Beyond this many operations, the pointwise log likelihood would cost more than the fit.
MAX_LOG_LIKELIHOOD_WORK = 2e9


def regressions(draws: xr.Dataset, table: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each draw, the coefficients and the columns' sds: 0 and 1 where the model has none."""
    p, count = len(table.variables), draws.sizes["chain"] * draws.sizes["draw"]
    if "mu" not in draws:
        return repeat((np.zeros((len(table.terms), p)), np.ones(p)), count)
    mu, sigma = draws["mu"].values.reshape(count, -1, p), draws["sigma"].values.reshape(count, p)
    return zip(mu, sigma, strict=True)


def log_likelihood(draws: xr.Dataset, table: Table, matrices: PrecisionDraws) -> xr.Dataset | None:
    """The log density of each sample's observed cells for each draw, if it is to be had."""
    gaps, p = np.isnan(table.values).sum(axis=1), len(table.variables)
    work = table.values.size + ((gaps**3 + gaps * p).sum() + gaps.any() * p**3 / 10) / 20
    if (
        table.marginals != "normal"
        or isinstance(table, SummaryTable | LevelTable)
        or work * len(matrices) > MAX_LOG_LIKELIHOOD_WORK
    ):
        return None
    found = np.empty((len(matrices), len(table.samples)))
    columns, complete = np.ascontiguousarray(table.values.T), table.complete
    for draw, (coefficients, sd) in enumerate(regressions(draws, table)):
        mean = (coefficients.T @ table.design.T).T
        found[draw] = matrices.log_densities(draw, columns, mean.T, sd)
        if not complete:
            found[draw] += missing_cell_terms(matrices.dense(draw), (table.values - mean) / sd)
    coords = {dim: draws[dim] for dim in ("chain", "draw")}
    values = (("chain", "draw", "observation"), found.reshape(*matrices.shape, -1))
    return xr.Dataset({"x": values}, coords | {"observation": table.coords["observation"]})


def replicated_tables(
    fit: xr.DataTree, rows: RowModel, matrices: PrecisionDraws, rng: np.random.Generator
) -> tuple[xr.DataArray, np.ndarray]:
    """The table, and a replicate of it from each draw."""
    table = rows.replicated_table()
    what = f"{len(matrices)} replicated tables"
    require_memory(16 * len(matrices) * table.values.size, what, "Ask for fewer draws.")
    replicates = [
        rows.simulate(correlation(matrices.dense(draw)), rng, *regression)
        for draw, regression in enumerate(regressions(fit["posterior"].to_dataset(), table))
    ]
    coords = {dim: table.coords[dim] for dim in ("observation", "feature")}
    return xr.DataArray(table.values, coords, name="x"), np.array(replicates)
