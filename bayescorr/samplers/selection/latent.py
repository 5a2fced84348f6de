"""The latent normal table behind ranks and missing cells."""

import numpy as np
from scipy.sparse import csgraph

from bayescorr.data.covariates import coefficients, standardized
from bayescorr.data.table import Table
from bayescorr.samplers.selection.kernels.joint_knots import joint_knot_move
from bayescorr.samplers.selection.kernels.latent import Ranks, latent_sweep

# The work of a sweep and of the sums of squares after it, in about microseconds.
WORK_A_TABLE, WORK_A_CELL, WORK_A_PRODUCT = 150.0, 0.04, 4e-5
# Joint moves of the knots get this share of the sweep's work.
JOINT_SHARE = 0.3


class LatentTable:
    """Draws the table, as variable x sample, given its means and its precision."""

    def __init__(self, table: Table, dense: bool = False) -> None:
        """``dense`` says that the precision will have no zeros, which costs more."""
        self.table, (n, p) = table, table.values.shape
        order = np.argsort(table.values.T, axis=1, kind="stable")
        ordered = np.take_along_axis(table.values.T, order, axis=1)
        self.ranked = (table.marginals == "copula") & ~table.is_cause
        steps = np.diff(np.where(self.ranked[:, None], ordered, 0 * ordered), append=np.nan)
        ends = (steps != 0) & ~np.isnan(ordered)
        stops = np.argsort(~ends, axis=1, kind="stable") + 1
        stops[~ends.any(axis=1), 0] = 0  # A column without values has one group, which is empty.
        self.ranks = Ranks(order.copy(), stops.copy(), np.maximum(ends.sum(axis=1), 1))
        self.work = WORK_A_TABLE + (WORK_A_CELL + WORK_A_PRODUCT * p * (1 + 4 * dense)) * n * p
        joint_work = 15 + (0.004 + 3e-4 * p * dense) * n * p + 2e-3 * p**2 + 2e-5 * p**3
        self.joint_moves = round(JOINT_SHARE * self.work / joint_work) * int(self.ranked.any())
        self.work += self.joint_moves * joint_work
        self.signs = _aligning_signs(table) if self.joint_moves else np.ones(p)

    def draw(
        self,
        rng: np.random.Generator,
        columns: np.ndarray,
        means: np.ndarray,
        precision: np.ndarray,
        units: np.ndarray,
    ) -> None:
        """Update the columns in place. ``precision`` is that of ``columns / units``."""
        latent_sweep(rng, columns, means, precision, units, self.ranks)
        for _ in range(self.joint_moves):
            joint_knot_move(rng, columns, means, precision, units, self.ranks, self.signs)

    def ties(self) -> np.ndarray:
        """Variable x sample: the number of each cell's value, or -1 where its rank cannot move."""
        numbers = np.full(self.ranks.order.shape, -1)
        for j in np.flatnonzero(self.ranks.groups > 1):
            stops = self.ranks.group_stops[j, : self.ranks.groups[j]]
            sizes = np.diff(stops, prepend=0)
            numbers[j, self.ranks.order[j, : stops[-1]]] = np.repeat(np.arange(len(stops)), sizes)
        return numbers

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """A random table that agrees with the data, as sample x variable."""
        table = self.table
        values, design, missing = table.normal_values(), table.design, np.isnan(table.values)
        fitted = design @ coefficients(values, design)
        noisy = fitted + np.nanstd(values - fitted, axis=0) * rng.standard_normal(values.shape)
        if self.ranked.any():
            ordered = np.sort(np.where(missing, np.nan, noisy), axis=0)
            ranks = np.lexsort((rng.random(values.shape), table.values), axis=0).argsort(axis=0)
            values = np.where(self.ranked, np.take_along_axis(ordered, ranks, axis=0), values)
        return np.where(missing, noisy, values)


def _aligning_signs(table: Table) -> np.ndarray:
    """Signs that make the strongest correlations, those of a spanning tree, all positive."""
    scores = np.nan_to_num(standardized(table.normal_values(), table.design))
    r, signs = scores.T @ scores / len(scores), np.ones(scores.shape[1])
    order, parents = csgraph.breadth_first_order(
        csgraph.minimum_spanning_tree(2 - np.abs(r)), 0, False
    )
    for child in order[1:]:
        signs[child] = np.copysign(1, signs[parents[child]] * r[child, parents[child]])
    return signs
