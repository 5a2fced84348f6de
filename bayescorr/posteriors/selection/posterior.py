"""The posterior of the pairs under a model with joint draws of a whole matrix."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from bayescorr.distributions.matrices import correlation
from bayescorr.exact.cholesky import exact_selection
from bayescorr.exact.precision import exact_precision
from bayescorr.pairwise.blocks import Workers
from bayescorr.pairwise.density import draw_z
from bayescorr.pairwise.scores import conditional_z, fisher_z
from bayescorr.posteriors.base import NO_EXACT_POSTERIOR, ExactRow, Posterior, interval_columns
from bayescorr.posteriors.pair_draws import DrawRanking, PairDraws, centrality_draws, summary
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.ranking import Ranking
from bayescorr.posteriors.selection import prior, rows
from bayescorr.posteriors.selection.matrices import CholeskyDraws, PrecisionDraws
from bayescorr.storage.groups import settings_of, with_groups

CHUNK_VALUES = 20_000_000
SHOWN_PAIRS = 10
# A pair that is linked in this share of the draws is held fixed in its neighbours' partials.
OFTEN = 0.2


def networks(fit: xr.DataTree) -> list[str]:
    """The one network goes by the name of its matrix."""
    return [settings_of(fit).get("zeros", "L")]


class SelectionPosterior(Posterior):
    """For both selection priors, and the baseline without links."""

    title, strength = "Selection", "partial"

    def __init__(self, fit: xr.DataTree, workers: Workers = Workers()) -> None:
        super().__init__(fit, workers)
        self.zeros = self.settings.get("zeros", "L")
        kind = PrecisionDraws if self.zeros == "W" else CholeskyDraws
        self.matrices = kind(fit["matrix"].to_dataset(), len(self.table.variables))

    def ranking(self, min_strength: float) -> DrawRanking:
        return DrawRanking(self._partials_with_data, self.pair_count, min_strength)

    def dependence(self) -> Ranking | None:
        return DrawRanking(self._partials_with_data, self.pair_count, None)

    def watched(self) -> list[Ranking]:
        return [DrawRanking(self._partials_with_data, self.pair_count, None)] * (self.zeros == "W")

    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        matrices, partials = self.matrices, self.matrices.partials
        at, (correlation, direct) = partials.rows(source, target), np.zeros((2, 3, len(source)))
        step = max(CHUNK_VALUES // len(matrices), 1)
        for start in range(0, len(at), step):
            part = np.arange(start, min(start + step, len(at)))
            correlation[:, part] = summary(
                matrices.correlations(source[part], target[part]), ci_prob
            )
            draws = partials.values[at[part]]
            direct[0, part] = draws.mean(axis=1)
            # Most pairs are zero in so many draws that their interval is too.
            often = np.diff(draws.indptr) > (len(matrices) - 1) * (1 - ci_prob) / 2 - 1
            direct[:, part[often]] = summary(draws[often].toarray(), ci_prob)
        columns = interval_columns("correlation", correlation) | interval_columns("partial", direct)
        return columns | {"p_link": matrices.links.share_of(source, target)}

    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        matrices = self.matrices
        found = {
            "correlation": matrices.correlations(source, target).astype(float),
            "partial": matrices.partials.dense(source, target),
            "W": matrices.precisions.dense(source, target),
            self.zeros: matrices.links.dense(source, target),
        }
        return {name: draws.T.reshape(*matrices.shape, -1) for name, draws in found.items()}

    def correlation(self, columns: np.ndarray) -> np.ndarray:
        return self.matrices.mean_correlation(columns)

    def correlation_draws(self, count: int) -> np.ndarray:
        chosen = np.unique(np.linspace(0, len(self.matrices) - 1, count).astype(int))
        return correlation(np.array([self.matrices[draw].toarray() for draw in chosen]))

    def centralities(
        self, communities: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        explained = np.maximum(1 - 1 / self.matrices.precision_diagonals().T, 0)
        return centrality_draws(self.matrices.partials, communities) | {"predictability": explained}

    def monitored(self) -> xr.Dataset:
        found = {**self.fit["sample_stats"].data_vars, **self.fit["posterior"].data_vars}
        return xr.Dataset({name: found[name] for name in ("psi", "links", "lp") if name in found})

    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        chosen = np.linspace(0, len(self.matrices) - 1, count).astype(int)
        rho = self.matrices.correlations(source, target)[:, chosen].T.astype(float)
        return draw_z(rng, fisher_z(rho), self.observed.pairs(source, target)[1] + 3)

    def neighbours(self) -> sparse.csr_array:
        p, partials = self.matrices.size, self.matrices.partials
        often = partials.keys[partials.shares[:-1] > OFTEN]
        upper = sparse.csr_array((np.ones(len(often), bool), np.divmod(often, p)), (p, p))
        return upper + upper.T

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        chance = self._link_chance(source, target)
        if self.zeros == "W":
            return chance * prior.slab_tail(self.settings["eta"], min_strength)
        typical = self.matrices.links.shares.sum() / self.pair_count
        tails = prior.factor_tails(self.matrices.size, typical, self.settings["eta"], min_strength)
        return chance * tails[0] + (1 - chance) * tails[1]

    def approximate_log_odds(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        """From Jeffreys' approximation to his Bayes factor, given both ends' neighbours."""
        if not len(self.table.samples):
            return np.full(len(source), np.nan)
        z, dof = conditional_z(self.observed.scores, self.neighbours(), source, target)
        eta = self.settings["eta"]
        log_factor = np.log(2 * np.pi / (dof + 2.5)) / 2 - special.betaln(0.5, eta)
        log_factor += (dof + 1 - 2 * eta) * np.log(np.cosh(z))
        linked = (
            special.logit(self._link_chance(source, target).clip(1e-300, 1 - 1e-16)) + log_factor
        )
        if min_strength is not None:
            beyond = (np.abs(z) - np.arctanh(min_strength)) * np.sqrt(dof)
            linked = special.log_ndtr(beyond) - np.logaddexp(-linked, special.log_ndtr(-beyond))
        return np.where(dof > 0, linked, np.nan)

    def alternatives(self) -> list[dict[str, Any]]:
        psi = float(np.mean(self._psi_draws()))
        shifted = special.expit(special.logit(psi) + np.log([1 / 3, 3]))
        return [{"eta": self.settings["eta"] * k} for k in (0.5, 4)] + [{"psi": x} for x in shifted]

    def replicates(self, rng: np.random.Generator) -> tuple[xr.DataArray, np.ndarray]:
        return rows.replicated_tables(self.fit, self.table, self.matrices, rng)

    def prior_fit(
        self, count: int, rng: np.random.Generator, priors: dict[str, Any]
    ) -> xr.DataTree:
        return prior.prior_fit(self.fit, count, rng, priors)

    def exact_rows(self, source: np.ndarray, target: np.ndarray) -> Iterator[ExactRow]:
        table, settings = self.table, self.settings
        plain = table.complete and table.marginals == "normal" and not settings["own_priors"]
        if not plain or "zeros" not in settings or (self.zeros == "L" and settings["named"]):
            raise ValueError(NO_EXACT_POSTERIOR)
        enumerate_graphs = (
            partial(exact_precision, prior_edges=settings["named"])
            if self.zeros == "W"
            else partial(exact_selection, order=settings["order"], scale=settings["scale"])
        )
        design = None if settings["scale"] == "unit" else table.design
        exact = enumerate_graphs(
            table.values, design=design, eta=settings["eta"], psi=settings["psi"]
        )
        exact.index = pd.MultiIndex.from_arrays(np.triu_indices(len(table.variables), 1))
        draws = self.draws(source, target, np.random.default_rng(0))
        draws["p_link"] = draws[self.zeros] != 0
        for at, label in enumerate(table.pair_labels(source, target)):
            row = exact.loc[tuple(sorted((source[at], target[at])))]
            for name in ("p_link", "correlation", "partial"):
                yield f"{name}[{label}]", draws[name][..., at], row[name], row[f"{name}_error"]

    def with_summaries(self) -> xr.DataTree:
        """The fit with what ArviZ can show of the network, and with its log likelihood."""
        partials, draws = self.matrices.partials, self.fit["posterior"].to_dataset()
        shown = Query(self).ranking.members(0, SHOWN_PAIRS)
        strongest = partials.dense(*shown).T.reshape(*partials.shape, -1)
        network = xr.Dataset(
            {
                "total_strength": (
                    ("chain", "draw"),
                    abs(partials.values).sum(axis=0).reshape(partials.shape),
                ),
                "partial": (("chain", "draw", "pair"), strongest),
            },
            {"pair": self.table.pair_labels(*shown)},
        )
        network = network if len(shown[0]) else network.drop_dims("pair")
        fit = with_groups(self.fit, posterior=network.merge(draws))
        if (pointwise := rows.log_likelihood(draws, self.table, self.matrices)) is None:
            fit.attrs = fit.attrs | {"log_likelihood": rows.NO_LOG_LIKELIHOOD}
            return fit
        return with_groups(fit, log_likelihood=pointwise)

    @cached_property
    def _partials_with_data(self) -> PairDraws:
        partials = self.matrices.partials
        if (known := self.observed.has_data(*partials.by_pair()[1].T)).all():
            return partials
        return partials.where(sparse.diags_array(np.append(known, 0.0)) @ partials.values)

    def _psi_draws(self) -> np.ndarray:
        draws = self.fit["posterior"].to_dataset()
        return draws["psi"].values.ravel() if "psi" in draws else np.array([self.settings["psi"]])

    def _link_chance(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        chance = prior.psi_without_pair(
            self._psi_draws(), self.matrices.links.share_of(source, target)
        )
        if named := {(int(a), int(b)): x for a, b, x in self.settings["named"]}:
            ends = zip(np.minimum(source, target), np.maximum(source, target), strict=True)
            chance = np.array([named.get(pair, x) for pair, x in zip(ends, chance, strict=True)])
        return chance


class LkjPosterior(SelectionPosterior):
    """For the dense baseline, in which every partial correlation is Beta(eta, eta) on (-1, 1)."""

    title = "LKJ"

    def dependence(self) -> None:
        return None

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        return np.full(len(source), prior.slab_tail(self.settings["eta"], min_strength))

    def alternatives(self) -> list[dict[str, Any]]:
        return [{"eta": self.settings["eta"] * k} for k in (0.5, 4)]

    def _link_chance(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.ones(len(source))
