"""Exact draws of the selection model without links, in which each column is a regression alone."""

import numpy as np
import xarray as xr

from bayescorr.data.covariates import coefficients
from bayescorr.data.table import Table
from bayescorr.fitting.sampling import Sampling
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.posteriors.selection.assembly import matrix_fit
from bayescorr.posteriors.selection.matrices import stored_matrices


def independent_fit(
    table: Table, prior: SelectionPrior, sampling: Sampling, salt: int = 0
) -> xr.DataTree:
    """The fit that the chains would give. Ranks have no means or scales, and nothing to draw."""
    shape, at = (sampling.chains, sampling.draws), np.arange(len(table.variables))
    posterior, lp = {}, np.zeros(shape)
    if table.marginals == "normal":
        rng = np.random.default_rng(sampling.seeds(salt))
        posterior["mu"], posterior["sigma"], lp = _regressions(table, shape, rng)
    matrices = stored_matrices([[(at, at, np.ones(len(at)))] * sampling.draws] * sampling.chains)
    return matrix_fit(table, prior.settings(), posterior, {"lp": lp}, matrices, effort=1.0)


def _regressions(
    table: Table, shape: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, the sds and the log density, under flat priors on mu and log sigma."""
    design, present = table.design, ~np.isnan(table.values)
    slopes, counts = coefficients(table.values, design), present.sum(axis=0)
    squares = np.nansum((table.values - design @ slopes) ** 2, axis=0)
    spectrum, axes = np.linalg.eigh([design[x].T @ design[x] for x in present.T])
    known = spectrum > 1e-12 * spectrum[:, -1:]
    roots = axes / np.sqrt(np.where(known, spectrum, np.inf))[:, None]
    chi_square = rng.chisquare(np.maximum(counts - known.sum(axis=1), 1), (*shape, len(counts)))
    sigma, noise = np.sqrt(squares / chi_square), rng.standard_normal((*shape, *slopes.shape))
    mu = slopes + sigma[:, :, None] * np.einsum("jts,cdsj->cdtj", roots, noise)
    lp = -counts * np.log(np.sqrt(2 * np.pi) * sigma) - (chi_square + (noise**2).sum(axis=2)) / 2
    return mu, sigma, lp.sum(axis=-1)
