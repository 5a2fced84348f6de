"""Rows of a user's model that are normal given all else, found by the form of their graph."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.blocking import PointType
from pymc.distributions.multivariate import MvStudentTRV
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Mul, Second, TrueDiv
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import MvNormalRV
from pytensor.tensor.random.op import RNGConsumerOp

from bayescorr.distributions.assignment import assignment_of
from bayescorr.distributions.correlated_normal import CorrelatedNormalRV
from bayescorr.distributions.sparse_precision import SparsePrecisionRV
from bayescorr.samplers.base import evaluate, parameters, parents, reader, unexpanded
from bayescorr.samplers.selection.moves import Sums


class Rows(NamedTuple):
    """Each row of ``residuals`` is t with the prior's precision, or normal if nu is infinite.

    They are ``(term - mean) * scale``. With ``loadings``, hidden factors join that precision.
    """

    term: TensorVariable
    mean: TensorVariable
    scale: TensorVariable
    nu: TensorVariable
    loadings: TensorVariable | None = None

    @property
    def has_heavy_tails(self) -> bool:
        """Whether the rows are t rather than normal."""
        return isinstance(self.term.owner.op, MvStudentTRV)

    @property
    def residuals(self) -> TensorVariable:
        """The standardised rows."""
        return (self.term - self.mean) * self.scale


def normal_rows(model: pm.Model, term: TensorVariable, matrix: TensorVariable) -> Rows | None:
    """A term as rows with this matrix's precision, if it depends on the matrix in no other way."""
    op, infinite = term.owner.op, pt.constant(np.inf)
    if term not in model.basic_RVs:
        return None
    is_precision = isinstance(matrix.owner.op, SparsePrecisionRV)
    if isinstance(op, CorrelatedNormalRV) and parameters(term)[0] is matrix and not is_precision:
        _, mean, sd = parameters(term)
        rows = Rows(term, mean, 1 / sd, infinite)
    elif isinstance(op, MvNormalRV | MvStudentTRV) and is_precision:
        *nu, mean, covariance = parameters(term)
        hidden = assignment_of(unexpanded(covariance))
        scale = pt.constant(1.0) if hidden.get("matrix") is matrix else _scale(covariance, matrix)
        if scale is None:
            return None
        while isinstance(_operation(mean), Second):  # PyMC broadcasts it against the covariance.
            mean = unexpanded(mean.owner.inputs[1])
        rows = Rows(term, mean, scale, nu[0] if nu else infinite, hidden.get("loadings"))
    else:
        return None
    return None if matrix in parents(model, [rows.mean, rows.scale, rows.nu]) else rows


def _scale(covariance: TensorVariable, matrix: TensorVariable) -> TensorVariable | None:
    """The s of a covariance inv(W s s'), with one for each row, for each column or for all."""
    inverse, outer = _scaled(covariance)
    core = getattr(inverse.owner and inverse.owner.op, "core_op", None)
    if not isinstance(core, type(pt.linalg.inv.core_op)):  # type: ignore[attr-defined]
        return None
    precision, inner = _scaled(inverse.owner.inputs[0])
    if precision is matrix:
        return pt.sqrt(inner / outer)
    for first, other, power in _factorisations(precision):
        if first is matrix and _is_outer_square(other):
            return pt.sqrt(inner / outer) * pt.diag(other) ** (power / 2)
    return None


def _is_outer_square(tensor: TensorVariable) -> bool:
    """Whether it is s s' for a positive s, judged at arbitrary values of its random variables."""
    random: list[Any] = [
        x
        for x in ancestors([tensor])
        if isinstance(x.owner and x.owner.op, RNGConsumerOp) and x.index == 1
    ]
    rng = np.random.default_rng(0)
    given: dict[Any, Any] = {
        x: pt.as_tensor(rng.uniform(0.5, 1.5, evaluate(x.shape)).astype(x.dtype)) for x in random
    }
    value = evaluate(pt.as_tensor(graph_replace(tensor, given, strict=False)))
    root = np.sqrt(np.abs(np.diag(value))) if value.ndim == 2 else np.empty(0)
    return value.shape == (len(root),) * 2 and np.allclose(value, np.outer(root, root))


def _scaled(tensor: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """A matrix, and the number for each row that it was multiplied by."""
    tensor = unexpanded(tensor)
    for matrix, number, power in _factorisations(tensor):
        if number.type.shape[-2:] == (1, 1):
            return unexpanded(matrix), number[..., 0] if power == 1 else 1 / number[..., 0]
    return tensor, pt.constant(1.0)


def _factorisations(tensor: TensorVariable) -> list[tuple[TensorVariable, TensorVariable, int]]:
    """The ways to read a product or a quotient of two as ``first * other ** power``."""
    operation = _operation(tensor)
    if not isinstance(operation, Mul | TrueDiv) or len(tensor.owner.inputs) != 2:
        return []
    left, right = tensor.owner.inputs
    if isinstance(operation, Mul):
        return [(left, right, 1), (right, left, 1)]
    return [(left, right, -1)]


def _operation(tensor: TensorVariable) -> object:
    return getattr(tensor.owner and tensor.owner.op, "scalar_op", None)


def _distances(residuals: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return np.vecdot(residuals @ precision, residuals)


class RowSums:
    """The sums of squares of all of a prior's rows at a point."""

    def __init__(self, model: pm.Model, rows: Sequence[Rows], size: int) -> None:
        self.read = [reader(model, [x.term, x.mean, x.scale, x.nu]) for x in rows]
        self.units, self.rooted = np.ones(size), any(x.loadings is not None for x in rows)

    def weighted(
        self, rng: np.random.Generator, point: PointType, precision: Callable[[], np.ndarray]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each term's residuals as row x variable, and what they were multiplied by to be normal.

        A t row is normal given a weight ~ Gamma((nu + p) / 2, rate (nu + x' W x) / 2).
        """
        p, found = len(self.units), []
        for read in self.read:
            term, mean, scale, nu = read(point)
            residuals = (term - mean) * scale
            if np.isfinite(nu).all():
                distances = _distances(residuals, precision())
                roots = np.sqrt(rng.gamma((nu + p) / 2, 2 / (nu + distances)))[..., None]
                residuals, scale = residuals * roots, scale * roots
            if np.size(scale) > 1:
                scale = np.broadcast_to(scale, residuals.shape).reshape(-1, p)
            found.append((residuals.reshape(-1, p), scale))
        return found

    def distances(self, point: PointType, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x' W x for each row x of residuals, and the row's nu."""
        distances, nus = [], []
        for read in self.read:
            term, mean, scale, nu = read(point)
            own = _distances((term - mean) * scale, precision)
            distances.append(own.ravel())
            nus.append(np.broadcast_to(nu, own.shape).ravel())
        return np.concatenate(distances), np.concatenate(nus)

    def of(self, residuals: list[np.ndarray]) -> Sums:
        """The sums of these rows."""
        rows = np.vstack([np.empty((0, len(self.units))), *residuals])
        root = np.linalg.qr(rows, mode="r") if self.rooted else None
        return Sums(rows.T @ rows, float(len(rows)), self.units, root)

    def __call__(
        self, rng: np.random.Generator, point: PointType, precision: Callable[[], np.ndarray]
    ) -> Sums:
        return self.of([residuals for residuals, _ in self.weighted(rng, point, precision)])
