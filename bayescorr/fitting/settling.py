"""The one rule by which a selection fit samples until its edges are settled."""

import numpy as np

from bayescorr.convergence import MAX_DISAGREEMENT, Verdict, verdict_of
from bayescorr.fitting.chains import Chains
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.posterior import SelectionPosterior

# Each aim for a verdict's ``disagreement``, and the work that it is worth, in about microseconds.
AIMS = ((0.08, 3.5e6), (0.135, 55e6))
LEAST_GROWTH, MOST_GROWTH = 1.3, 3.0
MARGIN = 1.2


def settle(chains: Chains) -> tuple[SelectionPosterior, Verdict]:
    """Lengthen the chains, and thin them to as many draws, until the edges are settled."""
    posterior = SelectionPosterior(chains.run())
    verdict = verdict_of(Query(posterior))
    while not chains.interrupted:
        growth = next_growth(verdict, chains.work / _patience(chains))
        if growth is None:
            break
        chains.learn_edge_groups(posterior.graph.links)
        longer = chains.run(chains.effort * growth)
        if not chains.interrupted:
            posterior = SelectionPosterior(longer)
            verdict = verdict_of(Query(posterior))
    return posterior, verdict


def _patience(chains: Chains) -> float:
    """The factor by which the budgets are multiplied.

    The default prior settles sooner than a fixed slab, or else hardly at all. It can also settle on
    wide real tables, where the budget grows with the pairs to eight times the usual one.
    """
    if chains.prior.eta is not None and not chains.prior.factors:
        return 1.0
    return float(np.clip(chains.table.pair_count / 35_000, 0.6, 8))


def next_growth(verdict: Verdict, spent: float) -> float | None:
    """How many times as long the chains should become, or None if they are to stop.

    Monte Carlo errors fall as the root of the work.
    """
    if verdict.ok and verdict.disagreement > MAX_DISAGREEMENT:  # A wide fit, whose list is settled.
        return None
    for aim, budget in AIMS:
        needed = max((verdict.disagreement / aim) ** 2, 1 if verdict.ok else 1.5)
        if needed > 1 and budget / spent >= LEAST_GROWTH:
            return min(max(MARGIN * needed, LEAST_GROWTH), MOST_GROWTH, budget / spent)
    return None
