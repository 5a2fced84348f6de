"""The distribution of whole samples under each draw of a matrix."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from bayescorr.data.covariates import coefficients, standardized
from bayescorr.data.levels import LevelTable
from bayescorr.data.quantiles import given_causes
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.distributions.matrices import correlation
from bayescorr.messages import require_memory
from bayescorr.pairwise.scores import Scores
from bayescorr.posteriors.selection.kernels.roots import missing_cell_terms
from bayescorr.posteriors.selection.matrices import PrecisionDraws

# Beyond this many operations, the pointwise log likelihood would cost more than the fit.
MAX_LOG_LIKELIHOOD_WORK = 2e9


def means_and_sds(draws: xr.Dataset, table: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each draw, the rows' means and the columns' sds: 0 and 1 where the model has none."""
    p, count = len(table.variables), draws.sizes["chain"] * draws.sizes["draw"]
    if "mu" not in draws:
        return ((np.zeros(table.values.shape, order="F"), np.ones(p)) for _ in range(count))
    mu, sigma = draws["mu"].values.reshape(count, -1, p), draws["sigma"].values.reshape(count, p)
    return (((slopes.T @ table.design.T).T, sd) for slopes, sd in zip(mu, sigma, strict=True))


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
    for draw, (mean, sd) in enumerate(means_and_sds(draws, table)):
        found[draw] = matrices.log_densities(draw, columns, mean.T, sd)
        if not complete:
            found[draw] += missing_cell_terms(matrices.dense(draw), (table.values - mean) / sd)
    coords = {dim: draws[dim] for dim in ("chain", "draw")}
    values = (("chain", "draw", "observation"), found.reshape(*matrices.shape, -1))
    return xr.Dataset({"x": values}, coords | {"observation": table.coords["observation"]})


def replicated_tables(
    fit: xr.DataTree, table: Table, matrices: PrecisionDraws, rng: np.random.Generator
) -> tuple[xr.DataArray, np.ndarray]:
    """The table, and a replicate of it from each draw."""
    table.require_samples("A replicated table")
    what = f"{len(matrices)} replicated tables"
    require_memory(16 * len(matrices) * table.values.size, what, "Ask for fewer draws.")
    tables = [
        mean + sd * np.linalg.solve(matrices.root(k).T, rng.standard_normal(mean.T.shape)).T
        for k, (mean, sd) in enumerate(means_and_sds(fit["posterior"].to_dataset(), table))
    ]
    if table.marginals == "copula" and table.causes:
        causes = standardized(table.values[:, table.is_cause], table.design)
        tables = [
            given_causes(x, correlation(matrices.dense(k)), table.is_cause, causes)
            for k, x in enumerate(tables)
        ]
    if table.marginals == "copula":
        tables = _on_observed_margins(np.array(tables), table)
    coords = {dim: table.coords[dim] for dim in ("observation", "feature")}
    observed = xr.DataArray(table.values, coords, name="x")
    return observed, np.where(np.isnan(table.values), np.nan, tables)


def replicated_level(
    rows: Table, scores: Scores, matrices: PrecisionDraws, rng: np.random.Generator
) -> tuple[xr.DataArray, np.ndarray]:
    """A level's standardised rows, and from each draw as many with the correlations it implies."""
    values = standardized(rows.values, rows.design)
    require_memory(16 * len(matrices) * values.size, "These replicates", "Ask for fewer draws.")
    implied = (scores.row_correlation(correlation(matrices.dense(k))) for k in range(len(matrices)))
    tables = [rng.standard_normal(values.shape) @ np.linalg.cholesky(x).T for x in implied]
    coords = {dim: rows.coords[dim] for dim in ("observation", "feature")}
    return xr.DataArray(values, coords, name="x"), np.array(tables) + 0 * values


def _on_observed_margins(latent: np.ndarray, table: Table) -> list[np.ndarray]:
    """The copula has no margins of its own: each column's values are dealt out by latent rank."""
    scores = table.normal_values()
    fitted = table.design @ coefficients(scores, table.design)
    shifted = latent + fitted / np.nanstd(scores - fitted, axis=0) + 0 * scores
    ordered = np.sort(table.values, axis=0)
    return [np.take_along_axis(ordered, x.argsort(axis=0).argsort(axis=0), axis=0) for x in shifted]
