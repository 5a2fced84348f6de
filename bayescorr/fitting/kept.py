"""What a chain keeps of each draw, and the fit that the kept draws make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from pymc.blocking import PointType

from bayescorr.data.table import Table
from bayescorr.models.levels_model import level_prefixes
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
        self.letter = "W" if update.prior.symmetric else "L"
        self.prefixes = level_prefixes(update.table) if isinstance(update, LevelsUpdate) else {}
        prefixes = list(self.prefixes.values()) or [""]
        by_name = {moves.prior.key: moves for moves in update.networks}
        self.networks: dict[str, Any] = {
            prefix: by_name.get(prefix + self.letter) for prefix in prefixes
        }
        self.read_psi = {
            prefix: reader(model, [model[f"{prefix}psi"]])
            for prefix in prefixes
            if f"{prefix}psi" in model.named_vars
        }
        # The statistics that begin so are kept in another form, or not at all.
        self.not_kept = (*(f"{prefix}{self.letter}_" for prefix in prefixes), "links", "warning")

    def __call__(self, point: PointType, stats: dict[str, Any]) -> dict[str, Draw]:
        update = self.update
        if isinstance(update, LevelsUpdate):
            return self._levels(update, point, stats)
        if isinstance(update, TableUpdate):
            margins = {} if update.ranked else {"mu": update.coefficients, "sigma": update.sd}
            return {"": self._draw("", point, stats, update.sd, margins)}
        return {"": self._draw("", point, stats, None, {})}

    def _levels(
        self, update: LevelsUpdate, point: PointType, stats: dict[str, Any]
    ) -> dict[str, Draw]:
        found = {}
        for level, prefix in self.prefixes.items():
            sd = update.sd(level)
            margins = {} if update.ranked else {"mu": update.means.coefficients, "sigma": sd}
            own_stats = stats | {"log_density": update.log_densities[level]}
            found[prefix] = self._draw(prefix, point, own_stats, sd, margins)
        if update.series.lags:
            found[LAGGED] = Draw({}, {}, lag_entries(update.standardised_effects()))
        return found

    def _draw(
        self,
        prefix: str,
        point: PointType,
        stats: dict[str, Any],
        sd: np.ndarray | None,
        margins: dict[str, Any],
    ) -> Draw:
        values = self._hyperparameters(prefix, point, stats) | margins
        kept = {name: x for name, x in stats.items() if not name.startswith(self.not_kept)}
        kept["lp"] = kept.pop("log_density")
        return Draw(values, kept, *self._matrix(prefix, point, sd))

    def _hyperparameters(
        self, prefix: str, point: PointType, stats: dict[str, Any]
    ) -> dict[str, Any]:
        """Psi, what a list of pairs does to it, and a learned slab."""
        values: dict[str, Any] = {}
        if prefix in self.read_psi:
            values["psi"] = float(self.read_psi[prefix](point)[0])
        if f"{prefix}list_worth" in point:
            values |= list_summaries(point[f"{prefix}list_worth"], values.get("psi"))
        if np.isfinite(stats.get(f"{prefix}W_slab_sd", np.nan)):
            values |= {name: stats[f"{prefix}W_{name}"] for name in ("slab_sd", "slab_wide")}
        return values

    def _matrix(
        self, prefix: str, point: PointType, sd: np.ndarray | None
    ) -> tuple[Entries, np.ndarray | None]:
        """L as it is; or the lower triangle of W and the loadings, in units of the residual sds."""
        rows, columns, entries = nonzero_entries(point[prefix + self.letter])
        if self.letter == "L":
            return (rows, columns, entries), None
        assert sd is not None
        loadings = point.get(f"{prefix}loadings")
        if loadings is not None:
            sd = np.sqrt(sd**2 - (loadings**2).sum(axis=0))
            loadings = (loadings / sd).astype(np.float32)
        entries *= sd[rows] * sd[columns]
        lower = rows >= columns
        return (rows[lower], columns[lower], entries[lower]), loadings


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
