"""The update of L for any likelihood."""

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from scipy.special import logit, xlog1py, xlogy

from bayescorr.samplers.selection.cholesky.effort import MICROSECONDS_A_MOVE
from bayescorr.samplers.selection.cholesky.kernels import factor_moves
from bayescorr.samplers.selection.cholesky.kernels.chain import ACCEPTED, MOVES, TRIED
from bayescorr.samplers.selection.cholesky.kernels.factor_moves import Prior, State
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.rows import RowSums
from bayescorr.samplers.selection.update import Update, log_density_of


class CholeskyJumps(Update):
    """Reversible jumps on L with everything else in the model held fixed.

    Given the ``sums`` of normal rows, they run in compiled code. Otherwise each one calls the
    model's own log density.
    """

    names = MOVES

    def __init__(self, prior: PriorInModel, model: pm.Model, sums: RowSums | None) -> None:
        super().__init__(prior)
        self.sums, self.tally = sums, np.zeros((len(MOVES), 2), np.int64)
        if sums is None:
            self.log_likelihood, self.jumps = log_density_of(model, prior.terms), 10 * prior.size
        else:
            self.jumps = int(np.clip(prior.size**2, 20 * prior.size, 3000))

    def start(self, rng: np.random.Generator, point: PointType) -> PointType:
        if not self.prior.is_fresh(point):
            return point
        state = random_start(self.prior, rng, point)
        return point | self.prior.entries(state.factor, self.prior.read(point)[0], state.keys)

    def __call__(self, rng: np.random.Generator, point: PointType, tuning: bool) -> PointType:
        prior, jumps = self.prior, int(self.jumps * self.effort)
        psi, eta, keys = prior.read(point)
        odds = np.full((prior.size, prior.size), logit(psi))
        odds[*prior.named] = odds[*prior.named[::-1]] = logit(prior.named_probability[*prior.named])
        target = Prior(odds, float(eta), prior.order_key is not None)
        state = factor_moves.complete(np.array(point[prior.key]), np.array(keys), target.eta, False)
        if self.sums is None:
            state, fit = self._sweep(rng, point, state, target, jumps)
        else:
            self.scatter, self.dof, *_ = self.sums(
                rng, point, lambda: state.factor @ state.factor.T
            )
            state, fit = factor_moves.normal_sweep(
                rng, state, target, self.scatter, self.dof, jumps, self.tally
            )
        links = prior.free_links(state.factor)
        new_psi = prior.draw_psi(rng, state.factor) if prior.psi_key else float(psi)
        pattern = xlogy(links, new_psi) + xlog1py(prior.free_pairs - links, -new_psi)
        self.log_density = fit + state.log_prior + pattern
        self.work = jumps * (10 + prior.size**3 / 1000) * MICROSECONDS_A_MOVE
        return point | prior.entries(state.factor, new_psi, state.keys)

    def _sweep(
        self, rng: np.random.Generator, point: PointType, state: State, prior: Prior, jumps: int
    ) -> tuple[State, float]:
        current = self.log_likelihood(point)
        for _ in range(jumps):
            move, proposal, log_ratio = factor_moves.propose(rng, state, prior)
            self.tally[move, TRIED] += 1
            if log_ratio > -np.inf:
                new = self.log_likelihood(point | {self.prior.key: proposal.factor})
                if log_ratio + new - current > -rng.standard_exponential():
                    state, current = proposal, new
                    self.tally[move, ACCEPTED] += 1
        return state, float(current)


def random_start(prior: PriorInModel, rng: np.random.Generator, point: PointType) -> State:
    """A random order, with only the required links."""
    psi, _, keys = prior.read(point)
    keys = rng.random(prior.size) if prior.order_key else np.array(keys, dtype=float)
    linked = np.full((prior.size, prior.size), psi == 1)
    linked[*prior.named] = linked[*prior.named[::-1]] = False
    linked[*prior.required] = True
    linked = (linked | linked.T) & (keys[:, None] > keys)
    factor = np.zeros(linked.shape)
    factor[linked] = rng.normal(0, 0.1, linked.sum())
    return factor_moves.complete(factor, keys, 1.0, False)
