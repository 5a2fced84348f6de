"""One selection prior in a model, as its updates see it."""

from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.tensor import TensorVariable

from bayescorr.distributions.assignment import assignment_of, role_of
from bayescorr.distributions.links import TOKEN_LINK
from bayescorr.distributions.sparse_precision import SparsePrecisionRV
from bayescorr.numerics.sparse_roots import count_nonzero
from bayescorr.samplers.base import dependants, evaluate, parameters, parents, reader

MAX_EFFORT = 1000


class PriorInModel:
    """Where a prior's variables are in a point, and the prior probability of each link.

    Attributes
    ----------
    labels : sequence
        The names of the variables, or their positions if the matrix has no dims.
    by_pair : bool
        Whether psi is a matrix.
    odds_known : bool
        Whether no potential bears on the matrix, which could be a likelihood or a further prior.
    symmetric : bool
        Whether the matrix is W, rather than L.
    own : list of variables
        The psi and the order that the distribution made for itself, if the step is to draw them.
    terms : list of variables
        All else whose density depends on the matrix.
    """

    def __init__(
        self, model: pm.Model, matrix: TensorVariable, owned: list[TensorVariable], effort: Any
    ) -> None:
        *given, named = parameters(matrix)[:5]
        self.matrix, self.size = matrix, matrix.type.shape[0]
        dims = model.named_vars_to_dims.get(matrix.name, [None])
        self.labels = model.coords.get(dims[-1]) or range(self.size)
        self.symmetric = isinstance(matrix.owner.op, SparsePrecisionRV)
        self.effort = _checked_effort(effort, self.size)
        self._read = reader(model, given)
        self.by_pair = not all(given[0].type.broadcastable)
        below = dependants(model, [matrix])
        roles = {role_of(rv): rv for rv in [*given, *parents(model, [named])] if rv in owned}
        self.own, self.terms = (
            [roles[x] for x in ("psi", "order", "list_effect") if x in roles],
            below,
        )
        self.odds_known = not set(below) & set(model.potentials)
        self.key = model.rvs_to_values[matrix].name
        self.psi_key, self.order_key, self.list_effect_key = (
            model.rvs_to_values[roles[role]].name if role in roles else None
            for role in ("psi", "order", "list_effect")
        )

        if "list_effect" not in roles and parents(model, [named]):
            raise ValueError(
                "SelectionStep draws W only together with the coefficients of its list."
            )
        rows = (
            assignment_of(roles["list_effect"])["listed"]
            if self.list_effect_key
            else evaluate(named)
        )
        self.scores = rows[:, 2]
        self.free_pairs = self.size * (self.size - 1) // 2 - len(rows)
        self.named = rows[:, :2].astype(int).T
        self.required = self.named[:, (rows[:, 2] == 1) & (not self.list_effect_key)]
        # NaN where psi applies, and 0 x 0 if it always does.
        self.named_probability = np.full((self.size, self.size) if len(rows) else (0, 0), np.nan)
        self.named_probability[*self.named] = self.named_probability[*self.named[::-1]] = rows[:, 2]

    @cached_property
    def upper(self) -> tuple[np.ndarray, ...]:
        """The positions of all pairs."""
        return np.triu_indices(self.size, 1)

    def read(self, point: PointType) -> list[np.ndarray]:
        """The distribution's parameters, of which the first two are psi and eta."""
        psi, *others = self._read(point)
        chances = np.where(np.eye(self.size), 0, psi) if self.by_pair else np.reshape(psi, ())
        if not ((chances >= 0) & (chances <= 1) & (np.abs(chances - chances.T) < 1e-9)).all():
            raise ValueError(
                f"The psi of {self.key!r} must be from 0 to 1, and symmetric; not {psi}."
            )
        return [chances, *others]

    def is_fresh(self, point: PointType) -> bool:
        """Whether the matrix is at its support point, rather than at a start that was asked for."""
        matrix, root = point[self.key], np.sqrt(np.diag(point[self.key]))
        return np.count_nonzero(np.abs(matrix) > 2 * TOKEN_LINK * np.outer(root, root)) == self.size

    def precision(self, point: PointType) -> np.ndarray:
        """W, also where the point holds L."""
        matrix = point[self.key]
        return matrix if self.symmetric else matrix @ matrix.T

    def links(self, matrix: np.ndarray) -> int:
        """The number of linked pairs."""
        return (count_nonzero(matrix) - self.size) // (2 if self.symmetric else 1)

    def free_links(self, matrix: np.ndarray) -> int:
        """The number of links that psi governs."""
        named = (matrix[*self.named] != 0) | (matrix[*self.named[::-1]] != 0)
        return self.links(matrix) - int(named.sum())

    def draw_psi(self, rng: np.random.Generator, matrix: np.ndarray) -> float:
        """psi ~ Beta(1 + h, 1 + H - h), given h links among H pairs."""
        links = self.free_links(matrix)
        return rng.beta(1 + links, 1 + self.free_pairs - links)

    def entries(self, matrix: np.ndarray, psi: Any, keys: np.ndarray | None = None) -> PointType:
        """The part of a point that the prior owns."""
        values = {self.key: matrix, self.psi_key: np.asarray(psi), self.order_key: np.array(keys)}
        return {key: value for key, value in values.items() if key is not None}


def _checked_effort(effort: Any, size: int) -> np.ndarray:
    effort = np.asarray(effort, dtype=float)
    if effort.shape not in ((), (size,)) or not ((effort >= 1) & (effort <= MAX_EFFORT)).all():
        raise ValueError(
            f"effort must be from 1 to {MAX_EFFORT:,}: one number, or one for each of the "
            f"{size:,} variables."
        )
    return np.broadcast_to(effort, size)
