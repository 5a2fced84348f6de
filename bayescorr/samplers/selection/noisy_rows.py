"""The latent rows of a user's model that are observed with normal noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import NormalRV

from bayescorr.samplers.base import dependants, evaluate, parameters, parents, sketch
from bayescorr.samplers.selection.levels.kernels.subjects import draw_subjects
from bayescorr.samplers.selection.rows import Rows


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
