"""Sequencing counts, whose depth would otherwise come out as a network."""

from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.covariates import standardized
from bayescorr.data.frames import as_frame, as_numbers
from bayescorr.messages import listing, warn


def refuse_raw_counts(values: np.ndarray, design: np.ndarray) -> None:
    """Refuse counts of very different sizes that rise and fall together by sample."""
    filled = np.nan_to_num(values)
    n, p = values.shape
    if p < 10 or filled.min() < 0 or filled.max() < 20:
        return
    # The estimated counts of RSEM, salmon and kallisto are whole only in part.
    if np.mean(filled[filled > 0] % 1 == 0) < (0.2 if p >= 50 else 0.95):
        return
    means = filled.mean(axis=0)
    low, high = np.quantile(means, [0.1, 0.9])
    if high < 3 * low and (p < 50 or filled.max() <= 100):
        return  # Ratings or marks on a common scale.
    shared = np.nan_to_num(standardized(np.log1p(values), design)).mean(axis=1)
    mean_correlation = (p * np.mean(shared**2) - 1) / (p - 1)
    if mean_correlation > 0.03 + 4 * np.sqrt(2 / n) / p:
        raise ValueError(
            "These look like raw sequencing counts, whose depth differs between samples and would "
            "come out as a network. Normalise them with bayescorr.normalize_counts(data), or "
            "--counts on the command line. If they are not such counts, set marginals to "
            '"copula" or "normal".'
        )


def normalize_counts(counts: Any, *, min_count: float = 10) -> pd.DataFrame:
    """Remove sequencing depth from raw counts and take logs.

    A sample's depth is the median ratio of its counts to each gene's geometric mean (Anders and
    Huber), among the genes that were seen in every sample.

    Parameters
    ----------
    counts : DataFrame, array, DataArray or AnnData
        Samples in rows, genes in columns.
    min_count : float
        Genes with a lower median count are left out and named. Their zeros follow the depth
        however they are scaled.

    Returns
    -------
    DataFrame
        log2 of the counts at a common depth.
    """
    frame = as_frame(counts)
    values = as_numbers(frame)
    for row, column in np.argwhere(~(values >= 0))[:1]:
        raise ValueError(
            f"Counts cannot be negative or missing, but gene {frame.columns[column]!r} has "
            f"{values[row, column]} in sample {frame.index[row]!r}."
        )
    kept = np.median(values, axis=0) >= min_count
    logs = np.log2(values[:, kept] + 0.5)
    everywhere = (values[:, kept] > 0).all(axis=0)
    if everywhere.sum() < 10:
        raise ValueError(
            f"Depth cannot be estimated: fewer than 10 genes have a median count of {min_count} "
            f"and no zeros. The shallowest sample is {frame.index[values.sum(axis=1).argmin()]!r}."
        )
    if not kept.all():
        warn(
            f"Left out {(~kept).sum():,} gene(s) with a median count under {min_count}: "
            f"{listing(frame.columns[~kept])}."
        )
    depth = np.median((logs - logs.mean(axis=0))[:, everywhere], axis=1, keepdims=True)
    return pd.DataFrame(logs - depth, index=frame.index, columns=frame.columns[kept])
