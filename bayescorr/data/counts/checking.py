"""From a user's raw counts to a checked table, without ever making them dense."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayescorr.data.counts.means import fit_means
from bayescorr.data.counts.sparse import Counts, compact_counts
from bayescorr.data.counts.table import CountTable
from bayescorr.data.covariates import PROBED_COLUMNS, aligned, design_matrix
from bayescorr.data.design import MAX_SAMPLES, MIN_SAMPLES, Design
from bayescorr.data.frames import anndata_values, as_frame, as_numbers
from bayescorr.data.labels import as_labels, kept_apart, positions
from bayescorr.data.samples import split_off
from bayescorr.messages import counted, listing, require_memory, warn

# With fewer genes, what their total does to the correlations cannot be told from a network.
FEWEST_FOR_A_TOTAL = 8
ROW_NUMBER = "(row number)"


def check_counts(data: Any, asked: Design) -> CountTable:
    """Check raw counts with cells in rows, and fit each gene's mean."""
    frame, matrix, genes = _containers(data, asked.layer)
    if not MIN_SAMPLES <= len(frame) <= MAX_SAMPLES:
        raise ValueError(
            f"From {MIN_SAMPLES} to {MAX_SAMPLES:,} cells are needed, in rows; the table has "
            f"{len(frame):,}."
        )
    obs, closed = getattr(data, "obs", None), asked.depth is None
    if not closed:
        frame, depth = _split_off_depth(frame, obs, asked.depth)
    frame = pd.concat([frame, pd.Series(range(len(frame)), frame.index, name=ROW_NUMBER)], axis=1)
    frame, samples = split_off(frame, obs, asked)
    rows, cells = frame.pop(ROW_NUMBER).to_numpy(), frame.index
    if matrix is None:
        matrix, genes = frame, frame.columns
    elif len(rows) < matrix.shape[0]:
        matrix = sparse.csr_array(matrix)[rows]
    _check_size(len(cells), len(genes), closed)
    matrix = compact_counts(matrix, cells, genes)

    depth = _totals(Counts(matrix)) if closed else depth[rows]
    covariates, left_out = samples.covariates, samples.left_out
    empty = depth == 0
    if empty.any():
        if (~empty).sum() < MIN_SAMPLES:
            raise ValueError(f"At least {MIN_SAMPLES} cells must have counts; {sum(~empty)} do.")
        warn(
            f"Left out {counted(empty.sum(), 'cell')} without any counts: {listing(cells[empty])}."
        )
        left_out += tuple(cells[empty])
        matrix, cells, depth, covariates = (
            matrix[~empty],
            cells[~empty],
            depth[~empty],
            covariates[~empty],
        )
    counts, depth = Counts(matrix), depth / depth.mean()
    probed = counts.dense(slice(None, None, -(-len(genes) // PROBED_COLUMNS)))
    design, terms = design_matrix(covariates, cells, np.log1p(probed / depth).T, asked.linear)
    coefficients, dispersion = fit_means(counts, design, depth)
    return CountTable(
        values=counts,
        samples=kept_apart(cells),
        variables=genes,
        design=design,
        terms=terms,
        marginals="counts",
        rows_are="cells",
        left_out_samples=left_out,
        depth=depth,
        closed=closed,
        coefficients=coefficients,
        dispersion=dispersion,
    )


def _containers(data: Any, layer: str | None) -> tuple[pd.DataFrame, Any, pd.Index]:
    """A frame, the sparse matrix if there is one, and the genes. Such a frame has only labels."""
    annotated = hasattr(data, "obs_names")
    values = anndata_values(data, layer) if annotated else data
    if not sparse.issparse(values) or values.ndim != 2 or (layer is not None and not annotated):
        frame = as_frame(data, layer)
        return frame, None, frame.columns
    cells, genes = (data.obs_names, data.var_names) if annotated else map(range, values.shape)
    genes = as_frame(pd.DataFrame(np.empty((0, len(genes))), columns=genes)).columns
    return pd.DataFrame(index=as_labels(cells)), values, genes


def _split_off_depth(frame: pd.DataFrame, obs: Any, depth: Any) -> tuple[pd.DataFrame, np.ndarray]:
    if isinstance(depth, str) and isinstance(obs, pd.DataFrame):
        depth = obs.iloc[:, positions(depth, as_labels(obs.columns))].to_numpy()
    elif isinstance(depth, str):
        at = positions(depth, frame.columns)
        frame, depth = frame.drop(columns=depth), frame.iloc[:, at].to_numpy()
    if np.shape(depth) not in ((len(frame),), (len(frame), 1)) and not isinstance(depth, pd.Series):
        raise ValueError(f"depth must be a name, or a number for each of the {len(frame)} cells.")
    depth = as_numbers(aligned({"depth": depth}, frame.index))[:, 0]
    positive = depth > 0
    if not positive.all():
        raise ValueError(f"depth must be positive, unlike in {listing(frame.index[~positive])}.")
    return frame, depth


def _check_size(cells: int, genes: int, closed: bool) -> None:
    if genes < 3:
        raise ValueError(f"This model needs at least 3 variables; the table has {genes}.")
    if closed and genes < FEWEST_FOR_A_TOTAL:
        raise ValueError(
            f"The total of {genes} genes is no measure of depth; that takes {FEWEST_FOR_A_TOTAL}. "
            "Pass more genes, or each cell's total over all genes as depth=."
        )
    what = f"The residuals of {cells:,} cells x {genes:,} genes"
    require_memory(4 * cells * genes, what, "Choose fewer genes, and pass the totals as depth=.")


def _totals(counts: Counts) -> np.ndarray:
    totals = np.zeros(counts.shape[0])
    for run in counts.blocks():
        totals += counts.matrix[:, run].sum(axis=1)
    return totals
