"""What a chain keeps of each draw, and the fit that the kept draws make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from pymc.blocking import PointType

from bayescorr.data.table import Table
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.numerics.sparse_roots import nonzero_entries
from bayescorr.posteriors.selection.assembly import list_summaries, matrix_fit, with_network
from bayescorr.posteriors.selection.lagged import LAGGED, lag_entries, with_lagged
from bayescorr.posteriors.selection.matrices import Entries, stored_matrices
from bayescorr.samplers.base import reader
from bayescorr.samplers.selection.levels.update import LevelsUpdate
from bayescorr.samplers.selection.table import TableUpdate
from bayescorr.samplers.selection.update import Update


class Draw(NamedTuple):
    """One draw of one network."""

    posterior: dict[str, Any]
    sample_stats: dict[str, Any]
    matrix: Entries
    loadings: np.ndarray | None = None


class Recorder:
    """Reads the networks of a chain's draws, each under the prefix of its variables' names."""

    def __init__(self, model: pm.Model, update: Update) -> None:
        self.update = update
        self.networks = {x.prior.key[:-1]: x for x in update.networks}
        names = {prefix: f"{prefix}psi" for prefix in {"", *self.networks}}
        self.read_psi = {
            k: reader(model, [model[x]]) for k, x in names.items() if x in model.named_vars
        }

    def __call__(self, point: PointType, stats: dict[str, Any]) -> dict[str, Draw]:
        update = self.update
        if isinstance(update, TableUpdate):
            scales = {} if update.ranked else {"mu": update.coefficients, "sigma": update.sd}
            return {"": self._draw(update.prior.key, point, stats, update.sd, scales)}
        if not isinstance(update, LevelsUpdate):
            return {"": self._draw(update.prior.key, point, stats, None, {})}
        found = {}
        for level, moves in update.levels.items():
            key, sd = moves.prior.key, update.sd(level)
            scales = {} if update.ranked else {"mu": update.means.coefficients, "sigma": sd}
            own = stats | {"log_density": update.log_densities[level]}
            found[key[:-1]] = self._draw(key, point, own, sd, scales)
        if update.series.lags:
            found[LAGGED] = Draw({}, {}, lag_entries(update.standardised_effects()))
        return found

    def _draw(
        self,
        key: str,
        point: PointType,
        stats: dict[str, Any],
        sd: np.ndarray | None,
        values: dict[str, Any],
    ) -> Draw:
        """A fit holds W and the loadings in units of the residual sds."""
        prefix, symmetric = key[:-1], self.update.prior.symmetric
        rows, columns, entries = nonzero_entries(point[key])
        if prefix in self.read_psi:
            values = {"psi": float(self.read_psi[prefix](point)[0])} | values
        list_effect = point.get(f"{prefix}list_worth")
        if list_effect is not None:
            values |= list_summaries(list_effect, values.get("psi"))
        if np.isfinite(stats.get(f"{key}_slab_sd", np.nan)):
            values |= {name: stats[f"{key}_{name}"] for name in ("slab_sd", "slab_wide")}
        loadings = point.get(f"{prefix}loadings")
        if sd is not None and symmetric:
            if loadings is not None:
                sd = np.sqrt(sd**2 - (loadings**2).sum(axis=0))
                loadings = (loadings / sd).astype(np.float32)
            entries *= sd[rows] * sd[columns]
        kept = rows >= columns if symmetric else slice(None)
        unkept = (*(f"{x}{key[-1]}_" for x in {"", *self.networks}), "links", "warning")
        stats = {name: x for name, x in stats.items() if not name.startswith(unkept)}
        stats["lp"] = stats.pop("log_density")
        return Draw(values, stats, (rows[kept], columns[kept], entries[kept]), loadings)


def fit_of_draws(
    table: Table,
    prior: SelectionPrior,
    kept: Sequence[Sequence[dict[str, Draw]]],
    recorders: Sequence[Recorder],
    effort: float,
) -> xr.DataTree:
    """``kept`` is chain x draw."""

    def network(prefix: str) -> xr.DataTree:
        draws = [[x[prefix] for x in chain] for chain in kept]

        def arrays(group: str) -> dict[str, Any]:
            names = getattr(draws[0][0], group)
            return {k: [[getattr(x, group)[k] for x in chain] for chain in draws] for k in names}

        hidden = draws[0][0].loadings is not None
        loadings = [[x.loadings for x in chain] for chain in draws] if hidden else None
        matrices = stored_matrices([[x.matrix for x in chain] for chain in draws], loadings)
        links = [x.networks[prefix].link_probabilities() for x in recorders if prior.zeros == "W"]
        posterior = arrays("posterior")
        if prior.normal_scores:  # Ranks have no means or scales.
            del posterior["mu"], posterior["sigma"]
        stats = arrays("sample_stats")
        return matrix_fit(table, prior.settings(), posterior, stats, matrices, effort, links)

    fit = network("")
    for prefix in kept[0][0].keys() - {"", LAGGED}:
        fit = with_network(fit, prefix, network(prefix))
    series = [x.update.series for x in recorders if isinstance(x.update, LevelsUpdate)]
    if LAGGED not in kept[0][0]:
        return fit
    layout = series[0].latent.table.layout
    averaged = [x.probability_sums.T / max(x.visits, 1) for x in series]
    return with_lagged(
        fit,
        [[x[LAGGED].matrix for x in chain] for chain in kept],
        layout.lags,
        layout.stride,
        averaged,
    )
