"""The state of one chain of the selection sampler with estimated scales."""

from typing import NamedTuple, Self

import numpy as np

from bayescorr.numerics.algebra import random_index
from bayescorr.numerics.compiled import inner_kernel

MOVES = (
    "remove_zero",
    "add_zero",
    "zero_unchanged",
    "choose_parent",
    "rewire",
    "reverse",
    "exchange",
    "batch",
)
REMOVE_ZERO, ADD_ZERO, ZERO_UNCHANGED, CHOOSE_PARENT, REWIRE, REVERSE, EXCHANGE, BATCH = range(8)
TRIED, ACCEPTED = range(2)  # The columns of a tally.
MOST_PARENTS = 200  # This bounds the surrogate's tables. The column moves have no such limit.
LOG_ODDS_LIMIT = 30  # Proposals clip log odds here, so that no choice becomes impossible.
SLOTS = 32  # The length of each variable's list of likely neighbours.
BLIND_SHARE = 0.3  # This share of partners ignores the list, so that any link can be proposed.


class Target(NamedTuple):
    """The data and the prior."""

    correlation: np.ndarray  # the sample correlations, S / m
    dof: float  # m
    eta: float
    evidence: np.ndarray  # see surrogate.evidence_table
    named_odds: np.ndarray  # log odds of links, NaN where psi applies; 0 x 0 if it always does
    odds: np.ndarray  # the log odds of psi, in an array so that it can change
    free_order: bool


class Candidates(NamedTuple):
    """What the informed move works out for every variable, given the parents that it keeps."""

    variance: np.ndarray  # its residual variance
    covariance: np.ndarray  # its residual covariance with the child
    unexplained: np.ndarray  # one minus its squared partial correlation with the child
    fit: np.ndarray  # its approximate evidence, relative to the best candidate's
    weight: np.ndarray  # its weight in the proposal
    eliminated: np.ndarray  # kept parent x variable: covariances given the earlier kept parents

    @classmethod
    def empty(cls, p: int) -> Self:
        """Room for p candidates."""
        variance, covariance, unexplained, fit, weight = np.zeros((5, p))
        eliminated = np.zeros((min(p, MOST_PARENTS), p))
        return cls(variance, covariance, unexplained, fit, weight, eliminated)


class Scratch(NamedTuple):
    """The proposals' memory, and work space, since the inner kernels cannot make arrays."""

    score: np.ndarray  # each column's current surrogate score
    partners: np.ndarray  # variable x slot: likely neighbours, with repeats
    turns: np.ndarray  # the variables at which moves start, with repeats
    turn_counts: np.ndarray  # how often each is repeated
    tally: np.ndarray  # move x (TRIED, ACCEPTED)

    # These last for one move.
    block: np.ndarray  # the small matrix that is being factorised
    new_parents: np.ndarray  # the parents proposed for a column
    second_parents: np.ndarray  # those for a second column, if the move changes two
    pool: np.ndarray  # the union of two sets of parents
    pool_regression: np.ndarray  # the regression of a link's two ends on the pool
    affected: np.ndarray  # the columns that an exchange changes
    affected_scores: np.ndarray
    errors: np.ndarray  # by variable: the normal errors behind a column's slopes
    innovations: np.ndarray  # by place in the pool: those errors made uncorrelated
    old_slopes: np.ndarray  # a column's slopes before a column move
    residual_weights: np.ndarray  # a column's slopes, followed by -1
    candidates: Candidates

    # These last for one batch, so that it can be undone.
    touched: np.ndarray  # which columns the batch has changed
    saved_size: np.ndarray
    saved_parents: np.ndarray
    saved_keys: np.ndarray
    saved_noise: np.ndarray
    saved_score: np.ndarray

    @classmethod
    def empty(cls, partners: np.ndarray, turn_counts: np.ndarray, tally: np.ndarray) -> Self:
        """Work space for as many variables as ``partners`` has rows."""
        p = len(partners)
        room = p + 2  # A list of parents may be followed by both ends of a link.
        return cls(
            score=np.zeros(p),
            partners=partners,
            turns=np.repeat(np.arange(p), turn_counts),
            turn_counts=turn_counts.astype(float),
            tally=tally,
            block=np.zeros((room, room)),
            new_parents=np.zeros(room, np.int32),
            second_parents=np.zeros(room, np.int32),
            pool=np.zeros(room, np.int32),
            pool_regression=np.zeros((room, room)),
            affected=np.zeros(room, np.int32),
            affected_scores=np.zeros(room),
            errors=np.zeros(room),
            innovations=np.zeros(room),
            old_slopes=np.zeros(room),
            residual_weights=np.zeros(room),
            candidates=Candidates.empty(p),
            touched=np.zeros(p, np.bool_),
            saved_size=np.zeros(p, np.int32),
            saved_parents=np.zeros((p, p), np.int32),
            saved_keys=np.zeros(p),
            saved_noise=np.zeros(p),
            saved_score=np.zeros(p),
        )


def first_partners(correlation: np.ndarray) -> np.ndarray:
    """Each variable's most correlated others, repeated if there are too few."""
    strongest = np.argsort(-np.abs(correlation), axis=1)[:, 1 : SLOTS // 2 + 1]
    return np.ascontiguousarray(strongest[:, np.arange(SLOTS) % strongest.shape[1]], dtype=np.int32)


@inner_kernel
def link_odds(target: Target, a: int, b: int) -> float:
    """The prior log odds of a link."""
    if len(target.named_odds) and not np.isnan(target.named_odds[a, b]):
        return target.named_odds[a, b]
    return target.odds[0]


@inner_kernel
def draw_partner(rng: np.random.Generator, partners: np.ndarray, variable: int) -> int:
    """Draw any variable with probability ``BLIND_SHARE``, and otherwise a listed neighbour."""
    u = rng.random()
    if u < BLIND_SHARE:
        return min(int(u / BLIND_SHARE * len(partners)), len(partners) - 1)
    return partners[variable, min(int((u - BLIND_SHARE) / (1 - BLIND_SHARE) * SLOTS), SLOTS - 1)]


@inner_kernel
def partner_chance(partners: np.ndarray, variable: int, partner: int) -> float:
    """The probability that :func:`draw_partner` gives this partner.

    It is s / p + (1 - s) c / ``SLOTS``, for the blind share s and a partner that fills c slots.
    """
    count = 0
    for slot in range(SLOTS):
        count += partners[variable, slot] == partner
    return BLIND_SHARE / len(partners) + (1 - BLIND_SHARE) * count / SLOTS


@inner_kernel
def remember_partners(rng: np.random.Generator, partners: np.ndarray, a: int, b: int) -> None:
    """Make a pair more likely to be proposed, unless it already is. Only for the warm-up."""
    for variable, partner in ((a, b), (b, a)):
        if partner_chance(partners, variable, partner) < 3 * (1 - BLIND_SHARE) / SLOTS:
            partners[variable, random_index(rng, SLOTS)] = partner
