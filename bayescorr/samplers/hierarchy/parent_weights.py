"""The step method of the mixture parent."""

import numpy as np
import pymc as pm
from pymc.blocking import PointType, StatsType
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorConstant, TensorVariable

from bayescorr.samplers.base import AssignedStep, Slot, dependants, evaluate, parameters
from bayescorr.samplers.hierarchy.kernels import parent_weights as kernels

TARGET_ACCEPT = 0.95
TRAJECTORIES = 3  # In one draw.
PATH_LENGTH = 3.0  # About half a period, if the posterior is normal and the mass matrix fits it.
MAX_LEAPFROGS = 200  # This bounds the cost of a trajectory with a tiny step.
FIRST_STEP_SIZE = 0.2
# The density is much stiffer where a usually idle component takes weight, so each trajectory's
# step is log-uniform between the tuned size and one this many times smaller.
STEP_RANGE = 8


class ParentWeightsStep(AssignedStep):
    r"""Compiled Hamiltonian Monte Carlo for the mixture parent of ``hierarchy_model``.

    The mass matrix is the Fisher information, averaged over the warm-up.

    Parameters
    ----------
    vars : list of variables, optional
        Those to sample. A bare ``pm.sample()`` chooses this step for them by itself.
    model, rng
        As for PyMC's own steps.

    Notes
    -----
    The count of pairs in bin b of z is negative binomial with the mean :math:`\sum_k E_{bk} w_k`,
    where :math:`E_{bk}` is the count that component k alone would give. The weights w are the
    softmax of a normal vector. So a draw costs the same for any number of pairs.

    References
    ----------
    Zhu, D. and Hero, A. O. (2007). Bayesian hierarchical model for large-scale covariance matrix
    estimation.

    Examples
    --------
    >>> import pymc as pm
    >>> import bayescorr as bc
    >>> with bc.models.hierarchy_model(bc.simulate("ar1", 60, 5, 0)[0]):
    ...     step = bc.samplers.ParentWeightsStep()
    ...     trace = pm.sample(50, tune=50, chains=1, step=step, quiet=True)
    """

    name = "parent_weights"
    default_tune_steps = 300
    stats_dtypes_shapes: dict = {  # noqa: RUF012
        "lp": (np.float64, []),
        "acceptance_rate": (np.float64, []),
        "step_size": (np.float64, []),
    }

    def read_model(self, model: pm.Model, owned: list[TensorVariable]) -> None:
        """Take the histogram and the priors from the model."""
        observed = [rv for rv in dependants(model, owned) if rv in model.observed_RVs]
        if len(owned) != 1 or not observed:
            raise self.refuse("it is not the mixture parent of hierarchy_model")
        logits, counts = owned[0], observed[0]
        self.require_only(model, owned, [counts])
        mean, covariance = (self.constant(model, x) for x in parameters(logits))
        graph = ancestors(parameters(counts), blockers=[logits])
        (expected,) = (x.data for x in graph if isinstance(x, TensorConstant) and x.ndim == 2)
        self.target = kernels.Histogram(
            evaluate(model.rvs_to_values[counts]).astype(float),
            np.array(expected),
            float(self.constant(model, parameters(counts)[0]).item()),
            mean,
            np.linalg.inv(covariance),
        )
        self.logits = Slot(model, logits)
        self.mode = kernels.climb(mean, self.target)
        self._start()  # Compiles the kernels before any chain is forked.

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        """A few trajectories."""
        logits = self._start() if self.steps_taken == 0 else point[self.logits.key]
        self.steps_taken += 1
        accept = 0.0
        for _ in range(TRAJECTORIES):
            logits, rate = self._move(np.array(logits))
            accept += rate / TRAJECTORIES
        if self.tune:
            self._adapt(logits, accept)
        point = point | self.logits.entry(logits)
        lp = kernels.log_density(logits, self.target)
        return point, [{"lp": lp, "acceptance_rate": accept, "step_size": self.step_size}]

    def _start(self) -> np.ndarray:
        """Reset the tuning, and return a start scattered about the mode."""
        self.step_size = FIRST_STEP_SIZE
        self._set_mass(kernels.information(self.mode, self.target))
        dispersed = self.mode + self.root @ self.rng.standard_normal(len(self.mode))
        return self._move(kernels.climb(dispersed, self.target, steps=2))[0]

    def _move(self, logits: np.ndarray) -> tuple[np.ndarray, float]:
        step_size = self.step_size * STEP_RANGE ** -self.rng.random()
        leapfrogs = min(PATH_LENGTH * self.rng.uniform(0.5, 1.2) / step_size, MAX_LEAPFROGS)
        return kernels.hamiltonian_move(
            self.rng, logits, self.target, self.root, step_size, 1 + int(leapfrogs)
        )

    def _adapt(self, logits: np.ndarray, accept: float) -> None:
        rate = (self.steps_taken + 5) ** -0.6
        self.step_size *= np.exp(3 * rate * (accept - TARGET_ACCEPT))
        information = kernels.information(logits, self.target)
        self._set_mass(self.mass + (information - self.mass) * 2 / (self.steps_taken + 5))

    def _set_mass(self, mass: np.ndarray) -> None:
        self.mass = mass
        self.root = np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(mass)).T)
