"""The moves on W given the sums of squares of normal rows."""

from typing import Any

import numpy as np
from pymc.blocking import PointType
from scipy import special
from scipy.spatial.distance import squareform

from bayescorr.distributions.listed_edges import is_informative
from bayescorr.numerics.slabs import slab_family
from bayescorr.numerics.sparse_roots import (
    Elimination,
    nonzero_entries,
    solve_with_root,
    sparse_root,
)
from bayescorr.samplers.selection.moves import Moves, Sums, annealing
from bayescorr.samplers.selection.precision.kernels.column import Regression
from bayescorr.samplers.selection.precision.kernels.state import (
    State,
    Target,
    change_units,
    draw_slab,
    invert,
    log_density,
    write_precision,
)
from bayescorr.samplers.selection.precision.kernels.sweep import MOVES, Schedule, sweep
from bayescorr.samplers.selection.precision.listed import draw_list_effect
from bayescorr.samplers.selection.precision.plan import Plan
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.singular import SingularError, is_determined, most_dependent

ROUNDS_BETWEEN_PLANS = 10


def _odds(probability: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return probability / (1 - probability)


class PrecisionMoves(Moves):
    """Column and block moves. W and its inverse are kept between draws, in the sums' units."""

    names = MOVES
    # Edges to flip together, which ``edge_groups`` finds in earlier draws.
    edge_groups = np.empty((0, 1, 2), np.int64)

    def __init__(self, prior: PriorInModel) -> None:
        super().__init__(prior)
        self.named_odds = _odds(prior.named_probability)

    def is_fresh(self, point: PointType) -> bool:
        """Whether the chain begins here, rather than carrying on."""
        return self.prior.is_fresh(point)

    def start(self, rng: np.random.Generator, point: PointType, sums: Sums) -> None:
        prior, self.units, self.rounds = self.prior, sums.units, 0
        self.regression, self.elimination = (
            Regression.empty(prior.size),
            Elimination.empty(prior.size),
        )
        self.plan = Plan(
            prior.effort,
            prior.free_pairs if prior.psi_key else -1,
            bool(np.isnan(prior.read(point)[1])),
        )
        fresh, sd = self.is_fresh(point), sums.units
        if fresh and sums.dof:
            variances = np.maximum(np.diag(sums.scatter) / sums.dof, 1e-100)
            sd = (np.diag(point[prior.key]) * variances) ** -0.5
        self.list_effect = point.get(prior.list_effect_key or "")
        self._set_odds(prior.read(point)[0])
        self.state = State.of(point[prior.key] * sd * sd[:, None], self.named_odds)
        self.state.odds[0] = rng.uniform(0.1, 1) / prior.size
        if not invert(self.state):
            raise SingularError(most_dependent(self.state.precision))
        self.planned: Any = None
        self.warming_up = True
        self.root: Any = None  # of W, for as long as that is unchanged
        for cooler in annealing(sums) if fresh else ():
            self._sweep(rng, point, cooler, self.plan.schedule(cooler.dof, 1.0, 0.0)[0])
            self.plan.degree[:] = self.state.degree
            self.state.typical_sd[:] = self.state.conditional_sd
        self.plan.observe(self.state)

    def advance(
        self,
        rng: np.random.Generator,
        point: PointType,
        sums: Sums,
        tuning: bool,
        effort: float,
        least_work: float = 0.0,
    ) -> None:
        self.adopt_units(sums.units)
        self.rounds += 1
        if tuning and self.rounds % ROUNDS_BETWEEN_PLANS == 0:
            self.plan.observe(self.state)
            self.planned = None
        if self.plan.groups is not self.edge_groups:
            self.plan.groups, self.planned = self.edge_groups, None
        if self.planned != effort:
            self.planned = effort
            self.schedule, self.planned_work = self.plan.schedule(sums.dof, effort, least_work)
        self.work = self.planned_work
        if self.warming_up:
            self.state.link_sums[:], self.state.visits[:], self.warming_up = 0, 0, tuning
        self._sweep(rng, point, sums, self.schedule)
        if self.list_effect is not None:
            self._draw_list_effect(rng, self.list_effect)

    def adopt_units(self, units: np.ndarray) -> None:
        """Measure the variables in these units from now on."""
        if units is not self.units:
            change_units(self.state, units / self.units)
            self.units = units

    def multiply(self, factor: float) -> None:
        """Multiply the precision of the rows by a number."""
        change_units(self.state, np.full(self.prior.size, np.sqrt(factor)))
        self.root = None

    def slab(self) -> tuple[float, float]:
        """The sd of a learned slab's normal part, and the share of its uniform one; or NaN."""
        precision, _, wide = self.state.slab
        return (precision**-0.5, wide) if len(self.target.slabs) else (np.nan, np.nan)

    def link_probabilities(self) -> np.ndarray:
        """For each pair, its mean conditional probability of an edge since the first warm-up."""
        sums, visits = self.state.link_sums, self.state.visits
        means = np.add(sums, sums.T, dtype=np.float32)
        means /= np.maximum(np.add.outer(visits, visits, dtype=np.float32), 1)
        return squareform(means, checks=False)

    def log_density(self) -> float:
        odds = self.named_odds[self.prior.upper] if self.prior.by_pair else self.state.odds
        gaps = np.log1p(odds[odds < np.inf]).sum() * (1 if self.prior.by_pair else self.free_pairs)
        return log_density(self.target, self.state) - gaps

    def standard_deviations(self) -> np.ndarray:
        return np.sqrt(self.state.covariance.diagonal)

    def precision(self) -> np.ndarray:
        return self.state.precision

    def draw_rows(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self.root is None:
            self.root = sparse_root(*nonzero_entries(self.state.precision), self.elimination)
        i, j, values = self.root
        rows = rng.standard_normal((count, self.prior.size))
        solve_with_root(i, j, values, rows)
        return rows

    def entries(self, units: np.ndarray) -> PointType:
        self.units, matrix = units, np.zeros(self.state.precision.shape)
        write_precision(self.state, units, matrix)
        psi = self.state.odds[0] / (1 + self.state.odds[0]) if self.prior.psi_key else None
        list_effect = (
            {} if self.list_effect is None else {str(self.prior.list_effect_key): self.list_effect}
        )
        return self.prior.entries(matrix, psi) | list_effect

    @property
    def free_pairs(self) -> int:
        """The number of pairs that psi governs, which may now include those of a list."""
        unlisted = self.list_effect is not None and not is_informative(self.list_effect)
        return self.prior.free_pairs + unlisted * len(self.prior.scores)

    def _draw_list_effect(self, rng: np.random.Generator, list_effect: np.ndarray) -> None:
        """If the step draws psi too, it is integrated out here and drawn afterwards."""
        prior, state = self.prior, self.state
        linked = state.precision[*prior.named] != 0
        listed = np.array([linked.sum(), (~linked).sum()])
        links = state.free_edges[0] - listed[0] * (not is_informative(list_effect))
        others = 1 + np.array([links, prior.free_pairs - links])
        if prior.psi_key:
            log_unlisted = special.betaln(*others + listed) - special.betaln(*others)
        else:
            log_unlisted = special.xlogy(listed, [self.psi, 1 - self.psi]).sum()
        self.list_effect = draw_list_effect(rng, list_effect, prior.scores, linked, log_unlisted)
        counts = others + listed * (not is_informative(self.list_effect))
        state.free_edges[0] = counts[0] - 1
        self._set_odds(self.psi)
        if prior.psi_key:
            state.odds[0] = np.divide(*rng.standard_gamma(counts))

    def _set_odds(self, psi: np.ndarray) -> None:
        """Those of the pairs that have their own, where they can change."""
        prior, self.psi = self.prior, psi
        if prior.by_pair:
            self.named_odds = _odds(psi)
            self.named_odds[*prior.named] = self.named_odds[*prior.named[::-1]] = _odds(
                prior.scores
            )
        if self.list_effect is not None:
            odds = np.exp(self.list_effect[0] + self.list_effect[1] * prior.scores)
            odds = odds if is_informative(self.list_effect) else np.nan
            self.named_odds[*prior.named] = self.named_odds[*prior.named[::-1]] = odds

    def _sweep(
        self, rng: np.random.Generator, point: PointType, sums: Sums, schedule: Schedule
    ) -> None:
        psi, shape, scale, spread = self.prior.read(point)
        self.root = None
        self._set_odds(psi)
        if not (self.prior.psi_key or self.prior.by_pair):
            self.state.odds[0] = _odds(psi)
        mean = 2 * np.log(self.units / scale)
        precision = np.full(self.prior.size, (2.0 * spread) ** -2)
        slabs = slab_family(self.prior.size)
        slabs, eta = (slabs, 1.0) if np.isnan(shape) else (slabs[:0], float(shape))
        if eta > 1:
            self.state.slab[:] = 2 * (eta - 1), 1, 0
        elif not len(slabs):
            self.state.slab[:] = 0, 0, 1
        elif not self.state.slab[0]:
            draw_slab(rng, slabs, self.state)
        data = sums.scatter, float(sums.dof)
        self.target = Target(*data, eta, slabs, self.named_odds, mean, precision)
        if self.list_effect is not None and schedule.free_pairs >= 0:
            schedule = schedule._replace(free_pairs=self.free_pairs)
        state = self.state
        regular = sweep(rng, self.target, state, self.regression, schedule, self.tally)
        if not regular or is_determined(self._unexplained(), state.degree, sums.dof).any():
            raise SingularError(most_dependent(state.precision))

    def _unexplained(self) -> np.ndarray:
        """The share of each variable's variance that the others leave."""
        return self.state.conditional_sd**2 / self.state.covariance.diagonal
