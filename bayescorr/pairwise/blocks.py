"""Passes over all pairs, a stripe of variables at a time, on threads or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescorr.keywords import Cluster
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.kernels.cells import CELLS, add_weights, count_cells, find_cells
from bayescorr.pairwise.scores import PERFECT, Scores
from bayescorr.progress import progress_bar

BLOCK = 512
# A pass over fewer stripes takes about a second, and needs no progress bar.
SHOWN_STRIPES = 32


@dataclass(frozen=True)
class Workers:
    """Where a pass runs: on ``cores`` threads, or on the cluster of a ``distributed.Client``."""

    client: Cluster = None
    cores: int | None = None
    progressbar: bool = False
    block: int = BLOCK

    def map[T](self, task: Callable[..., T], scores: Scores, *shared: Any) -> Iterator[T]:
        """``task(scores, stripe, *shared)`` for each stripe, in order."""
        last = len(scores.wanted.blocks(scores.size)[0])
        stripes = [slice(at, min(at + self.block, last)) for at in range(0, last, self.block)]
        run = self._on_threads if self.client is None else self._on_cluster
        results = run(task, scores, stripes, shared)
        shown = self.progressbar and len(stripes) > SHOWN_STRIPES
        return iter(progress_bar("All pairs", len(stripes), "stripes", shown, results))

    def _on_threads[T](
        self, task: Callable[..., T], scores: Scores, stripes: list[slice], shared: tuple
    ) -> Iterator[T]:
        with one_blas_thread(), ThreadPoolExecutor(self.cores or os.cpu_count()) as pool:
            yield from pool.map(lambda stripe: task(scores, stripe, *shared), stripes)

    def _on_cluster[T](
        self, task: Callable[..., T], scores: Scores, stripes: list[slice], shared: tuple
    ) -> Iterator[T]:
        assert self.client is not None
        # Scattered data is lost with its worker. The result of a task is made again.
        inputs = self.client.submit(_Inputs(scores, shared), pure=False)
        futures = self.client.map(_run, stripes, task=task, inputs=inputs, pure=False)
        while futures:
            yield futures.pop(0).result()


@dataclass(frozen=True)
class _Inputs:
    scores: Scores
    shared: tuple

    def __call__(self) -> "_Inputs":
        return self


def _run[T](stripe: slice, task: Callable[..., T], inputs: _Inputs) -> T:
    return task(inputs.scores, stripe, *inputs.shared)


def histogram(scores: Scores, workers: Workers) -> np.ndarray:
    """The number of pairs in each cell, as level x cell of r."""
    counts = np.zeros(len(scores.levels) * CELLS, np.int64)
    for cells, found in workers.map(_stripe_histogram, scores):
        counts[cells] += found
    return counts.reshape(-1, CELLS)


def moments(scores: Scores, workers: Workers) -> np.ndarray:
    """The count, sum and sum of squares of z for each level, without the pairs at r = -1 or 1."""
    return sum(workers.map(_stripe_moments, scores), np.zeros((3, len(scores.levels))))


def find(scores: Scores, wanted: np.ndarray, workers: Workers) -> np.ndarray:
    """Rows of source, target and cell for the pairs in the wanted cells."""
    return np.concatenate(list(workers.map(stripe_pairs, scores, wanted)), axis=1)


def variable_sums(scores: Scores, weights: np.ndarray, workers: Workers) -> np.ndarray:
    """For each variable, the sum over its pairs of their cells' weights."""
    return sum(workers.map(_stripe_sums, scores, weights), np.zeros(scores.size))


def stripe_pairs(scores: Scores, stripe: slice, wanted: np.ndarray) -> np.ndarray:
    """:func:`find` for the pairs whose source is in one stripe."""
    found: list[Any] = [np.empty((3, 0), int)]
    for others, r, dof in _tiles(scores, stripe):
        cells = scores.cells(r, dof)
        at = find_cells(cells, others.start - stripe.start, wanted)
        rows, columns = np.divmod(at, cells.shape[1])
        found.append([rows + stripe.start, columns + others.start, cells.ravel()[at]])
    return np.concatenate(found, axis=1)


def _tiles(scores: Scores, stripe: slice) -> Iterator[tuple[slice, np.ndarray, Any]]:
    width = BLOCK**2 // (stripe.stop - stripe.start)
    targets = scores.wanted.blocks(scores.size)[-1]
    for start in range(max(targets[0], stripe.start), scores.size, width):
        others = slice(start, start + width)
        yield others, *scores.tile(stripe, others)


def _stripe_histogram(scores: Scores, stripe: slice) -> tuple[np.ndarray, np.ndarray]:
    counts = np.zeros(len(scores.levels) * CELLS, np.int64)
    for others, r, dof in _tiles(scores, stripe):
        count_cells(scores.cells(r, dof), others.start - stripe.start, counts)
    occupied = np.flatnonzero(counts)
    return occupied, counts[occupied]


def _stripe_moments(scores: Scores, stripe: slice) -> np.ndarray:
    totals = np.zeros((3, len(scores.levels)))
    for others, r, dof in _tiles(scores, stripe):
        used = np.triu(np.abs(r) < PERFECT, 1 + stripe.start - others.start)
        z, level = fisher_z(r[used]), np.broadcast_to(scores.level(dof), r.shape)[used]
        totals += [np.bincount(level, z**power, len(scores.levels)) for power in range(3)]
    return totals


def _stripe_sums(scores: Scores, stripe: slice, weights: np.ndarray) -> np.ndarray:
    sums = np.zeros(scores.size)
    for others, r, dof in _tiles(scores, stripe):
        offset = others.start - stripe.start
        add_weights(scores.cells(r, dof), offset, weights, sums[stripe], sums[others])
    return sums
