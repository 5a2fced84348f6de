"""The posterior of the pairs under a model with joint draws of a whole matrix."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse, special

from bayescorr.distributions.matrices import correlation
from bayescorr.exact.cholesky import exact_selection
from bayescorr.exact.precision import exact_precision
from bayescorr.messages import counted
from bayescorr.pairwise.blocks import Workers
from bayescorr.pairwise.density import draw_z, fisher_z
from bayescorr.posteriors.base import (
    NO_EXACT_POSTERIOR,
    Centrality,
    ExactRow,
    Posterior,
    interval_columns,
)
from bayescorr.posteriors.pair_draws import DrawRanking, PairDraws, summary
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.ranking import Ranking
from bayescorr.posteriors.selection import prior, samples
from bayescorr.posteriors.selection.assembly import levels_of, with_level
from bayescorr.posteriors.selection.factors import FactorDraws
from bayescorr.posteriors.selection.lagged import LAGGED, LaggedEffects
from bayescorr.posteriors.selection.matrices import CholeskyDraws, PrecisionDraws
from bayescorr.posteriors.selection.odds import Odds
from bayescorr.rows.model import RowModel
from bayescorr.rows.terms import ResidualNetwork
from bayescorr.storage.groups import settings_of, with_groups

CHUNK_VALUES = 20_000_000
SHOWN_PAIRS = 10
# Up to this many variables, the number of weak links mixes well enough to be required to.
SMALL_VARIABLES = 50
# Each draw of the correlations costs an inverse, so wide tables use fewer: as many as fill this
# many entries, and no fewer than the second number.
INVERTED_ENTRIES, FEWEST_INVERTED = 40_000_000, 400
# A graph should have moved if its links were expected to change this often.
SURE_CHANGES = 30
# A pair that is linked in this share of the draws is held fixed in its neighbours' partials.
OFTEN = 0.2


def networks(fit: xr.DataTree) -> list[str]:
    """That of the measured variables, and that beyond the hidden factors, which may be none."""
    return [settings_of(fit).get("zeros", "L"), "residual"]


class SelectionPosterior(Posterior):
    """For both selection priors, and the baseline without links.

    Attributes
    ----------
    graph : PrecisionDraws
        The draws of the matrix that has the zeros.
    whole : PrecisionDraws
        Those of the measured variables' matrix, which are the same unless there are factors.
    matrices : PrecisionDraws
        Whichever of these is the chosen network.
    """

    title, strength = "Selection", "partial"

    def __init__(self, fit: xr.DataTree, workers: Workers = Workers()) -> None:
        super().__init__(fit, workers)
        self.zeros, stored = self.settings.get("zeros", "L"), fit["matrix"].to_dataset()
        kind = PrecisionDraws if self.zeros == "W" else CholeskyDraws
        self.graph = self.whole = kind(stored, len(self.table.variables))
        if "loadings" in stored:
            self.whole = FactorDraws(stored, self.graph.size)
        self.matrices = self.graph if self.network == "residual" else self.whole
        self.has_zeros, self.of_measurements = (
            self.matrices is self.graph,
            self.matrices is self.whole,
        )

    @cached_property
    def rows(self) -> RowModel:
        terms = () if self.of_measurements else (ResidualNetwork,)
        other_level = self._other_correlation if len(levels_of(self.fit)) > 1 else None
        return RowModel(self.table, terms, lambda: self.observed.marginal_scores, other_level)

    def methods(self) -> list[str]:
        matrix = "the inverse correlation matrix"
        if self.zeros == "L":
            matrix = f"the triangular factor of {matrix}"
        sentences = [
            "Direct dependencies were estimated with a Bayesian graphical model, after the "
            f"selection prior of Mukhopadhyay and Dass (2009), with exact zeros in {matrix} and a "
            "learned probability of a link."
        ]
        if self.settings["eta"] is None:
            sentences.append(
                "The prior of a link's size was a learned mixture of a normal and a uniform."
            )
        if self.factor_count:
            factors = counted(self.factor_count, "hidden factor")
            sentences.append(f"The model had {factors} beside the graph.")
        if self.settings.get("named"):
            pairs = counted(len(self.settings["named"]), "pair")
            sentences.append(f"The prior probability of a link was given for {pairs}.")
        if self.settings.get("listed"):
            pairs = counted(len(self.settings["listed"]), "pair")
            sentences.append(f"The prior odds of a list of {pairs} were learned.")
        return sentences

    def ranking(self, min_strength: float) -> DrawRanking:
        partials = self._with_data(self.matrices.partials_beyond(min_strength))
        return DrawRanking(partials, self.pair_count, min_strength)

    def dependence(self) -> Ranking | None:
        if not self.has_zeros:
            return None
        return DrawRanking(self._with_data(self.graph.sparse_partials), self.pair_count, None)

    def watched(self) -> list[tuple[Ranking, pd.Index]]:
        """Unless one network was chosen, those of the other level and of the lags count too."""
        dependence, names = self.dependence() if self.zeros == "W" else None, self.table.variables
        found = [(dependence, names)] if dependence else []
        for level, other in self._other_levels.items():
            rankings = [other.ranking(Query(other).strength), *(x for x, _ in other.watched())]
            found += [(x, names + f" ({level})") for x in rankings]
        if self.network is None and f"{LAGGED}matrix" in self.fit.children:
            effects = LaggedEffects(self.fit, names)
            found.append((effects.ranking(0), effects.names))
        return found

    @cached_property
    def _other_levels(self) -> dict[str, "SelectionPosterior"]:
        found = {}
        for level in levels_of(self.fit)[1:] if self.network is None else ():
            fit = with_level(self.fit, level)
            fit.attrs["network"] = level
            found[level] = SelectionPosterior(fit)
        return found

    def is_stuck(self) -> bool:
        """No link came or went, though the values stood still too, or some link was in doubt."""
        links = self.graph.links
        if not np.isin(links.shares, (0, 1)).all() or len(self.graph) < 2:
            return False
        (values, ends), odds = links.by_pair(), self._odds
        draws, optional = values.toarray(), odds.link_chance(*ends.T) < 1
        if len(ends) and not np.ptp(draws, axis=1).any():
            return True
        if ((draws.min(axis=1) < 0) & (draws.max(axis=1) > 0) & optional).any():
            return True
        if not odds.averaged:
            return False
        averaged = odds.averaged_links(*np.triu_indices(self.graph.size, 1)).mean(axis=0)
        return len(self.graph) * np.minimum(averaged, 1 - averaged).sum() > SURE_CHANGES

    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        correlation, direct = np.zeros((2, 3, len(source)))
        step = max(CHUNK_VALUES // len(self.matrices), 1)
        for part in (slice(at, at + step) for at in range(0, len(source), step)):
            ends = source[part], target[part]
            correlation[:, part] = summary(self._inverted.correlations(*ends), ci_prob)
            direct[:, part] = self.matrices.partial_summary(*ends, ci_prob)
        columns = interval_columns("correlation", correlation) | interval_columns("partial", direct)
        columns["p_link"] = self.graph.links.share_of(source, target)
        listed = self.settings.get("listed")
        if listed:
            keys = np.array(listed)[:, :2] @ [self.graph.size, 1]
            low, high = np.sort(np.array([source, target], np.int64), axis=0)
            columns["listed"] = np.isin(low * self.graph.size + high, keys)
        return columns

    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        found = {
            "correlation": self.matrices.correlations(source, target).astype(float),
            "partial": self.matrices.partials(source, target).astype(float),
            "W": self.graph.precisions.dense(source, target),
            self.zeros: self.graph.links.dense(source, target),
        }
        return {name: draws.T.reshape(*self.graph.shape, -1) for name, draws in found.items()}

    def correlation(self, columns: np.ndarray) -> np.ndarray:
        return self._inverted.mean_correlation(columns)

    def correlation_draws(self, count: int) -> np.ndarray:
        chosen = np.unique(np.linspace(0, len(self.matrices) - 1, count).astype(int))
        return correlation(np.array([self.matrices.dense(draw) for draw in chosen]))

    def centralities(
        self, communities: np.ndarray, ci_prob: float, rng: np.random.Generator
    ) -> dict[str, Centrality]:
        matrices = self.matrices if self.has_zeros else self._inverted
        explained = np.maximum(1 - 1 / matrices.precision_diagonals.T, 0)
        return matrices.centralities(communities, ci_prob) | {
            "predictability": Centrality(summary(explained, ci_prob), explained)
        }

    def loadings(self) -> np.ndarray:
        """Each variable's correlation with each hidden factor, as draw x factor x variable."""
        if not isinstance(self.whole, FactorDraws):
            return np.empty((len(self.graph), 0, self.graph.size))
        return self.whole.loadings / self.whole.sd[:, None].astype(np.float32)

    def monitored(self) -> xr.Dataset:
        draws = self._monitored()
        for level, other in self._other_levels.items():
            more = other.monitored()
            advisory = [f"{level}_{x}" for x in more.attrs.get("advisory", ())]
            draws = draws.assign({f"{level}_{name}": x for name, x in more.items()})
            draws.attrs["advisory"] = [*draws.attrs.get("advisory", ()), *advisory]
        return draws

    def _monitored(self) -> xr.Dataset:
        """With factors or a learned slab, very different numbers of weak links give the same
        edges. Those are then judged directly, and small graphs and residual ones by the rest too.
        """
        found = {**self.fit["sample_stats"].data_vars, **self.fit["posterior"].data_vars}
        draws = xr.Dataset({x: found[x] for x in ("psi", "links", "slab_sd", "lp") if x in found})
        if self.settings["eta"] is not None and self.whole is self.graph:
            return draws
        sums = {}
        if isinstance(self.whole, FactorDraws):
            sums["factor_share"] = (1 - self.whole.sd**-2).mean(axis=1)
        lenient = self.of_measurements and (bool(sums) or self.graph.size > SMALL_VARIABLES)
        advisory = [*draws, *sums] if lenient else []
        strength = Query(self).strength
        ranking = self.ranking(strength)
        sizes = np.abs(
            self.matrices.partials(*ranking.members(0, int((ranking.probability > 0.5).sum())))
        )
        sums |= {
            "edges_present": (sizes > strength).sum(axis=0),
            "edge_strength": sizes.sum(axis=0),
        }
        shaped = {k: (("chain", "draw"), x.reshape(self.graph.shape)) for k, x in sums.items()}
        return draws.assign(shaped).assign_attrs(advisory=advisory)

    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        inverted = self.whole.thinned(count)
        chosen = np.linspace(0, len(inverted) - 1, count).astype(int)
        rho = inverted.correlations(source, target)[:, chosen].T.astype(float)
        return draw_z(rng, fisher_z(rho), self.observed.pairs(source, target)[1] + 3)

    def neighbours(self) -> sparse.csr_array:
        p, partials = self.graph.size, self.graph.sparse_partials
        if self.settings["eta"] is None:  # Most links of a learned slab are too weak to matter.
            partials = partials.where(abs(partials.values) > Query(self).strength)
        often = partials.keys[partials.shares[:-1] > OFTEN]
        upper = sparse.csr_array((np.ones(len(often), bool), np.divmod(often, p)), (p, p))
        return upper + upper.T

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        return self._odds.prior_probability(source, target, min_strength)

    def refined_log_odds(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._odds.refined_log_odds(source, target, min_strength, share)

    def alternatives(self) -> list[dict[str, Any]]:
        eta, psi = self.settings["eta"], float(np.mean(self._odds.psi_draws()))
        changes: list[dict[str, Any]] = [
            {"eta": x} for x in ((1.0, 4.0) if eta is None else (eta / 2, 4 * eta))
        ]
        changes += [{"psi": x} for x in special.expit(special.logit(psi) + np.log([1 / 3, 3]))]
        if self.factor_count and self.of_measurements:
            changes.append({"factors": 0})
        return changes

    def replicates(self, rng: np.random.Generator) -> tuple[xr.DataArray, np.ndarray]:
        of_measurements = replace(self.rows, network_terms=())
        return samples.replicated_tables(self.fit, of_measurements, self.whole, rng)

    def prior_fit(
        self, count: int, rng: np.random.Generator, priors: dict[str, Any]
    ) -> xr.DataTree:
        return prior.prior_fit(self.fit, count, rng, priors)

    def exact_rows(self, source: np.ndarray, target: np.ndarray) -> Iterator[ExactRow]:
        table, settings = self.table, self.settings
        plain = table.complete and table.marginals == "normal" and not settings["own_priors"]
        plain = (
            plain
            and "zeros" in settings
            and not (settings["factors"] or settings.get("listed") or levels_of(self.fit))
        )
        if not plain or (self.zeros == "L" and settings["named"]):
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
        draws, ranking = self.fit["posterior"].to_dataset(), self.ranking(Query(self).strength)
        shown, partials = ranking.members(0, SHOWN_PAIRS), ranking.strengths
        strongest = self.matrices.partials(*shown).astype(float).T.reshape(*partials.shape, -1)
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
        pointwise = samples.log_likelihood(draws, self.table, self.whole)
        return fit if pointwise is None else with_groups(fit, log_likelihood=pointwise)

    def _other_correlation(self, names: pd.Index) -> np.ndarray:
        """The posterior mean at the other level, with any hidden factors of that level in it."""
        other = SelectionPosterior(with_level(self.fit, levels_of(self.fit)[1]))
        return other.whole.thinned(FEWEST_INVERTED).mean_correlation(
            self.variables.get_indexer(names)
        )

    @cached_property
    def _odds(self) -> Odds:
        return Odds(self)

    @cached_property
    def _inverted(self) -> PrecisionDraws:
        return self.matrices.thinned(max(INVERTED_ENTRIES // self.graph.size**2, FEWEST_INVERTED))

    def _with_data(self, partials: PairDraws) -> PairDraws:
        known = self.observed.has_data(*partials.by_pair()[1].T)
        if known.all():
            return partials
        return partials.where(sparse.diags_array(np.append(known, 0.0)) @ partials.values)


class LkjPosterior(SelectionPosterior):
    """For the dense baseline, in which every partial correlation is Beta(eta, eta) on (-1, 1)."""

    title = "LKJ"

    def methods(self) -> list[str]:
        return ["The correlation matrix had the prior of Lewandowski, Kurowicka and Joe (2009)."]

    def dependence(self) -> None:
        return None

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        return np.full(len(source), self._odds.slab.mass(min_strength or 0, 1))

    def alternatives(self) -> list[dict[str, Any]]:
        return [{"eta": self.settings["eta"] * k} for k in (0.5, 4)]
