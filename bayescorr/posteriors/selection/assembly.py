"""From draws of a whole matrix to a fit, whether our chains, a formula or PyMC made them."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy import special
from scipy.spatial.distance import squareform

from bayescorr.data.labels import as_labels
from bayescorr.data.levels import LevelTable
from bayescorr.data.summaries import SummaryTable, synthetic_rows
from bayescorr.data.table import Table
from bayescorr.distributions.listed_edges import is_informative
from bayescorr.models.levels_model import level_prefixes
from bayescorr.numerics.sparse_roots import nonzero_entries
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.selection.lagged import lag_entries, with_lagged
from bayescorr.posteriors.selection.matrices import stored_matrices
from bayescorr.storage.groups import assemble, settings_of, with_groups
from bayescorr.storage.older_formats import built_from

DIMS = {"mu": ("term", "feature"), "sigma": ("feature",), "order": ("feature",)}
PRIOR_DRAWS = 200
# The groups that each network of a fit has. Those of a second level have its name as a prefix.
NETWORK_GROUPS = ("posterior", "sample_stats", "matrix", "links")


def matrix_fit(
    table: Table,
    settings: dict[str, Any],
    posterior: Mapping[Any, Any],
    sample_stats: Mapping[Any, Any],
    matrices: xr.Dataset,
    effort: float | None = None,
    link_probabilities: Any = (),
) -> xr.DataTree:
    """The arrays begin with chain and draw, as ``matrices`` does. Chains have an ``effort``.

    ``link_probabilities`` is chain x pair, where the column moves have averaged them.
    """

    def dataset(arrays: Mapping[Any, Any]) -> xr.Dataset:
        variables = {
            k: (("chain", "draw", *DIMS.get(k, ())), np.asarray(x)) for k, x in arrays.items()
        }
        used = {dim for name in arrays for dim in DIMS.get(name, ())} & set(table.coords)
        return xr.Dataset(variables, {**matrices.coords, **{x: table.coords[x] for x in used}})

    if "zeros" in settings:
        links = np.count_nonzero(matrices["value"], axis=-1) - len(table.variables)
        posterior = {"links": links, **posterior}
    groups = {
        "posterior": dataset(posterior),
        "sample_stats": dataset(sample_stats),
        "matrix": matrices,
    }
    tuning = {} if effort is None else {"tuning": xr.Dataset({"effort": effort})}
    if len(link_probabilities):
        by_chain = ("chain", "any_pair"), np.asarray(link_probabilities)
        groups["links"] = xr.Dataset({"probability": by_chain}, {"chain": matrices["chain"]})
    return assemble(groups | tuning, table, **settings)


def list_summaries(list_effect: Any, psi: Any) -> dict[str, Any]:
    """A listed pair's probability of a link at the middle score, the slope of its log odds in the
    score, and its odds over those of any other pair.
    """
    list_effect = np.asarray(list_effect)
    log_odds, slope, *_ = np.moveaxis(list_effect, -1, 0)
    if psi is None:
        return {"list_psi": special.expit(log_odds), "list_slope": slope}
    informative, others = is_informative(list_effect), special.logit(np.asarray(psi))
    log_odds = np.where(informative, log_odds, others)
    return {
        "list_psi": special.expit(log_odds),
        "list_slope": slope * informative,
        "enrichment": np.exp(log_odds - others),
    }


def with_network(fit: xr.DataTree, prefix: str, other: xr.DataTree) -> xr.DataTree:
    """The fit with another one's network beside its own."""
    groups = {prefix + x: other[x].to_dataset() for x in NETWORK_GROUPS if x in other.children}
    return with_groups(fit, **groups)


def levels_of(fit: xr.DataTree) -> list[str]:
    """The levels of a fit with groups or times, with that of its own groups first."""
    first = [fit["table"].attrs["level"]] if "level" in fit["table"].attrs else []
    return first + [x for x in ("within", "between") if f"{x}_matrix" in fit.children]


