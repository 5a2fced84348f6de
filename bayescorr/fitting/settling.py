"""The one rule by which a selection fit samples until its edges are settled."""

from bayescorr.convergence import Verdict, verdict_of
from bayescorr.fitting.chains import Chains
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.selection.posterior import SelectionPosterior

# Each aim for a verdict's ``disagreement``, and the work that it is worth, in about microseconds.
AIMS = ((0.08, 3.5e6), (0.135, 55e6))
LEAST_GROWTH, MOST_GROWTH = 1.3, 3.0
MARGIN = 1.2


def settle(chains: Chains) -> tuple[SelectionPosterior, Verdict]:
    """Lengthen the chains, and thin them to as many draws, until the edges are settled."""
    verdict = verdict_of(Query(posterior := SelectionPosterior(chains.run())))
    while not chains.interrupted and (growth := next_growth(verdict, chains.work)):
        chains.learn_edge_groups(posterior.matrices.links)
        longer = chains.run(chains.effort * growth)
        if not chains.interrupted:
            verdict = verdict_of(Query(posterior := SelectionPosterior(longer)))
    return posterior, verdict


def next_growth(verdict: Verdict, spent: float) -> float | None:
    """How many times as long the chains should become, or None if they are to stop.

    Monte Carlo errors fall as the root of the work.
    """
    for aim, budget in AIMS:
        needed = max((verdict.disagreement / aim) ** 2, 1 if verdict.ok else 1.5)
        if needed > 1 and budget / spent >= LEAST_GROWTH:
            return min(max(MARGIN * needed, LEAST_GROWTH), MOST_GROWTH, budget / spent)
    return None
