"""The latent rows of a user's model that are observed with normal noise, or as counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.scalar import Exp
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import NormalRV, PoissonRV

from bayescorr.samplers.base import dependants, evaluate, parameters, parents, sketch
from bayescorr.samplers.selection.arithmetic import is_arithmetic
from bayescorr.samplers.selection.kernels.log_rates import log_rate_sweep
from bayescorr.samplers.selection.levels.kernels.subjects import draw_subjects
from bayescorr.samplers.selection.rows import Rows

# Of the cells of counted rows, in each draw. More did not raise the effective sample size.
SWEEPS = 2


@dataclass
class NoisyRows:
    """Latent rows, each of whose cells is the mean of some normal observations."""

    key: str
    cell: np.ndarray  # for each observation
    observed: np.ndarray
    needed: list[TensorVariable]  # the rows' mean and scale, and the observations' sd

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
        pulls, prior = (sums - counts * mean) / scale, np.array([precision])
        drawn = draw_subjects(rng, pulls, np.ones((n, 1)), prior, counts / scale**2, np.arange(n))
        return point | {self.key: mean + drawn / scale}


@dataclass
class CountedRows:
    """Latent rows, each of whose cells is the log rate of some Poisson counts."""

    key: str
    counts: np.ndarray  # the sum for each cell
    log_exposure: np.ndarray  # likewise
    needed: list[TensorVariable]  # the rows' mean and scale

    def draw(
        self,
        rng: np.random.Generator,
        point: PointType,
        needed: list[np.ndarray],
        precision: np.ndarray,
    ) -> PointType:
        """Each cell moves in turn, given the rest of its row."""
        mean, scale = (np.broadcast_to(x, self.counts.shape).astype(float, "C") for x in needed)
        residuals, offset = (point[self.key] - mean) * scale, mean + self.log_exposure
        for _ in range(SWEEPS):
            log_rate_sweep(rng, residuals, scale, offset, self.counts, precision)
        return point | {self.key: mean + residuals / scale}


def observed_rows(model: pm.Model, rows: Rows) -> NoisyRows | CountedRows | None:
    """None unless the rows are free and normal, and only one such term depends on them."""
    below = dependants(model, [rows.term]) if rows.term in model.free_RVs else []
    if len(below) != 1 or below[0] not in model.observed_RVs or parents(model, [rows.nu]):
        return None
    if not isinstance(below[0].owner.op, NormalRV | PoissonRV):
        return None
    (mean, *sd), shape = parameters(below[0]), tuple(evaluate(rows.term.shape))
    if (
        np.isfinite(evaluate(rows.nu)).any()
        or parents(model, [mean]) != [rows.term]
        or rows.term in parents(model, sd)
        or model.rvs_to_transforms[rows.term]
        or len(shape) != 2
        or not is_arithmetic(model, mean, [rows.term], *() if sd else (Exp,))
    ):
        return None
    observed, function = evaluate(model.rvs_to_values[below[0]]), sketch(model, [rows.term], mean)

    def linked(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(function(values) if sd else np.log(function(values)), observed.shape)

    found = _cells_and_offsets(linked, shape)
    if found is None:
        return None
    (cell, offset), key = found, model.rvs_to_values[rows.term].name
    if sd:
        return NoisyRows(key, cell, observed - offset, [rows.mean, rows.scale, *sd])
    counts, exposure = (
        np.bincount(cell, x.ravel(), np.prod(shape)).reshape(shape)
        for x in (observed, np.exp(offset))
    )
    if (observed < 0).any():
        raise ValueError(
            f"The counts {below[0].name!r} must be from 0 to 2^31, not {observed.min()}. Give a "
            "missing count as NaN."
        )
    if not exposure.all():
        return None
    return CountedRows(key, counts, np.log(exposure), [rows.mean, rows.scale])


def _cells_and_offsets(
    function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray] | None:
    """If each output is one cell of the input plus a constant, as arbitrary inputs confirm."""
    size = int(np.prod(shape))
    with np.errstate(all="ignore"):
        offset = function(np.zeros(shape))
        cell = np.rint(size * (function(np.arange(size).reshape(shape) / size) - offset)).ravel()
        if not np.isin(cell, np.arange(size)).all():
            return None
        for spread in (1, 30):
            trial = np.random.default_rng(0).normal(0, spread, shape)
            moved = (function(trial) - offset).ravel()
            if not np.allclose(moved, trial.ravel()[cell.astype(int)], 1e-9, 1e-7):
                return None
    return cell.astype(int), offset