def with_level(fit: xr.DataTree, level: str) -> xr.DataTree:
    """The same fit as though the other level had been asked for."""
    first, settings = levels_of(fit)[0], settings_of(fit)
    names = [x for x in NETWORK_GROUPS if x in fit.children]
    groups = {x: fit[f"{level}_{x}"].to_dataset() for x in names}
    groups["table"] = fit["table"].to_dataset().assign_attrs(level=level)
    turned = with_network(with_groups(fit, **groups), f"{first}_", fit)
    turned = turned.drop_nodes([f"{level}_{x}" for x in names])
    other = {name: settings[name] for name in settings["other_level"]}
    settings |= settings["other_level"] | {"other_level": other}
    turned.attrs = fit.attrs | {"settings": json.dumps(settings)}
    return turned


def joined(earlier: xr.DataTree, later: xr.DataTree) -> xr.DataTree:
    """The later fit of the same chains, with the earlier one's draws before its own."""
    groups = {}
    for name in (x for x in later.children if "draw" in later[x].dims and x != "log_likelihood"):
        old, new = earlier[name].to_dataset(), later[name].to_dataset()
        shared = [x for x in new if x in old]
        parts = [old[shared].assign_coords(chain=new["chain"]), new[shared]]
        if "entry" in new.dims:
            room = max(x.sizes["entry"] for x in parts)
            parts = [x.pad(entry=(0, room - x.sizes["entry"]), constant_values=0) for x in parts]
        both = xr.concat(parts, "draw")
        groups[name] = both.assign_coords(draw=np.arange(both.sizes["draw"]))
    for name in (x for x in later.children if x.endswith("links") and x in earlier.children):
        old_share = earlier["matrix"].sizes["draw"] / groups["matrix"].sizes["draw"]
        old, new = earlier[name].to_dataset(), later[name].to_dataset()
        groups[name] = new + old_share * (old.assign_coords(chain=new["chain"]) - new)
    return with_groups(later, **groups)


