"""In the hierarchy a pair's posterior depends on its z and dof alone, and so can be tabulated."""

from functools import cached_property

import numpy as np
import xarray as xr
from scipy import special

from bayescorr.data.table import Table
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.kernels.cells import CELLS, HALF
from bayescorr.pairwise.mixture import Components
from bayescorr.pairwise.scores import Scores
from bayescorr.pairwise.summary import PairSummary
from bayescorr.posteriors.hierarchy.parents import MixtureParent, NormalParent, Parent
from bayescorr.posteriors.ranking import batch_means
from bayescorr.storage.groups import stored_scores
from bayescorr.storage.opening import scores_of

# The shares of pairs that a fit shows ArviZ are those beyond this.
SHOWN_STRENGTH = 0.3


def parent_groups(
    draws: xr.Dataset, summary: PairSummary, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """The groups of a fit that :class:`PairFunction` reads, given draws of the parent.

    The histogram shows the parent as this sample distorts it. Draws of the ``shared_error``, whose
    size the jackknife has measured, undo that. They are not learned from the histogram.
    """
    cells, sharing, components = (
        np.flatnonzero(summary.histogram),
        summary.sharing,
        summary.components,
    )
    counts = {
        "pairs": ("cell", summary.histogram.ravel()[cells]),
        "dof": ("level", summary.scores.levels),
        "component_mean": ("component", components.mean),
        "component_sd": ("component", components.sd),
        "tail_inflation": sharing.tail_inflation,
    }
    groups, dims = {"pair_counts": xr.Dataset(counts, {"cell": cells})}, ("chain", "draw")
    groups["scores"] = stored_scores(summary.scores, summary.table.variables)
    if summary.loadings is not None:
        groups["factors"] = xr.Dataset({"loadings": (("factor", "loaded"), summary.loadings)})
    if "beta" in draws:
        weights, mean, sd = 1.0, draws["alpha"].values[..., None], draws["beta"].values[..., None]
    else:
        weights, mean, sd = (
            special.softmax(draws["logits"].values, -1),
            components.mean,
            components.sd,
        )
        shape = draws.sizes["chain"], draws.sizes["draw"]
        # Their laws are known, so evenly spaced quantiles spare the pairs a Monte Carlo error.
        levels = (np.arange(np.prod(shape)) + 0.5) / np.prod(shape)
        first, second = (rng.permutation(levels).reshape(shape) for _ in range(2))
        errors = {
            "shift": (dims, sharing.shift_sd * special.stdtrit(sharing.shift_dof, first)),
            "log_stretch": (dims, sharing.stretch_sd * special.ndtri(second)),
        }
        groups["shared_error"] = xr.Dataset(errors, {dim: draws[dim] for dim in dims})
    cut = np.arctanh(SHOWN_STRENGTH)
    shares = {
        f"strong_{name}_share": (dims, (weights * special.ndtr((sign * mean - cut) / sd)).sum(-1))
        for name, sign in (("positive", 1), ("negative", -1))
    }
    return {"posterior": xr.Dataset(shares, attrs=draws.attrs).merge(draws)} | groups


class PairFunction:
    """The posterior of any pair, for the measure whose groups in a fit have this prefix."""

    def __init__(self, fit: xr.DataTree, prefix: str, table: Table) -> None:
        draws, counts = (fit[prefix + name].to_dataset() for name in ("posterior", "pair_counts"))
        if "logits" in draws:
            draws = draws.merge(fit[f"{prefix}shared_error"].to_dataset())
        self.draws, self.stored, self.table = draws, counts, table
        self._stored_scores = fit[f"{prefix}scores"].to_dataset()
        self.cells, self.counts = counts["cell"].values, counts["pairs"].values
        self.levels = counts["dof"].values
        self._summaries: dict[tuple[int, float], tuple[np.ndarray, np.ndarray]] = {}

    @cached_property
    def scores(self) -> Scores:
        """The standardised columns."""
        return scores_of(self._stored_scores, self.table)

    @cached_property
    def parent(self) -> Parent:
        """The parent, on as many draws as its uncertainty calls for and memory allows."""
        wanted = np.clip(1e6 / self.counts.sum(), 200, 4000) if "beta" in self.draws else 1000
        if not self.scores.measure_variables:  # Each of the many levels of counts needs a table.
            wanted = min(wanted, 400)
        affordable = 60_000 / np.sqrt(self.levels[-1] + 3)
        total = self.draws.sizes["chain"] * self.draws.sizes["draw"]
        stride = max(1, int(total / min(wanted, affordable)))
        return self.parent_of(self.draws.isel(draw=slice(None, None, stride)))

    def parent_of(self, draws: xr.Dataset) -> Parent:
        """The parent on these draws of the hyperparameters."""
        if "beta" in draws:
            return NormalParent(draws)
        stored = self.stored
        components = Components(stored["component_mean"].values, stored["component_sd"].values)
        return MixtureParent(draws, components, float(stored["tail_inflation"]), self.levels[-1])

    def cells_of(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The cell of each listed pair."""
        return self.scores.cells(*self.scores.pairs(source, target))

    def summarize(self, r: np.ndarray, dof: np.ndarray, ci_prob: float | None) -> np.ndarray:
        """The posterior mean as a row, and with ``ci_prob`` the interval's ends as two more."""
        z, levels = fisher_z(r), self.scores.level(dof)
        summary = np.empty((3 if ci_prob else 1, *z.shape))
        for level in np.flatnonzero(np.bincount(levels.ravel())):
            here = np.broadcast_to(levels == level, z.shape)
            nodes, table = self._summary_table(int(level), ci_prob or 0.95)
            for row, values in zip(summary, table, strict=False):
                row[here] = np.interp(z[here], nodes, values)
        return np.tanh(summary, out=summary)

    def tails(self, cells: np.ndarray, min_strength: float, batched: bool = False) -> np.ndarray:
        """P(below -min_strength) and P(above min_strength) of cells, as side x cell.

        If ``batched``, as chain x batch x side x cell.
        """
        levels, z = cells // CELLS, fisher_z(cells % CELLS / HALF - 1)
        cut, chains = np.arctanh(min_strength), self.draws.sizes["chain"]
        found = np.empty((chains, 1, 2, 0) if batched else (2, 0))
        for level in np.unique(levels):
            dof, here = self.levels[level], levels == level
            near_cut = cut + np.linspace(-10, 10, 41) / np.sqrt(dof + 3)
            nodes = np.union1d(self.parent.nodes(dof), np.clip([-near_cut, near_cut], -6, 6))
            regions = self.parent.regions(nodes, dof, cut).transpose(2, 0, 1)
            if batched:
                regions = batch_means(regions.reshape(chains, -1, 3, len(nodes)))
            else:
                regions = regions.mean(axis=0)
            deviates = _deviates(regions)
            if not found.size:
                found = np.empty((*deviates.shape[:-1], len(cells)))
            for at in np.ndindex(deviates.shape[:-1]):
                found[at][here] = special.ndtr(np.interp(z[here], nodes, deviates[at]))
        return found

    def _summary_table(self, level: int, ci_prob: float) -> tuple[np.ndarray, np.ndarray]:
        if (level, ci_prob) not in self._summaries:
            nodes = self.parent.nodes(self.levels[level])
            grids, cdfs = self.parent.cdf(nodes, self.levels[level])
            middles = np.tanh((grids[:, 1:] + grids[:, :-1]) / 2)
            means = fisher_z((middles * np.diff(cdfs)).sum(axis=1) / (cdfs[:, -1] - cdfs[:, 0]))
            ends = [(1 - ci_prob) / 2, (1 + ci_prob) / 2]
            quantiles = [np.interp(ends, cdf, grid) for grid, cdf in zip(grids, cdfs, strict=True)]
            self._summaries[level, ci_prob] = nodes, np.vstack([means, np.transpose(quantiles)])
        return self._summaries[level, ci_prob]


def _deviates(regions: np.ndarray) -> np.ndarray:
    """The two tails as normal deviates, which are nearly linear in z and exact near 0 and 1."""
    tails = np.maximum(regions[..., ::2, :], 1e-300)
    rest = np.maximum(regions[..., 1:2, :] + tails[..., ::-1, :], 1e-300)
    return np.where(tails < rest, 1, -1) * special.ndtri(np.minimum(tails, rest))
