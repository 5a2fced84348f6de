"""What a model must say about its pairs, and what it may. Results and plots ask nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayescorr.messages import listing
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.observed import Observed
from bayescorr.posteriors.ranking import Ranking
from bayescorr.rows.model import RowModel
from bayescorr.storage.groups import has_log_likelihood, settings_of, table_of

# A quantity's name, its draws as chain x draw, their exact mean, and that mean's own error.
type ExactRow = tuple[str, np.ndarray, float, float]

CENTRALITIES = ("strength", "expected_influence", "bridge_strength")
NO_EXACT_POSTERIOR = (
    'The exact posterior is known only for parent="normal", and for selection on a small, '
    "complete table with normal margins, both without priors of your own."
)


class Centrality(NamedTuple):
    """One centrality of every variable."""

    summary: np.ndarray  # rows of estimates and of interval ends
    draws: np.ndarray | None  # variable x draw, if they are joint


class Posterior(ABC):
    """The posterior of the pairs of one network of a fit. Pairs are arrays of column positions.

    Analyses reach the data only through :attr:`rows`. The ``table`` and the ``settings`` are for
    the layers below them.

    Attributes
    ----------
    title : str
        The model's name in a sentence.
    strength : {"correlation", "partial"}
        The measure on which edges are called.
    network : str or None
        The network that ``var_name`` chose, if it chose any.
    of_measurements : bool
        Whether that is the network of the variables as they were measured, and so can predict them.
    """

    title: str
    strength: str
    of_measurements = True

    def __init__(self, fit: xr.DataTree, workers: Workers = Workers()) -> None:
        self.fit, self.workers, self.network = fit, workers, fit.attrs.get("network")
        self.table, self.settings = table_of(fit), settings_of(fit)
        self.pair_count, self.observed = self.table.pair_count, Observed(self.table)

    @property
    def variables(self) -> pd.Index:
        """Their names."""
        return self.table.variables

    @property
    def has_all_pairs(self) -> bool:
        """Whether the fit is about all pairs, and not only those between two tables."""
        return self.table.pairs.whole

    @property
    def factor_count(self) -> int:
        """The number of hidden factors in the model."""
        return self.settings.get("factors", 0)

    @property
    def draw_shape(self) -> tuple[int, int]:
        """The numbers of chains, and of draws in each."""
        sizes = self.fit["posterior"].sizes
        return sizes["chain"], sizes["draw"]

    @property
    def has_log_likelihood(self) -> bool:
        """Whether the fit holds one by sample."""
        return has_log_likelihood(self.fit)

    @cached_property
    def rows(self) -> RowModel:
        """How the observed cells arise from this network's normal rows."""
        return RowModel(self.table, own_scores=lambda: self.observed.marginal_scores)

    def methods(self) -> list[str]:
        """The model in a few sentences, as for a paper."""
        return [f"The model was the {self.title} model."]

    def titled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of pairs as the user is to see it."""
        return table

    def pair_labels(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Likewise their labels."""
        return self.table.pair_labels(source, target)

    @abstractmethod
    def ranking(self, min_strength: float) -> Ranking:
        """The pairs by the probability that their strength is beyond ``min_strength``."""

    @abstractmethod
    def estimates(
        self, source: np.ndarray, target: np.ndarray, ci_prob: float
    ) -> dict[str, np.ndarray]:
        """Posterior means and equal-tailed intervals, by column name."""

    @abstractmethod
    def draws(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Draws as chain x draw x pair, by measure."""

    @abstractmethod
    def correlation(self, columns: np.ndarray) -> np.ndarray:
        """One positive definite correlation matrix of these variables."""

    @abstractmethod
    def centralities(
        self, communities: np.ndarray, ci_prob: float, rng: np.random.Generator
    ) -> dict[str, Centrality]:
        """Each centrality by name, given each variable's community."""

    @abstractmethod
    def monitored(self) -> xr.Dataset:
        """The few quantities whose chains tell whether the fit has converged.

        Those that the attribute ``advisory`` lists are reported, but do not fail it.
        """

    @abstractmethod
    def replicated_z(
        self, source: np.ndarray, target: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        """The z of pairs like these in a new study, as replicate x pair."""

    @abstractmethod
    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        """Each pair's probability of being an edge, given all pairs but itself."""


@runtime_checkable
class HasGraph(Protocol):
    """A model with joint draws of a whole matrix, and of the graph of its non-zero entries."""

    def dependence(self) -> Ranking | None:
        """The pairs by the probability that their strength is not zero, if it ever is."""

    def watched(self) -> list[tuple[Ranking, pd.Index]]:
        """The probabilities, beside those of the edges, that must settle; and their ends' names."""

    def neighbours(self) -> sparse.csr_array:
        """For each variable, the others that matter to the strength of its pairs."""

    def is_stuck(self) -> bool:
        """Whether the graph never moved, though it should have."""

    def refined_log_odds(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Posterior log odds and their errors, or NaN where the ``share`` of the draws will do."""

    def correlation_draws(self, count: int) -> np.ndarray:
        """At most so many whole correlation matrices, evenly spaced among the draws."""


@runtime_checkable
class HasFactors(Protocol):
    """A model that can have hidden factors."""

    def loadings(self) -> np.ndarray:
        """Each variable's correlation with each factor, as draw x factor x variable."""


@runtime_checkable
class Simulates(Protocol):
    """A model that can simulate its data."""

    def replicates(self, rng: np.random.Generator) -> tuple[xr.DataArray, np.ndarray]:
        """The observed data, and a replicate of them from each draw."""

    def prior_fit(
        self, count: int, rng: np.random.Generator, priors: dict[str, Any]
    ) -> xr.DataTree:
        """The fit with draws of the prior as its posterior. ``priors`` replace flat ones."""


@runtime_checkable
class HasExactPosterior(Protocol):
    """A model whose posterior can be found without sampling, at least for some fits."""

    def exact_rows(self, source: np.ndarray, target: np.ndarray) -> Iterator[ExactRow]:
        """Quantities whose posterior means are known."""


@runtime_checkable
class Forecasts(Protocol):
    """A model that can tell what a new study would find without fitting one."""

    def forecast(
        self, n: int, strength: float, fdr: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the number of edges that n samples would list, and of their power."""


@runtime_checkable
class Refittable(Protocol):
    """A model that the registry can fit again."""

    def alternatives(self) -> list[dict[str, Any]]:
        """Changes of the settings that show how much the prior matters."""


def require_priors(given: dict[str, Any], needed: list[str]) -> None:
    """Refuse prior draws unless exactly the needed priors are given."""
    if set(given) != set(needed):
        raise ValueError(
            "Nothing can be drawn from a flat prior, and a fit cannot hold your own. This one "
            f"needs a proper prior for {listing(needed) or 'nothing'}, as in "
            f"sigma=pm.HalfNormal.dist(1); got {listing(given) or 'none'}."
        )


def interval_columns(name: str, summary: np.ndarray) -> dict[str, np.ndarray]:
    """Name the rows mean, low and high."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), summary, strict=True))