def fit_of_trace(trace: xr.DataTree, name: str, record: dict[str, Any]) -> xr.DataTree:
    """The fit of the prior whose matrix has this name in the trace of a bare ``pm.sample()``."""
    built, start = built_from(trace, name), name[:-1]
    fit = _network_of_trace(trace, name, record, built)
    stats = trace["sample_stats"].to_dataset()
    if f"{name}_pair_priors" in stats:
        priors = stats[f"{name}_pair_priors"].values
        some = priors.reshape(-1, priors.shape[-1])[:: max(priors[..., 0].size // PRIOR_DRAWS, 1)]
        fit = with_groups(fit, pair_priors=xr.Dataset({"psi": (("some_draw", "any_pair"), some)}))
    if f"{name}_lagged" in stats:
        fit = with_lagged(
            fit,
            [[lag_entries(x) for x in chain] for chain in stats[f"{name}_lagged"].values],
            stats[f"{name}_lagged"].shape[2] // stats[f"{name}_lagged"].shape[3],
        )
    if built is None or not isinstance(built[0], LevelTable):
        return fit
    table = built[0]
    for prefix in list(level_prefixes(table).values())[1:]:
        settings = built[1] | built[1]["other_level"]
        other = _network_of_trace(trace, f"{start}{prefix}W", record, (table, settings))
        fit = with_network(fit, prefix, other)
    if not table.layout.lags:
        return fit
    effects = np.asarray(trace["posterior"][f"{start}lagged"])
    return with_lagged(
        fit,
        [[lag_entries(x) for x in chain] for chain in effects],
        table.layout.lags,
        table.layout.stride,
    )


def _network_of_trace(
    trace: xr.DataTree,
    name: str,
    record: dict[str, Any],
    built: tuple[Table, dict[str, Any]] | None,
) -> xr.DataTree:
    draws, stats = trace["posterior"].to_dataset(), trace["sample_stats"].to_dataset()
    start = name[:-1]  # A built model's matrix is W or L, after any prefix.
    hidden = built and built[1]["factors"]
    if hidden and f"{start}loadings" not in draws:
        raise ValueError("The trace has no draws of 'loadings'. Keep it among the var_names.")
    loadings = draws[f"{start}loadings"].values if hidden else None
    if built is None and f"{name}_loadings" in draws:
        loadings = draws[f"{name}_loadings"].values
    matrices, sd = scale_free(draws[name].values, record["zeros"], loadings)
    if built is not None:
        table, settings = built
        kept: dict[str, Any] = {
            x: draws[start + x] for x in ("psi", "mu", "sigma") if start + x in draws
        }
        if f"{start}list_worth" in draws:
            kept |= list_summaries(draws[f"{start}list_worth"], kept.get("psi"))
        if record["zeros"] == "W" and "mu" in kept:
            kept["sigma"] = sd
    elif f"{name}_rows" in stats:
        table = _table_of_rows(draws[name], stats, sd.mean(axis=(0, 1)))
        kept = {"psi": stats[f"{name}_link_probability"]}
        eta = float(np.mean(stats[f"{name}_eta"].values))
        settings = {
            "eta": None if np.isnan(eta) else eta,
            "factors": 0 if loadings is None else loadings.shape[2],
        }
        settings["odds_known"] = bool(stats.get(f"{name}_odds_known", np.True_).all())
    else:
        raise ValueError(f"{name!r} was not drawn by SelectionStep, so it has no exact zeros.")
    if settings["eta"] is None:
        kept |= {
            x: stats[f"{name}_{x}"] for x in ("slab_sd", "slab_wide") if f"{name}_{x}" in stats
        }
    links = stats.get(f"{name}_pair_probabilities", np.empty((0, 1)))[:, -1]
    watched = {"lp": stats["log_density"]} | {x: stats[x] for x in ["diverging"] if x in stats}
    matrices = matrices.assign_coords(chain=draws["chain"], draw=draws["draw"])
    return matrix_fit(
        table, record | settings | {"own_priors": True}, kept, watched, matrices, None, links
    )


def scale_free(
    draws: np.ndarray, zeros: str, loadings: np.ndarray | None = None
) -> tuple[xr.Dataset, np.ndarray]:
    """Dense draws as a fit stores them, and the standard deviations that they imply."""
    sd, chains = np.ones(draws.shape[:-1]), []
    with one_blas_thread():
        for chain, chain_sd in zip(draws, sd, strict=True):
            entries = []
            for matrix, scales in zip(chain, chain_sd, strict=True):
                if zeros == "W":
                    scales[:] = np.sqrt(np.diag(np.linalg.inv(matrix)))
                    matrix = np.tril(matrix) * np.outer(scales, scales)
                entries.append(nonzero_entries(np.ascontiguousarray(matrix)))
            chains.append(entries)
    if loadings is None:
        return stored_matrices(chains), sd
    return stored_matrices(chains, loadings / sd[:, :, None]), np.hypot(
        sd, np.linalg.norm(loadings, axis=2)
    )


def _table_of_rows(matrix: xr.DataArray, stats: xr.Dataset, sd: np.ndarray) -> Table:
    """Synthetic rows like the real ones less their means, or none if those were not normal."""
    dims = [dim for dim in matrix.dims[:1:-1] if matrix[dim].dtype.kind not in "iu"]
    names = as_labels(matrix[dims[0] if dims else matrix.dims[-1]].values)
    upper = stats[f"{matrix.name}_row_correlations"].values.mean(axis=(0, 1), dtype=float)
    count, rows = int(stats[f"{matrix.name}_rows"].max()), np.empty((0, len(names)))
    if np.isfinite(upper).all():
        rows = synthetic_rows(squareform(upper) + np.eye(len(names)), count + 1) * sd
    return replace(SummaryTable.of(rows, names), spare_rows=min(len(rows), 1))
