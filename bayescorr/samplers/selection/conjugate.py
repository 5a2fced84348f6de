"""The variables of a user's model that are normal given its matrix, found by the form of its graph.

NUTS would spend most of its time on them, in inverting the same matrix at every leapfrog step.
"""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pymc.distributions.continuous import FlatRV
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import NormalRV
from scipy import linalg

from bayescorr.distributions.assignment import MODELS_WITH_A_PRIOR, assignment_of, role_of
from bayescorr.distributions.sparse_precision import SparsePrecisionRV
from bayescorr.samplers.base import dependants, evaluate, known_value, parameters, parents, sketch
from bayescorr.samplers.selection.levels.kernels.subjects import draw_subjects
from bayescorr.samplers.selection.levels.series import draw_lags
from bayescorr.samplers.selection.rows import Rows, normal_rows

MOST_COEFFICIENTS = 1000
_claims: WeakKeyDictionary[pm.Model, tuple[int, set[TensorVariable]]] = WeakKeyDictionary()


def is_conjugate(variable: TensorVariable) -> bool:
    """Whether a bare ``pm.sample()`` should leave an ordinary variable to ``SelectionStep``."""
    for model in list(MODELS_WITH_A_PRIOR):
        if variable in model.free_RVs:
            if _claims.get(model, (0,))[0] != len(model.named_vars):
                _claims[model] = len(model.named_vars), conjugate_variables(model)
            return variable in _claims[model][1]
    return False


def conjugate_variables(model: pm.Model) -> set[TensorVariable]:
    """The coefficients and the latent rows that have a closed form, under any of the priors."""
    found: set[TensorVariable] = set()
    for matrix in (rv for rv in model.free_RVs if isinstance(rv.owner.op, SparsePrecisionRV)):
        terms = [x for x in dependants(model, [matrix]) if role_of(x) != "loadings"]
        rows = [normal_rows(model, term, matrix) for term in terms]
        for part in (x for x in rows if x and all(rows) and "table" not in assignment_of(x.term)):
            if "parts" not in assignment_of(matrix):
                means = Coefficients.of(model, part)
                found |= {
                    *(means.variables if means else ()),
                    *[part.term] * bool(NoisyRows.of(model, part)),
                }
    return found


