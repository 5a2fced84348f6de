"""The prior and the posterior odds of a pair, from which ``evidence`` takes its Bayes factor."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.scores import conditional_z
from bayescorr.posteriors.ranking import probability_errors
from bayescorr.posteriors.selection.prior_odds import (
    Slab,
    allowed_masses,
    cholesky_tails,
    jeffreys_log_factor,
    own_psi_without_pair,
    psi_without_pair,
)

if TYPE_CHECKING:
    from bayescorr.posteriors.selection.posterior import SelectionPosterior

# Fewer draws than this say too little of a probability to count them.
FEWEST_COUNTED = 10


class Odds:
    """``averaged`` says whether the fit holds the mean conditional probabilities of its links."""

    def __init__(self, posterior: "SelectionPosterior") -> None:
        self.posterior, self.graph = posterior, posterior.graph
        self.settings, self.draws = posterior.settings, posterior.fit["posterior"].to_dataset()
        self.averaged = "links" in posterior.fit.children

    def prior_probability(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        """Each pair's probability of being an edge, given all pairs but itself."""
        if not self.settings.get("odds_known", True):
            raise ValueError(
                "A Potential bears on this matrix, and may have changed the prior odds of its "
                "edges, so there is no Bayes factor. Put what you know of the pairs in psi=, or "
                "use the probabilities of pairs(fit)."
            )
        if not self.posterior.has_zeros:  # The pairs are exchangeable, so the others tell.
            ranking = self.posterior.ranking(min_strength or 0)
            others = ranking.probability @ ranking.counts - ranking.probability_of(source, target)
            share = (others + 1) / (2 * self.posterior.pair_count + 2)
            return np.where(self._has_own_odds(source, target), np.nan, share)
        chance = self.link_chance(source, target)
        if self.posterior.zeros == "L":
            typical = self.graph.links.shares.sum() / self.posterior.pair_count
            tails = cholesky_tails(self.graph.size, typical, self.settings["eta"], min_strength)
            return chance * tails[0] + (1 - chance) * tails[1]
        allowed, below, above = allowed_masses(
            self.graph, self.slab, source, target, min_strength or 0
        )
        tested = allowed
        if min_strength is not None:
            positive = self.posterior.ranking(min_strength).is_positive(source, target)
            tested = np.where(positive, above, below)
        return chance * tested / (chance * allowed + (1 - chance))

    def refined_log_odds(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None, share: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As in ``HasGraph``: for pairs that are in few of the draws, or in all."""
        log_odds, error = np.full(len(source), np.nan), np.ones(len(source))
        rare = share < (0.5 if self.averaged else FEWEST_COUNTED / len(self.graph))
        sure = (share == 1) | (rare & (not self.averaged))
        log_odds[sure] = self._large_sample_log_odds(source[sure], target[sure], min_strength)
        log_odds[share == 1] = np.fmax(log_odds[share == 1], np.log(2 * len(self.graph) - 1))
        if self.averaged:
            by_chain = self.averaged_links(source[rare], target[rare]).clip(1e-30, 1 - 1e-7)
            linked = probability = by_chain.mean(axis=0)
            spread = np.nan_to_num(
                probability_errors(by_chain[:, None]) / (linked * (1 - linked)), nan=1
            )
            if min_strength is not None:
                probability, counted = self._beyond(
                    source[rare], target[rare], min_strength, linked
                )
                spread = np.hypot(spread, counted)
            log_odds[rare], error[rare] = special.logit(probability), spread
        return log_odds, error

    @cached_property
    def slab(self) -> Slab:
        """The prior of a link's partial correlation."""
        return Slab.of(self.draws, self.settings["eta"], self.graph.size)

    def averaged_links(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The column moves' mean conditional probabilities of these links, as chain x pair."""
        stored = self.posterior.fit["links"].to_dataset()
        return stored["probability"].values[:, self._places(source, target)].astype(float)

    def _places(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        i, j = np.sort(np.array([source, target], np.int64), axis=0)
        return i * (2 * self.graph.size - i - 3) // 2 + j - 1

    def _beyond(
        self, source: np.ndarray, target: np.ndarray, strength: float, linked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """P(beyond the strength) given the probability of a link, and the error of its log.

        The shares that are beyond it, of the draws with the link and of those without, are counted.
        The slab's own share counts as one more draw with it.
        """
        ranking, links = self.posterior.ranking(strength), self.graph.links
        present = links.values[links.rows(source, target)] != 0
        count, rows = present.sum(axis=1), ranking.strengths.rows(source, target)
        sides = [side.values[rows] for side in ranking.sides]
        with_link = np.array([side.multiply(present).sum(axis=1) for side in sides])
        without = np.array([side.sum(axis=1) for side in sides]) - with_link
        found = linked * (with_link + self.slab.mass(strength, 1)) / (count + 1)
        unlinked = np.maximum(len(self.graph) - count, 1)
        if not self.posterior.has_zeros:  # Factors can take it there, though no draw shows it.
            without = np.maximum(without, 0.5)
        found += (1 - linked) * without / unlinked
        counted = (with_link + without).max(axis=0)
        return found.max(axis=0).clip(1e-300, 1 - 1e-16), (1 + counted) ** -0.5

    def _large_sample_log_odds(
        self, source: np.ndarray, target: np.ndarray, min_strength: float | None
    ) -> np.ndarray:
        """From Jeffreys' Bayes factor given both ends' neighbours. Hidden factors cannot be held
        fixed, so with them the draws' mean and sd take the place of the sample's.
        """
        if self.posterior.whole is not self.graph:
            draws = fisher_z(self.posterior.matrices.partials(source, target).astype(float))
            z, dof = draws.mean(axis=1), 1 / np.maximum(draws.var(axis=1), 1e-12)
        elif len(self.posterior.table.samples):
            z, dof = conditional_z(
                self.posterior.observed.scores, self.posterior.neighbours(), source, target
            )
        else:
            return np.full(len(source), np.nan)
        chance = self.link_chance(source, target).clip(1e-300, 1 - 1e-16)
        linked = special.logit(chance) + jeffreys_log_factor(z, dof, self.slab)
        linked = linked if self.posterior.has_zeros else np.inf
        if min_strength is not None:
            beyond = (np.abs(z) - np.arctanh(min_strength)) * np.sqrt(dof)
            linked = special.log_ndtr(beyond) - np.logaddexp(-linked, special.log_ndtr(-beyond))
        return np.where(dof > 0, linked, np.nan)

    def psi_draws(self) -> np.ndarray:
        """Those of psi, or its fixed value."""
        return np.ravel(
            self.draws["psi"] if "psi" in self.draws else self.settings.get("psi", np.nan)
        )

    def _has_own_odds(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Which pairs ``prior_edges`` names. Their odds are known for the residual network only."""
        rows = np.vstack(
            [np.reshape(self.settings.get(x, ()), (-1, 3)) for x in ("named", "listed")]
        )
        return np.isin(self._places(source, target), self._places(*rows.T[:2]))

    def link_chance(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Each pair's prior probability of a link, before the restriction on W."""
        if "named" not in self.settings:  # The dense baseline has every link.
            return np.ones(len(source))
        share, places = (
            self.graph.links.share_of(source, target),
            pd.Index(self._places(source, target)),
        )
        if "pair_priors" in self.posterior.fit.children:
            chance = own_psi_without_pair(
                np.asarray(self.posterior.fit["pair_priors"]["psi"])[:, places], share
            )
        else:
            chance = psi_without_pair(self.psi_draws(), share)
        for kind in ("named", "listed"):
            *ends, values = np.reshape(self.settings.get(kind, ()), (-1, 3)).T
            at = pd.Index(self._places(*ends)).get_indexer(places)
            if kind == "listed" and len(values):
                log_odds = special.logit(self.draws["list_psi"].values).mean()
                values = special.expit(log_odds + self.draws["list_slope"].values.mean() * values)
            chance[at >= 0] = values[at[at >= 0]]
        return chance
