"""The posterior of the pairs under the hierarchy."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from scipy import special

from bayescorr.data.labels import as_labels
from bayescorr.data.table import Table
from bayescorr.exact.quadrature import ExactHierarchy
from bayescorr.messages import counted
from bayescorr.models.hierarchy import HierarchyPrior, parent_model
from bayescorr.pairwise.blocks import Workers
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.kernels.cells import HALF
from bayescorr.pairwise.scores import Scores
from bayescorr.pairwise.summary import PairSummary
from bayescorr.posteriors.base import (
    NO_EXACT_POSTERIOR,
    Centrality,
    ExactRow,
    Posterior,
    interval_columns,
    require_priors,
)
from bayescorr.posteriors.dense_centralities import dense_centralities
from bayescorr.posteriors.hierarchy.centralities import network_draws, predictability
from bayescorr.posteriors.hierarchy.forecast import forecast
from bayescorr.posteriors.hierarchy.one_matrix import one_matrix
from bayescorr.posteriors.hierarchy.pair_function import PairFunction, parent_groups
from bayescorr.posteriors.hierarchy.ranking import CellRanking
from bayescorr.posteriors.observed import Observed
from bayescorr.rows.model import RowModel
from bayescorr.rows.terms import RemovedFactors
from bayescorr.storage.groups import assemble, settings_of, table_of
from bayescorr.storage.older_formats import built_from

PREDICTED_PAIRS = 5_000
EXACT_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


class ScoredPairs(Observed):
    """The scores that a fit of the hierarchy holds."""

    def __init__(self, table: Table, functions: dict[str, PairFunction]) -> None:
        super().__init__(table)
        self.functions = functions

    @cached_property
    def marginal_scores(self) -> Scores:
        marginal = self.functions.get("correlation")
        return marginal.scores if marginal else super().marginal_scores

    @cached_property
    def scores(self) -> Scores:
        return (
            self.functions["partial"].scores
            if "partial" in self.functions
            else self.marginal_scores
        )

    def has_data(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.pairs(source, target)[1] > 0


def fit_of_trace(trace: xr.DataTree, name: str, record: dict[str, Any]) -> xr.DataTree:
    """The fit behind a bare trace of ``hierarchy_model``."""
    built = built_from(trace, name)
    assert built is not None
    table, settings = built
    pairs, *_ = HierarchyPrior.of(settings).summaries(table)
    groups = parent_groups(trace["posterior"].to_dataset(), pairs, np.random.default_rng(0))
    groups["sample_stats"] = trace["sample_stats"].to_dataset()
    return assemble(groups, table, model="hierarchy", own_priors=True, **settings)


def networks(fit: xr.DataTree) -> list[str]:
    """A fit of partial correlations also holds the marginal ones, in groups named ``marginal_``."""
    measure = settings_of(fit)["measure"]
    return [measure, "marginal"] if "marginal_posterior" in fit.children else [measure]


class HierarchyPosterior(Posterior):
    """Each pair's posterior follows from its own score and the draws of the parent."""

    title = "Hierarchy"

    def __init__(self, fit: xr.DataTree, workers: Workers = Workers()) -> None:
        super().__init__(fit, workers)
        if self.settings["given"] is not None:
            scored = as_labels(fit["scores"].to_dataset()["feature"].values)
            self.table = self.table.columns(self.table.variables.isin(scored))
        self.prefixes = {"correlation": "marginal_"} if len(networks(fit)) > 1 else {}
        if (self.network or self.settings["measure"]) == "partial":
            self.prefixes["partial"] = ""
        self.prefixes = self.prefixes or {"correlation": ""}
        self.functions = {k: PairFunction(fit, x, self.table) for k, x in self.prefixes.items()}
        *_, (self.strength, self.function) = self.functions.items()
        self.pair_count = self.table.pair_count
        self.of_measurements = not self.settings["factors"]
        self.observed = ScoredPairs(self.table, self.functions)
        if self.function.counts.sum() != self.pair_count:
            raise ValueError(
                "The fit's pairs no longer match its table. Select only chains and draws from a "
                "fit, and choose variables with variables=[...]."
            )

    @cached_property
    def rows(self) -> RowModel:
        terms = () if self.of_measurements else (RemovedFactors,)
        return RowModel(self.table, terms, lambda: self.observed.marginal_scores)

    def methods(self) -> list[str]:
        measure = "partial correlations" if self.strength == "partial" else "correlations"
        parent = (
            "a normal" if self.settings["parent"] == "normal" else "a mixture of normals as the"
        )
        sentence = (
            f"The {measure} were estimated with an exchangeable Bayesian hierarchy on their "
            f"Fisher transforms, after Zhu and Hero (2007), with {parent} parent distribution"
        )
        if self.factor_count:
            sentence += f", after removing {counted(self.factor_count, 'hidden factor')}"
        return [f"{sentence}."]

    def forecast(
        self, n: int, strength: float, fdr: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return forecast(self.function, len(self.table.samples), n, strength, fdr, rng)

    def ranking(self, min_strength: float) -> CellRanking:
        return CellRanking(self.function, min_strength, self.workers)

    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        columns: dict[str, np.ndarray] = {}
        for name, function in self.functions.items():
            r, dof = function.scores.pairs(source, target)
            columns |= interval_columns(name, function.summarize(r, dof, ci_prob))
        return columns

    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        found = {}
        for name, function in self.functions.items():
            parent = function.parent_of(function.draws)
            r, dof = function.scores.pairs(source, target)
            effects = [
                parent.draw_effect(rng, *pair) for pair in zip(fisher_z(r), dof, strict=True)
            ]
            found[name] = np.tanh(effects).T.reshape(function.draws.sizes["chain"], -1, len(r))
        return found

    def correlation(self, columns: np.ndarray) -> np.ndarray:
        if "correlation" not in self.functions:
            raise ValueError("This trace holds only partial correlations. Use fit_hierarchy.")
        if not self.table.pairs.whole:
            raise ValueError("A fit with against= has no pairs within either table, and no matrix.")
        return one_matrix(self.functions["correlation"], columns)

    def centralities(
        self, communities: np.ndarray, ci_prob: float, rng: np.random.Generator
    ) -> dict[str, Centrality]:
        found = dense_centralities(*network_draws(self.function, rng), communities, ci_prob)
        if not self.table.pairs.whole:
            return found
        matrix = self.correlation(np.arange(len(communities)))
        dof = self.observed.marginal_scores.tile(slice(None), slice(None))[1]
        dof = np.asarray(dof) / float(self.function.stored["tail_inflation"])
        return found | {"predictability": Centrality(predictability(matrix, dof, ci_prob), None)}

    def loadings(self) -> np.ndarray:
        if self.of_measurements:
            return np.empty((1, 0, len(self.table.variables)))
        return self.fit["factors"].to_dataset()["loadings"].values[None]

    def monitored(self) -> xr.Dataset:
        draws = self.function.draws
        lp = self.fit[f"{self.prefixes[self.strength]}sample_stats"]["lp"]
        if "beta" in draws:
            return draws[["alpha", "beta"]].assign(lp=lp)
        stored = self.function.stored
        weights = draws["logits"].copy(data=special.softmax(draws["logits"].values, axis=-1))
        mean = weights.dot(stored["component_mean"])
        square = weights.dot(stored["component_mean"] ** 2 + stored["component_sd"] ** 2)
        return xr.Dataset({"parent_mean": mean, "parent_sd": np.sqrt(square - mean**2), "lp": lp})

    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        draws = self.function.draws
        chosen = np.linspace(0, draws.sizes["draw"] - 1, -(-count // draws.sizes["chain"]))
        parent = self.function.parent_of(draws.isel(draw=chosen.astype(int)))
        return parent.draw_z(rng, self.observed.pairs(source, target)[1])[:count]

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        below, above = self.function.tails(np.array([HALF]), min_strength or 0)[:, 0]
        tails = self.function.tails(self.function.cells_of(source, target), min_strength or 0)
        return np.where(tails[0] > tails[1], below, above)

    def alternatives(self) -> list[dict[str, Any]]:
        return [{"parent": "normal" if self.settings["parent"] == "mixture" else "mixture"}]

    def replicates(self, rng: np.random.Generator) -> tuple[xr.DataArray, np.ndarray]:
        source, target = self.observed.some_pairs(PREDICTED_PAIRS)
        r, dof = self.observed.pairs(source, target)
        observed = xr.DataArray(
            fisher_z(r), {"pair": self.table.pair_labels(source, target)}, name="z"
        )
        return observed, self.function.parent_of(self.function.draws).draw_z(rng, dof)

    def prior_fit(
        self, count: int, rng: np.random.Generator, priors: dict[str, Any]
    ) -> xr.DataTree:
        require_priors(priors, [name for name in ("alpha", "beta") if name in self.function.draws])
        pairs = self._summary()
        model = parent_model(pairs, self.settings["parent"], **priors)
        names = [rv.name for rv in model.free_RVs]
        draws = pm.sample_prior_predictive(count, model, names, rng)["prior"].to_dataset()
        settings = self.settings | {"measure": self.network or self.settings["measure"]}
        return assemble(parent_groups(draws, pairs, rng), table_of(self.fit), **settings)

    def exact_rows(self, source: np.ndarray, target: np.ndarray) -> Iterator[ExactRow]:
        if self.settings["parent"] != "normal" or self.settings["own_priors"]:
            raise ValueError(NO_EXACT_POSTERIOR)
        exact, draws = ExactHierarchy(self._summary().groups), self.function.draws
        quantities = {
            "alpha": (draws["alpha"].values, exact.alpha_cdf),
            "beta": (draws["beta"].values, exact.beta_cdf),
        }
        effects = self.draws(source, target, np.random.default_rng(0))[self.strength]
        effects, (r, dof) = (
            np.arctanh(effects.clip(-1 + 1e-16, 1 - 1e-16)),
            self.observed.pairs(source, target),
        )
        for at, label in enumerate(self.table.pair_labels(source, target)):
            cdf = partial(
                exact.effect_cdf, z=float(fisher_z(r[at])), variance=1 / max(dof[at], 1e-30)
            )
            quantities[f"Gamma[{label}]"] = effects[..., at], cdf
        for name, (values, cdf_of) in quantities.items():
            for level in EXACT_LEVELS:
                cut = exact.quantile(cdf_of, level)
                yield f"P({name} < {cut:.6g})", values < cut, level, 0.0

    def _summary(self) -> PairSummary:
        loadings = None if self.of_measurements else self.loadings()[0]
        return PairSummary(self.table, self.function.scores, loadings=loadings)
