"""Zhu and Hero's sampler: independent, exact draws of beta, then alpha, then the pair effects."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.blocking import PointType, StatsType
from pymc.distributions.continuous import FlatRV
from pymc.distributions.distribution import support_point
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import NormalRV

from bayescorr.distributions.pair_summaries import PairSummariesRV
from bayescorr.numerics.beta_grid import (
    AlphaPrior,
    InverseCdf,
    VarianceGroups,
    alpha_given_beta,
    beta_log_likelihood,
    effect_given_parent,
)
from bayescorr.samplers.base import (
    INTERPRETED,
    AssignedStep,
    Slot,
    dependants,
    evaluate,
    parameters,
)


class BetaGridStep(AssignedStep):
    r"""Exact draws for a normal hierarchy with known sampling variances.

    ``beta`` may have any prior, and ``alpha`` a flat or normal one. Give the step ``alpha``,
    ``beta`` and, if the model has them, the normal effects.

    Parameters
    ----------
    vars : list of variables, optional
        Those to sample. A bare ``pm.sample()`` chooses this step for them by itself.
    model, rng
        As for PyMC's own steps.

    Notes
    -----
    With :math:`w_k = 1 / (v_k + \beta^2)` and flat priors, :math:`\alpha` integrates out:

    .. math::

        p(\beta \mid z) \propto \left(\sum_k w_k\right)^{-1/2} \prod_k w_k^{1/2}
        \exp\left(-\tfrac12 w_k (z_k - \hat\alpha)^2\right),

    where :math:`\hat\alpha` is the weighted mean of z. The step draws :math:`\beta` from this by
    inverse CDF on a grid, and then :math:`\alpha` and the effects from their normal conditionals.

    References
    ----------
    Zhu, D. and Hero, A. O. (2007). Bayesian hierarchical model for large-scale covariance matrix
    estimation.

    Examples
    --------
    >>> import pymc as pm
    >>> import bayescorr as bc
    >>> with bc.models.normal_hierarchy([0.1, 0.5, 0.3, 0.2], 0.02):
    ...     trace = pm.sample(50, tune=50, chains=1, step=bc.samplers.BetaGridStep(), quiet=True)
    """

    name = "beta_grid"
    default_tune_steps = 0
    stats_dtypes_shapes: dict = {"lp": (np.float64, [])}  # noqa: RUF012

    def read_model(self, model: pm.Model, owned: list[TensorVariable]) -> None:
        """Find the hierarchy, and tabulate the posterior of beta."""
        candidates = [
            rv
            for rv in dependants(model, owned)
            if isinstance(rv.owner.op, NormalRV | PairSummariesRV)
            and set(parameters(rv)[:2]) <= set(owned)
        ]
        if not candidates:
            raise self.refuse("nothing in it has alpha as its mean and beta as its sd")
        pair_level = candidates[0]
        alpha, beta = parameters(pair_level)[:2]
        self.effects: Slot | None = None
        if isinstance(pair_level.owner.op, PairSummariesRV):
            self.require_only(model, owned, [pair_level])
            pairs, variance = (self.constant(model, x) for x in parameters(pair_level)[2:])
            mean, squares = evaluate(model.rvs_to_values[pair_level]).T
            self.groups = VarianceGroups(pairs, mean, squares, variance)
        else:
            self._read_explicit_pairs(model, owned, pair_level)
        extra = set(owned) - {alpha, beta, pair_level}
        if extra:
            raise self.refuse(f"{extra.pop().name!r} is not part of the hierarchy")

        self.alpha, self.beta = Slot(model, alpha), Slot(model, beta)
        self.alpha_prior = self._read_alpha_prior(model, alpha)
        for parameter in parameters(beta):
            self.constant(model, parameter)
        grid = pt.dvector()
        self.beta_prior = pytensor.function([grid], pm.logp(beta, grid), mode=INTERPRETED)
        start = max(float(evaluate(support_point(beta))), 1e-300)
        self.beta_quantile = InverseCdf(self._beta_log_posterior, start)
        self.beta_log_prior = self.beta_prior(np.exp(self.beta_quantile.grid))

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        """One independent draw."""
        beta = self.beta_quantile(self.rng.random())
        mean, variance = alpha_given_beta(beta, self.groups, self.alpha_prior)
        alpha = self.rng.normal(mean, np.sqrt(variance))
        point = point | self.alpha.entry(alpha) | self.beta.entry(beta)
        if self.effects is not None:
            effects = self.rng.normal(*effect_given_parent(self.z, self.variance, alpha, beta))
            point |= self.effects.entry(effects)
        lp = beta_log_likelihood(beta, self.groups, self.alpha_prior)
        lp += np.interp(np.log(beta), self.beta_quantile.grid, self.beta_log_prior)
        return point, [{"lp": lp - 0.5 * (np.log(variance) + (alpha - mean) ** 2 / variance)}]

    def _beta_log_posterior(self, beta: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.beta_prior(beta) + beta_log_likelihood(beta, self.groups, self.alpha_prior)

    def _read_explicit_pairs(
        self, model: pm.Model, owned: list[TensorVariable], effects: TensorVariable
    ) -> None:
        observed = [
            rv
            for rv in model.observed_RVs
            if isinstance(rv.owner.op, NormalRV) and parameters(rv)[0] is effects
        ]
        if effects not in owned or not observed:
            raise self.refuse(f"{effects.name!r} must be sampled by it, and observed with noise")
        self.require_only(model, owned, [effects, observed[0]])
        self.z = evaluate(model.rvs_to_values[observed[0]]).astype(float)
        if self.z.shape != tuple(evaluate(support_point(effects).shape)):
            raise self.refuse(f"each of {effects.name!r} must be observed exactly once")
        self.variance = self.constant(model, parameters(observed[0])[1]).astype(float) ** 2
        self.groups = VarianceGroups.of(self.z, self.variance)
        self.effects = Slot(model, effects)

    def _read_alpha_prior(self, model: pm.Model, alpha: TensorVariable) -> AlphaPrior:
        if isinstance(alpha.owner.op, FlatRV):
            return AlphaPrior()
        if not isinstance(alpha.owner.op, NormalRV):
            raise self.refuse(f"the prior of {alpha.name!r} is neither flat nor normal")
        mean, sd = (float(self.constant(model, x)) for x in parameters(alpha))
        return AlphaPrior(mean, sd**-2)
