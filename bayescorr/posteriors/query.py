"""A question put to a posterior, and the pairs that answer it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayescorr.data.labels import positions
from bayescorr.data.pair_sets import Pairs
from bayescorr.keywords import Names
from bayescorr.messages import require_choice, require_memory, require_share
from bayescorr.pairwise.kernels.cells import places_at_ends
from bayescorr.posteriors.base import HasGraph, Posterior
from bayescorr.posteriors.ranking import BATCH_ROWS, Ranking, probability_errors

# The weakest edge of interest, unless the user says otherwise.
DEFAULT_STRENGTHS = {"correlation": 0.3, "partial": 0.1}
BYTES_PER_ROW = 250
MAX_ROWS = 100_000_000
# Up to this many edges are kept once they have been found, at 16 bytes each.
KEPT_EDGES = 10_000_000
# They are handed on in batches small enough for the allocator to reuse its memory.
KEPT_BATCH = 500_000


@dataclass(frozen=True)
class Query:
    """A question put to a posterior: how strong an edge is, and how sure."""

    posterior: Posterior
    min_strength: float | None = None
    ci_prob: float = 0.95
    fdr: float = 0.05
    rule: str = "fdr"

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, "fdr", "interval")
        check_thresholds(self.min_strength, self.fdr, self.ci_prob)

    @property
    def strength(self) -> float:
        """``min_strength``, or its default."""
        return (
            DEFAULT_STRENGTHS[self.posterior.strength]
            if self.min_strength is None
            else self.min_strength
        )

    @property
    def dense_network(self) -> bool:
        """Whether all pairs within a module are edges, rather than a few direct ones."""
        posterior = self.posterior
        under_factors = posterior.of_measurements and posterior.factor_count > 0
        return posterior.table.pairs.whole and (
            posterior.strength == "correlation" or under_factors
        )

    @cached_property
    def ranking(self) -> Ranking:
        """All pairs, most probable first."""
        return self.posterior.ranking(self.strength)

    @cached_property
    def edge_classes(self) -> int:
        """How many of the ranking's classes are edges."""
        return int(self.is_edge(self.ranking.probability).sum())

    @property
    def edge_count(self) -> int:
        """The number of edges, known without listing them."""
        return int(self.ranking.counts[: self.edge_classes].sum())

    def is_edge(self, probability: np.ndarray) -> np.ndarray:
        """Whether pairs this probable are edges."""
        if self.rule == "interval":
            return probability > (1 + self.ci_prob) / 2
        return passes_fdr(probability, self.ranking.q_value(probability), self.fdr)

    def could_flip(self, probability: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Whether the call on pairs this probable would change within two Monte Carlo errors."""
        low, high = (self.is_edge(np.clip(probability + k * error, 0, 1)) for k in (-2, 2))
        return low != high

    def frame(self, source: np.ndarray, target: np.ndarray) -> pd.DataFrame:
        """The rows of these pairs."""
        names = self.posterior.variables.array
        probability = self.ranking.probability_of(source, target)
        columns = {"source": names.take(source), "target": names.take(target)}
        columns |= self.posterior.estimates(source, target, self.ci_prob)
        columns |= {"probability": probability, "q_value": self.ranking.q_value(probability)}
        columns["q_among"] = np.full(len(source), self.posterior.pair_count)
        columns["n"] = self.posterior.observed.sample_sizes(source, target)
        if isinstance(self.posterior, HasGraph):  # Its probabilities are counted from draws.
            near, columns["settled"] = probability > 0.02, np.ones(len(source), bool)
            error = probability_errors(self.ranking.probability_batches(source[near], target[near]))
            columns["settled"][near] = ~self.could_flip(probability[near], error)
        return pd.DataFrame(columns, copy=False)

    def edge_batches(self, columns: np.ndarray | None = None) -> Iterator[Pairs]:
        """The ends of the edges in order, a batch at a time: all, or those among some columns."""
        many, size = self.edge_count > KEPT_EDGES, self.ranking.size
        inside = np.isin(np.arange(size), np.arange(size) if columns is None else columns)
        for source, target in (
            self.ranking.batches(self.edge_classes) if many else self._edge_batches
        ):
            kept = slice(None) if inside.all() else inside[source] & inside[target]
            yield source[kept], target[kept]

    @cached_property
    def _edge_batches(self) -> list[Pairs]:
        ends = self.ranking.members(0, self.edge_classes)
        parts = (np.array_split(end, 1 + len(end) // KEPT_BATCH) for end in ends)
        return list(zip(*parts, strict=True))

    def edge_frames(self) -> Iterator[pd.DataFrame]:
        """The edges in order, a batch at a time."""
        return (self.frame(*batch) for batch in self.edge_batches())

    def edges(self, variables: Names | None = None) -> pd.DataFrame:
        """The edges in one table."""
        if variables is not None:
            return self._edges_among(chosen_columns(self.posterior, variables))
        instead = "Raise min_strength, lower fdr, or stream them to a file with write_edges."
        require_rows(self.edge_count, "These edges", instead)
        return pd.concat(list(self.edge_frames()), ignore_index=True)

    def top(self, count: int) -> Pairs:
        """The most probable edges, at most ``count`` of them, which must be far under a batch."""
        source, target = next(self.edge_batches())
        return source[:count], target[:count]

    def thinned(self, batches: Iterable[Pairs], count: int) -> Pairs:
        """At most ``count`` of the pairs, which come most probable first, to stand for them all.

        The most probable overall would all come from the densest cluster. Instead each sign gets
        its share, and fills it with every variable's best pair, then the next best, and so on.
        """
        seen, seen_by_sign = np.zeros((2, 2 * self.ranking.size), np.int64)
        kept, totals = [np.empty((4, 0), np.int64)] * 2, np.zeros(2, int)
        for source, target in batches:
            sign = self.ranking.is_positive(source, target)
            source, target = source.astype(np.int64), target.astype(np.int64)
            place = places_at_ends(2 * source + sign, 2 * target + sign, seen_by_sign)
            place[places_at_ends(source, target, seen) == 0] = -1
            for side in (0, 1):
                at = np.flatnonzero(sign == side)
                at = at[_least(place[at], count)]
                both = np.hstack(
                    [kept[side], [place[at], totals.sum() + at, source[at], target[at]]]
                )
                kept[side] = both[:, _least(both[0], count)]
            totals += np.bincount(sign, minlength=2)
        negative = round(count * totals[0] / max(totals.sum(), 1))
        shares = zip(kept, (negative, count - negative), strict=True)
        chosen = np.hstack([x[:, _least(x[0], share)] for x, share in shares])
        source, target = chosen[2:, np.argsort(chosen[1])]
        return source, target

    def degrees(self) -> np.ndarray:
        """Each variable's number of edges."""
        return self.ranking.degrees(self.edge_classes)

    def _edges_among(self, columns: np.ndarray) -> pd.DataFrame:
        most = min(self.edge_count, len(columns) * (len(columns) - 1) // 2)
        require_rows(most, "These edges", "Name fewer variables, or raise min_strength.")
        frames = []
        for source, target in pairs_among(self.posterior, columns):
            found = self.is_edge(self.ranking.probability_of(source, target))
            frames.append(self.frame(source[found], target[found]))
        frame = pd.concat(frames).sort_values(self.posterior.strength, key=abs, ascending=False)
        return frame.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def passes_fdr[T: (np.ndarray, pd.Series)](probability: T, q_value: T, fdr: float) -> T:
    """Which pairs are called. Sure nulls may not pad a long list of sure calls."""
    return (probability > 0.5) & (q_value <= fdr)


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the least values, in order; of equal ones, the first."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.sort(np.argpartition(values * len(values) + np.arange(len(values)), count)[:count])


def check_thresholds(min_strength: float | None, fdr: float, ci_prob: float = 0.95) -> None:
    """Refuse thresholds that are out of range."""
    require_share("min_strength", 0 if min_strength is None else min_strength, "left")
    require_share("fdr", fdr, "both")
    require_share("ci_prob", ci_prob, "neither")


def chosen_columns(posterior: Posterior, variables: Names | None) -> np.ndarray:
    """The positions of the named variables in the order given, or of all."""
    names = posterior.variables
    return np.arange(len(names)) if variables is None else pd.unique(positions(variables, names))


def all_pairs(posterior: Posterior, variables: Names | None) -> Iterator[Pairs]:
    """The pairs of the named variables, unless a table of them could not be held."""
    columns = chosen_columns(posterior, variables)
    require_rows(
        min(len(columns) * (len(columns) - 1) // 2, posterior.pair_count),
        f"The pairs of {len(columns):,} variables",
        "Ask for edges(fit), neighbors(fit, name), or a subset with variables=[...].",
    )
    return pairs_among(posterior, columns)


def pairs_among(posterior: Posterior, columns: np.ndarray) -> Iterator[Pairs]:
    """All pairs of these columns, in the table's order and in batches."""
    columns = np.sort(columns)
    step = max(1, BATCH_ROWS // max(len(columns), 1))
    for start in range(0, max(len(columns), 1), step):
        source, target = np.nonzero(columns[start : start + step, None] < columns)
        source, target = columns[start + source], columns[target]
        known = posterior.observed.contains(source, target)
        yield source[known], target[known]


def require_rows(rows: int, what: str, instead: str) -> None:
    """Refuse a table that cannot be held."""
    require_memory(rows * BYTES_PER_ROW, f"{what} are {rows:,} rows, which", instead)
    if rows > MAX_ROWS:
        raise ValueError(f"{what} are {rows:,} rows, over the limit of {MAX_ROWS:,}. {instead}")
