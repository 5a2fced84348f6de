"""The checked table of a fit with ``marginals="counts"``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy import sparse

from bayescorr.data.counts.means import Residuals, expected_counts
from bayescorr.data.counts.sparse import Counts
from bayescorr.data.table import Table, stored_facts


@dataclass(frozen=True, kw_only=True)
class CountTable(Table):
    """Sparse counts, the cells' depths, and the genes' means as in :mod:`.means`."""

    values: Counts  # type: ignore[assignment]
    depth: np.ndarray
    closed: bool  # whether the depth is the total of these same counts
    coefficients: np.ndarray
    dispersion: np.ndarray

    kind = "counts"

    @property
    def complete(self) -> bool:
        return True

    def shared_samples(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.full(len(source), len(self.samples))

    def columns(self, chosen: np.ndarray) -> Self:
        return replace(
            self,
            values=Counts(self.values.matrix[:, chosen]),
            variables=self.variables[chosen],
            coefficients=self.coefficients[chosen],
            dispersion=self.dispersion[chosen],
        )

    def residuals(self, genes: Any) -> Residuals:
        """The residuals of a few genes."""
        means = expected_counts(self.coefficients[genes], *self._single_precision)
        return Residuals.of(self.values.dense(genes), means, self.dispersion[genes])

    @cached_property
    def _single_precision(self) -> tuple[np.ndarray, np.ndarray]:
        return self.design.astype(np.float32), self.depth.astype(np.float32)

    @classmethod
    def from_dataset(cls, stored: xr.Dataset) -> Self:
        facts = stored_facts(stored)
        facts |= {name: stored[name].values for name in ("depth", "coefficients", "dispersion")}
        counts, cells, sizes = (stored[x].values for x in ("count", "count_row", "nonzero"))
        if sizes.sum() != len(counts) or cells.max(initial=0) >= len(facts["samples"]):
            raise ValueError(
                "The fit's counts no longer match its table. Select only chains and draws from a "
                "fit, and choose variables with variables=[...]."
            )
        starts = np.append(0, np.cumsum(sizes)).astype(cells.dtype)
        matrix = sparse.csc_array((counts, cells, starts), (len(facts["samples"]), len(sizes)))
        facts["closed"] = bool(stored.attrs["closed"])
        return cls(values=Counts(matrix), **facts)

    def to_dataset(self) -> xr.Dataset:
        matrix = self.values.matrix
        stored = self._dataset(
            count=("entry", matrix.data),
            count_row=("entry", matrix.indices),
            nonzero=("feature", np.diff(matrix.indptr)),
            depth=("observation", self.depth),
            coefficients=(("feature", "term"), self.coefficients),
            dispersion=("feature", self.dispersion),
        )
        return stored.assign_attrs(closed=int(self.closed))