@dataclass
class Coefficients:
    """Normal or flat variables, each of whose entries enters one column of the rows' mean linearly.

    Entry a multiplies ``design[:, a]`` in the column ``column[a]``. A matrix of lags may be last.
    """

    variables: list[TensorVariable]
    keys: list[str]
    design: np.ndarray
    column: np.ndarray
    prior_mean: np.ndarray
    prior_precision: np.ndarray
    lag_units: np.ndarray | None

    @classmethod
    def of(cls, model: pm.Model, rows: Rows) -> Self | None:
        """None unless that holds for all that the mean depends on, which serves nothing else."""
        variables = sorted(parents(model, [rows.mean]), key=lambda x: role_of(x) == "lags")
        lags = [x for x in variables if role_of(x) == "lags"]
        plain = variables[: len(variables) - len(lags)]
        if (
            not variables
            or len(lags) > 1
            or dependants(model, variables) != [rows.term]
            or set(variables) & set(parents(model, [rows.scale, rows.nu]))
            or not all(isinstance(x.owner.op, NormalRV | FlatRV) for x in plain)
            or any(model.rvs_to_transforms[x] for x in variables)
            or parents(model, [x for rv in variables for x in parameters(rv)])
        ):
            return None
        shapes = [tuple(evaluate(x.shape)) for x in variables]
        if sum(int(np.prod(x)) for x in shapes[: len(plain)]) > MOST_COEFFICIENTS:
            return None
        if (found := _linear_design(model, rows, variables, shapes)) is None:
            return None
        priors = [
            [np.broadcast_to(known_value(model, x), shape).ravel() for x in parameters(rv)]
            or [np.zeros(shape).ravel(), np.full(shape, np.inf).ravel()]
            for rv, shape in zip(plain, shapes, strict=False)
        ]
        mean, sd = np.hstack([np.empty((2, 0)), *priors])
        units = evaluate(parameters(lags[0])[0]).T.copy() if lags else None
        if units is not None:
            past = found[0][:, len(mean) :].reshape(-1, *units.T.shape)
            if (
                not (np.ptp(past, axis=2) < 1e-9).all()
                or (found[1][len(mean) :].reshape(units.T.shape) != np.arange(len(units))).any()
            ):
                return None
        return cls(
            variables,
            [model.rvs_to_values[x].name for x in variables],
            *found,
            mean,
            sd**-2.0,
            units,
        )

    def draw(
        self,
        rng: np.random.Generator,
        point: PointType,
        residuals: np.ndarray,
        scale: np.ndarray,
        precision: np.ndarray,
    ) -> tuple[PointType, np.ndarray]:
        """The new point, and the standardised residuals at it."""
        count, keys = (
            len(self.prior_mean),
            self.keys[: len(self.keys) - (self.lag_units is not None)],
        )
        point, column = dict(point), self.column[:count]
        if count:
            design = self.design[:, :count] * (scale[:, column] if np.ndim(scale) == 2 else scale)
            old = np.concatenate([np.ravel(point[key]) for key in keys])
            curvature = design.T @ design * precision[column][:, column] + np.diag(
                self.prior_precision
            )
            gradient = np.vecdot(design.T, (residuals @ precision).T[column])
            gradient -= self.prior_precision * (old - self.prior_mean)
            root = np.linalg.cholesky(curvature)
            step = linalg.cho_solve(
                (root, True), gradient + root @ rng.standard_normal(count), check_finite=False
            )
            residuals = residuals - (design * step) @ np.eye(len(precision))[column]
            parts = np.split(old + step, np.cumsum([np.size(point[key]) for key in keys])[:-1])
            point |= {
                key: x.reshape(np.shape(point[key])) for key, x in zip(keys, parts, strict=True)
            }
        if self.lag_units is not None:
            point[self.keys[-1]], residuals = self._draw_lags(
                rng, point[self.keys[-1]], residuals, scale, precision
            )
        return point, residuals

    def standardised_lags(self, point: PointType) -> np.ndarray:
        """The lagged effects, for variables of equal variance."""
        effects = point[self.keys[-1]]
        sd = self.past.std(axis=0)
        return effects * sd[:, None] / sd[: effects.shape[1]]

    @property
    def past(self) -> np.ndarray:
        """Row x (lag and source)."""
        assert self.lag_units is not None
        return self.design[:, len(self.prior_mean) :: len(self.lag_units)]

    def _draw_lags(
        self,
        rng: np.random.Generator,
        old: np.ndarray,
        residuals: np.ndarray,
        scale: np.ndarray,
        precision: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scale is a product of one number for each row and one for each column."""
        assert self.lag_units is not None
        scale = np.broadcast_to(scale, residuals.shape)
        by_column, past, effects = scale[0] / scale[0, 0], self.past * scale[:, :1], old.T.copy()
        rows = residuals / by_column + past @ old
        weighted = precision * np.outer(by_column, by_column)
        draw_lags(
            rng,
            effects,
            self.lag_units,
            past.T.copy(),
            rows.T.copy(),
            weighted,
            np.zeros(effects.shape),
        )
        return effects.T.copy(), (rows - past @ effects.T) * by_column


def _linear_design(
    model: pm.Model, rows: Rows, variables: list[TensorVariable], shapes: list[tuple]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Found by setting each entry to 1 in turn, and confirmed at arbitrary values of all."""
    sizes, shape = [int(np.prod(x)) for x in shapes], tuple(evaluate(rows.term.shape))
    function = sketch(model, variables, rows.mean)

    def mean(flat: np.ndarray) -> np.ndarray:
        parts = (
            x.reshape(y) for x, y in zip(np.split(flat, np.cumsum(sizes)[:-1]), shapes, strict=True)
        )
        return np.broadcast_to(function(*parts), shape).reshape(-1, shape[-1])

    with np.errstate(all="ignore"):
        origin, count = mean(np.zeros(sum(sizes))), sum(sizes)
        design, column = np.empty((len(origin), count)), np.empty(count, int)
        for at in range(count):
            change = mean(np.eye(1, count, at)[0]) - origin
            column[at] = np.abs(change).sum(axis=0).argmax()
            design[:, at] = change[:, column[at]]
        for size in (0.3, 30):
            trial = size * np.random.default_rng(0).standard_normal(count)
            if not np.allclose(
                mean(trial), origin + (design * trial) @ np.eye(shape[-1])[column], 1e-9, 1e-7
            ):
                return None
    return design, column


@dataclass
class NoisyRows:
    """Latent rows, each of whose cells is the mean of some normal observations."""

    key: str
    cell: np.ndarray  # for each observation
    observed: np.ndarray
    needed: list[TensorVariable]  # the rows' mean and scale, and the observations' sd

    @classmethod
    def of(cls, model: pm.Model, rows: Rows) -> Self | None:
        """None unless the rows are free and normal, and only one such term depends on them."""
        below = dependants(model, [rows.term]) if rows.term in model.free_RVs else []
        if len(below) != 1 or below[0] not in model.observed_RVs or parents(model, [rows.nu]):
            return None
        if not isinstance(below[0].owner.op, NormalRV) or np.isfinite(evaluate(rows.nu)).any():
            return None
        (mean, sd), shape = parameters(below[0]), tuple(evaluate(rows.term.shape))
        if (
            parents(model, [mean]) != [rows.term]
            or rows.term in parents(model, [sd])
            or len(shape) != 2
        ):
            return None
        observed, function = (
            evaluate(model.rvs_to_values[below[0]]),
            sketch(model, [rows.term], mean),
        )
        numbers, trial = (
            np.arange(np.prod(shape), dtype=float),
            np.random.default_rng(0).normal(size=shape),
        )
        with np.errstate(all="ignore"):
            cell = np.broadcast_to(function(numbers.reshape(shape)), observed.shape)
        if (
            not np.isin(cell, numbers).all()
            or (function(trial) != trial.ravel()[cell.astype(int)]).any()
        ):
            return None
        key = model.rvs_to_values[rows.term].name
        return cls(key, cell.astype(int).ravel(), observed, [rows.mean, rows.scale, sd])

    def draw(
        self,
        rng: np.random.Generator,
        point: PointType,
        needed: list[np.ndarray],
        precision: np.ndarray,
    ) -> PointType:
        """A row has its prior's precision, plus that of its observations on the diagonal."""
        (mean, scale, sd), shape = needed, point[self.key].shape
        weights, (n, p) = np.broadcast_to(sd**-2.0, self.observed.shape), shape
        counts, sums = (
            np.bincount(self.cell, x.ravel(), n * p).reshape(shape)
            for x in (weights, weights * self.observed)
        )
        terms = np.concatenate([np.eye(p)[:, None] * np.eye(p), precision[None]])
        shares = np.column_stack([counts / scale**2, np.ones(n)])
        drawn = draw_subjects(rng, (sums - counts * mean) / scale, shares, terms, np.arange(n))
        return point | {self.key: mean + drawn / scale}
