"""The moves on L and the scales together, given the sums of squares of normal rows."""

import numpy as np
from pymc.blocking import PointType
from scipy import sparse
from scipy.special import expit, logit

from bayescorr.samplers.selection.cholesky.effort import (
    DENSE_VARIABLES,
    MICROSECONDS_A_MOVE,
    Effort,
)
from bayescorr.samplers.selection.cholesky.jumps import random_start
from bayescorr.samplers.selection.cholesky.kernels.chain import (
    BATCH,
    MOVES,
    Scratch,
    Target,
    first_partners,
)
from bayescorr.samplers.selection.cholesky.kernels.covariance import Loadings
from bayescorr.samplers.selection.cholesky.kernels.graph import (
    Graph,
    draw_rows,
    factor_entries,
    load,
)
from bayescorr.samplers.selection.cholesky.kernels.surrogate import evidence_table
from bayescorr.samplers.selection.cholesky.kernels.sweep import Schedule, sweep
from bayescorr.samplers.selection.moves import Moves, Sums, annealing
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.singular import NOTABLE_WEIGHT, SingularError, is_determined

# While the data are let in, no column needs more parents than this.
ANNEALED_PARENTS = 20
# The variable with the least effort gets this many turns, so that efforts are rounded to quarters.
LEAST_TURNS = 4


class CholeskyMoves(Moves):
    """Conjugate moves, for flat priors on the log scales and sums with a constant diagonal.

    ``scale_key`` names the log standard deviations in a point. Without it they are zero there.
    """

    names = MOVES

    def __init__(self, prior: PriorInModel, scale_key: str | None) -> None:
        super().__init__(prior)
        self.scale_key, self.named_odds = scale_key, logit(prior.named_probability)

    def start(self, rng: np.random.Generator, point: PointType, sums: Sums) -> None:
        prior, p, self.units = self.prior, self.prior.size, sums.units
        self.graph, self.loadings = Graph.empty(p), Loadings.empty(p, dense=p <= DENSE_VARIABLES)
        turn_counts = np.rint(LEAST_TURNS * prior.effort / prior.effort.min()).astype(int)
        self.scratch = Scratch.empty(first_partners(sums.scatter), turn_counts, self.tally)
        self.effort = Effort(p, sums.dof, prior.free_pairs if prior.psi_key else -1)
        psi, eta, keys = prior.read(point)
        self.evidence = evidence_table(p, sums.dof, float(eta))
        self.odds = np.array([logit(psi)])
        if prior.is_fresh(point):
            state = random_start(prior, rng, point)
            load(self.graph, state.factor, state.keys, np.ones(p))
            self.odds[0] = logit(rng.uniform(0.1, 1) / p)
            for tempered in annealing(sums):
                evidence = evidence_table(min(p, ANNEALED_PARENTS), tempered.dof, float(eta))
                self._sweep(rng, point, tempered, evidence, self.effort.search())
        else:
            sd = np.exp(point[self.scale_key]) / sums.units if self.scale_key else np.ones(p)
            load(self.graph, point[prior.key], np.asarray(keys, dtype=float), sd)
        self.advance(rng, point, sums, False, 1.0)

    def advance(
        self,
        rng: np.random.Generator,
        point: PointType,
        sums: Sums,
        tuning: bool,
        effort: float,
        least_work: float = 0.0,
    ) -> None:
        graph = self.graph
        if sums.units is not self.units:
            sd = self.standard_deviations() * self.units / sums.units
            load(graph, self._factor(), graph.keys, sd)
            self.units = sums.units
        self.effort.set(effort, least_work / MICROSECONDS_A_MOVE)
        before = self.tally[BATCH].copy()
        self._sweep(rng, point, sums, self.evidence, self.effort.schedule._replace(tuning=tuning))
        if tuning:
            tried, accepted = self.tally[BATCH] - before
            self.effort.adapt(accepted / tried, graph.size, int(self.loadings.stop.max()))
        self.work = self.effort.work * MICROSECONDS_A_MOVE
        determined = is_determined(graph.noise, graph.size, sums.dof)
        if determined.any():
            child = int(determined.argmax())
            size = graph.size[child]
            notable = np.abs(graph.slopes[child, :size]) > NOTABLE_WEIGHT
            raise SingularError(np.sort([child, *graph.parents[child, :size][notable]]))

    def log_density(self) -> float:
        gaps = self.prior.free_pairs * np.logaddexp(0, self.odds[0]) if self.odds[0] < np.inf else 0
        return self.log_density_given_odds - gaps

    def standard_deviations(self) -> np.ndarray:
        return np.sqrt(self.loadings.variance)

    def precision(self) -> np.ndarray:
        root = self._factor() / self.standard_deviations()[:, None]
        return root @ root.T if len(root) <= DENSE_VARIABLES else sparse.csr_array(root) @ root.T

    def draw_rows(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return draw_rows(rng, self.graph, self.loadings.order, count)

    def entries(self, units: np.ndarray) -> PointType:
        self.units = units
        found = self.prior.entries(self._factor(), expit(self.odds[0]), self.graph.keys)
        if self.scale_key:
            found[self.scale_key] = np.log(self.standard_deviations() * units)
        return found

    def _factor(self) -> np.ndarray:
        rows, columns, values = factor_entries(self.graph, self.standard_deviations())
        factor = np.zeros((self.prior.size, self.prior.size))
        factor[rows, columns] = values
        return factor

    def _sweep(
        self,
        rng: np.random.Generator,
        point: PointType,
        sums: Sums,
        evidence: np.ndarray,
        schedule: Schedule,
    ) -> None:
        psi, eta, _ = self.prior.read(point)
        if not self.prior.psi_key:
            self.odds[0] = logit(psi)
        parameters = (
            float(eta),
            evidence,
            self.named_odds,
            self.odds,
            self.prior.order_key is not None,
        )
        target = Target(sums.scatter / sums.dof, sums.dof, *parameters)
        state = self.graph, self.scratch, self.loadings
        self.log_density_given_odds = sweep(rng, target, *state, schedule)
