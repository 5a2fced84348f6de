"""The posterior of ``normal_hierarchy``, whose estimates need not come from one table."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.pair_sets import Pairs
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.base import Centrality, Posterior, interval_columns
from bayescorr.posteriors.hierarchy.one_matrix import raised_spectrum
from bayescorr.posteriors.hierarchy.parents import NormalParent
from bayescorr.posteriors.observed import Observed
from bayescorr.posteriors.pair_draws import DrawRanking, PairDraws, centrality_draws, summary
from bayescorr.storage.groups import assemble

# The target of an estimate whose label does not name a pair, such as a study in a meta-analysis.
NO_TARGET = "effect"
LEAST_EIGENVALUE = 0.01


def fit_of_trace(trace: xr.DataTree, name: str, record: dict[str, Any]) -> xr.DataTree:
    """The fit behind a bare trace of ``normal_hierarchy``."""
    labels = as_labels(trace["posterior"].to_dataset()["pair"].values)
    ends = [label.split(" ~ ") for label in labels]
    if any(len(set(x)) != 2 for x in ends) or len(set(map(frozenset, ends))) < len(ends):
        names = kept_apart(labels.append(pd.Index([NO_TARGET])))
        places = np.ravel([(at, len(labels)) for at in range(len(labels))])
    else:
        places, names = pd.factorize(np.ravel(ends))
    listed = {"source": places[::2], "target": places[1::2]}
    listed |= {"z": np.asarray(trace["observed_data"]["z"]), "variance": record["variance"]}
    groups = {group: trace[group].to_dataset() for group in ("posterior", "sample_stats")}
    groups["listed"] = xr.Dataset({key: ("pair", x) for key, x in listed.items()})
    table = SummaryTable.of(np.empty((0, len(names))), as_labels(names))
    return assemble(groups, table, model="listed", own_priors=True)


class ListedPairs(Observed):
    """The estimates that the user gave."""

    def __init__(self, table: Table, listed: xr.Dataset) -> None:
        super().__init__(table)
        self.listed, self.ends = listed, (listed["source"].values, listed["target"].values)
        self.index = pd.MultiIndex.from_arrays(np.sort(self.ends, axis=0))

    def contains(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.places(source, target) >= 0

    def some_pairs(self, most: int) -> Pairs:
        return self.ends[0][:most], self.ends[1][:most]

    def pairs(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = self.places(source, target)
        return np.tanh(self.listed["z"].values[at]), 1 / self.listed["variance"].values[at]

    marginal = pairs

    def sample_sizes(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.rint(self.pairs(source, target)[1] + 3).astype(int)

    def places(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.index.get_indexer(pd.MultiIndex.from_arrays(np.sort([source, target], axis=0)))


class ListedPosterior(Posterior):
    """Only the listed pairs exist. Labels such as ``"a ~ b"`` name their two variables."""

    title, strength = "Normal hierarchy", "correlation"

    def __init__(self, fit: xr.DataTree, workers: Workers = Workers()) -> None:
        super().__init__(fit, workers)
        draws = fit["posterior"].to_dataset()
        self.observed = self.listed = listed = ListedPairs(self.table, fit["listed"].to_dataset())
        self.parent, effects = NormalParent(draws), np.tanh(draws["Gamma"].values)
        draw, pair = np.divmod(np.arange(effects.size), effects.shape[-1])
        ends, size = (listed.ends[0][pair], listed.ends[1][pair]), len(self.table.variables)
        self.effects = PairDraws.of(ends, draw, effects.ravel(), size, effects.shape[:2])
        self.pair_count = effects.shape[-1]

    def ranking(self, min_strength: float) -> DrawRanking:
        return DrawRanking(self.effects, self.pair_count, min_strength)

    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        return interval_columns("correlation", summary(self.effects.dense(source, target), ci_prob))

    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        draws = self.effects.dense(source, target)
        return {"correlation": draws.T.reshape(*self.effects.shape, -1)}

    def correlation(self, columns: np.ndarray) -> np.ndarray:
        means = np.append(self.effects.values.mean(axis=1)[:-1], np.tanh(self.parent.alpha).mean())
        matrix = means[self.effects.rows(columns[:, None], columns)]
        np.fill_diagonal(matrix, 1)
        return raised_spectrum(matrix, LEAST_EIGENVALUE)

    def centralities(
        self, communities: np.ndarray, ci_prob: float, rng: np.random.Generator
    ) -> dict[str, Centrality]:
        draws = centrality_draws(self.effects, communities)
        return {name: Centrality(summary(x, ci_prob), x) for name, x in draws.items()}

    def monitored(self) -> xr.Dataset:
        return self.fit["posterior"].to_dataset()[["alpha", "beta"]]

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        beta, cut = self.parent.beta, np.arctanh(min_strength or 0)
        alpha = self._means(source, target)
        below, above = (
            special.ndtr((sign * alpha - cut) / beta[:, None]).mean(axis=0) for sign in (-1, 1)
        )
        return np.where(self.effects.dense(source, target).mean(axis=1) < 0, below, above)

    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        draws = self.parent.draw_z(rng, self.observed.pairs(source, target)[1])
        draws += self._means(source, target) - self.parent.alpha[:, None]
        return draws[np.linspace(0, len(draws) - 1, count).astype(int)]

    def titled(self, table: pd.DataFrame) -> pd.DataFrame:
        if not (table["target"] == NO_TARGET).all():
            return table
        return table.drop(columns="target").rename(columns={"source": "study"})

    def pair_labels(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        labels = pd.Index(super().pair_labels(source, target))
        return labels.str.removesuffix(f" ~ {NO_TARGET}").to_numpy(object)

    def _means(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Those of the effects' prior, as draw x pair."""
        draws = self.fit["posterior"].to_dataset()
        if "mean" not in draws:
            return self.parent.alpha[:, None]
        return draws["mean"].values.reshape(-1, self.pair_count)[
            :, self.listed.places(source, target)
        ]
