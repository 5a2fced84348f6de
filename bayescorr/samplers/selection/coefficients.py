"""The coefficients of a user's model that are normal given its matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pymc.distributions.continuous import FlatRV
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import NormalRV
from scipy import linalg

from bayescorr.distributions.assignment import role_of
from bayescorr.numerics.matrices import draw_normal
from bayescorr.samplers.base import dependants, evaluate, known_value, parameters, parents, sketch
from bayescorr.samplers.selection.arithmetic import is_arithmetic
from bayescorr.samplers.selection.levels.series import draw_lags
from bayescorr.samplers.selection.rows import Rows

MOST_COEFFICIENTS = 1000


@dataclass
class Coefficients:
    """Normal or flat variables, each of whose entries enters one column of the rows' mean linearly.

    Entry a multiplies ``design[:, a]`` in the column ``column[a]``. A matrix of lags may be last.
    """

    variables: list[TensorVariable]
    keys: list[str]
    size: int  # the number of columns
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
            or not is_arithmetic(model, rows.mean, variables)
        ):
            return None
        shapes = [tuple(evaluate(x.shape)) for x in variables]
        if sum(int(np.prod(x)) for x in shapes[: len(plain)]) > MOST_COEFFICIENTS:
            return None
        found = _linear_design(model, rows, variables, shapes)
        if found is None:
            return None
        priors = [
            [np.broadcast_to(known_value(model, x), shape).ravel() for x in parameters(rv)]
            or [np.zeros(shape).ravel(), np.full(shape, np.inf).ravel()]
            for rv, shape in zip(plain, shapes, strict=False)
        ]
        mean, sd = np.hstack([np.empty((2, 0)), *priors])
        if _is_singular(found[0][:, : len(mean)], found[1][: len(mean)], sd):
            return None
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
            int(evaluate(rows.term.shape)[-1]),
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
        point, keys = dict(point), self.keys[: len(self.keys) - (self.lag_units is not None)]
        if keys:
            old = np.concatenate([np.ravel(point[key]) for key in keys])
            pull = self.prior_precision * (self.prior_mean - old)
            move = self._any_step if self.by_predictor is None else self._multivariate_step
            step, residuals = move(rng, pull, residuals, scale, precision)
            parts = np.split(old + step, np.cumsum([np.size(point[key]) for key in keys])[:-1])
            point |= {
                key: x.reshape(np.shape(point[key])) for key, x in zip(keys, parts, strict=True)
            }
        if self.lag_units is not None:
            point[self.keys[-1]], residuals = self._draw_lags(
                rng, point[self.keys[-1]], residuals, scale, precision
            )
        return point, residuals

    @cached_property
    def by_predictor(self) -> np.ndarray | None:
        """The entries as predictor x column, if all columns have the same predictors and priors."""
        column = self.column[: len(self.prior_mean)]
        counts = np.bincount(column, minlength=self.size)
        if counts[0] < 2 or np.ptp(counts):
            return None
        entries = np.argsort(column, kind="stable").reshape(self.size, -1).T
        given = np.vstack([self.design[:, entries], self.prior_precision[None, entries]])
        return entries if np.allclose(given, given[..., :1], 1e-12, 0) else None

    def _any_step(
        self,
        rng: np.random.Generator,
        pull: np.ndarray,
        residuals: np.ndarray,
        scale: np.ndarray,
        precision: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The change in the entries, and the new residuals. ``pull`` is the prior's gradient."""
        column = self.column[: len(pull)]
        design = self.design[:, : len(pull)] * (scale[:, column] if np.ndim(scale) == 2 else scale)
        gradient = pull + np.vecdot(design.T, (residuals @ precision).T[column])
        curvature = design.T @ design * precision[column][:, column]
        step = draw_normal(rng, curvature + np.diag(self.prior_precision), gradient)
        return step, residuals - (design * step) @ np.eye(self.size)[column]

    def _multivariate_step(
        self,
        rng: np.random.Generator,
        pull: np.ndarray,
        residuals: np.ndarray,
        scale: np.ndarray,
        precision: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same where the curvature is X'X ⊗ W + D ⊗ I, for prior precisions D.

        Axes that diagonalise both X'X and D leave one small system for each predictor.
        """
        entries, (by_row, by_column) = self.by_predictor, _factored(scale, residuals.shape)
        assert entries is not None
        x, prior = self.design[:, entries[:, 0]] * by_row, self.prior_precision[entries[:, 0]]
        gradient = pull[entries] + x.T @ residuals @ precision * by_column
        gram = x.T @ x
        from_data, axes = linalg.eigh(gram, gram + np.diag(prior))
        curvatures = np.multiply.outer(
            from_data.clip(0), precision * np.outer(by_column, by_column)
        )
        curvatures += np.multiply.outer(prior @ axes**2, np.eye(self.size))
        step = np.empty(len(pull))
        step[entries] = axes @ draw_normal(rng, curvatures, axes.T @ gradient)
        return step, residuals - x @ step[entries] * by_column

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
        assert self.lag_units is not None
        by_row, by_column = _factored(scale, residuals.shape)
        past, effects = self.past * by_row, old.T.copy()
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


def _is_singular(design: np.ndarray, column: np.ndarray, sd: np.ndarray) -> bool:
    """Whether a column's predictors are too collinear, given their priors, to solve for."""
    last = None
    for j in np.unique(column):
        rows = np.vstack([design[:, column == j], np.diag(1 / sd[column == j])])
        if last is not None and np.array_equal(rows, last):  # Most columns share their predictors.
            continue
        last = rows
        if np.linalg.cond(rows / np.maximum(np.linalg.norm(rows, axis=0), 1e-300)) > 1e6:
            return True
    return False


def _factored(scale: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The rows' scale is a product of one number for each row and one for each column."""
    scale = np.broadcast_to(scale, shape)
    return scale[:, :1], scale[0] / scale[0, 0]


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
