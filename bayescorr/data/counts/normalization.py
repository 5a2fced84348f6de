"""Counts, proportions and intensities, freed of the depth that would come out as a network."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayescorr.data.counts import depth
from bayescorr.data.counts.abundances import as_counts, probed_rows
from bayescorr.data.covariates import aligned
from bayescorr.data.frames import as_frame, as_numbers
from bayescorr.data.guards.sequencing import refuse_several_libraries
from bayescorr.keywords import Data, Seed
from bayescorr.messages import counted, listing, warn

BULK_MIN_COUNT = 10
POLISHES = 5
# The median ratio needs this many genes without zeros, and a transcriptome has ten times as many.
BULK_GENES, TRANSCRIPTOME_GENES = 50, 500
FEWEST_SIGHTINGS = 3
FAILED_DEPTH = 0.03  # as a share of the median total
# Thinning loses power. Up to this share of zeros at the common depth, scaling does as well.
HARMLESS_ZEROS = 0.2


def normalize_counts(
    counts: Data | Sequence[Data],
    *,
    min_count: float | None = None,
    layer: str | None = None,
    random_seed: Seed = 0,
) -> pd.DataFrame:
    """Remove sequencing depth, or a fixed total, and take logs.

    Parameters
    ----------
    counts : DataFrame, array, sparse matrix, DataArray or AnnData
        Samples in rows, genes or taxa in columns. The cells may be raw or rarefied counts,
        proportions, per cents, TPM, counts per 10,000, or the logs of any of these. Missing cells
        stay missing. A list of tables holds several libraries of the same samples, such as bacteria
        and fungi. Each has its own depth, and they come back as one table.
    min_count : float, optional
        Genes with a lower median count are left out and named. The default is 10 for bulk
        RNA-seq, and 0 for sparse tables and small panels, which would lose too much.
    layer : str, optional
        The layer of an AnnData to use instead of ``X``.
    random_seed : int or Generator
        Seeds the draws described below. The default gives the same table every time.

    Returns
    -------
    DataFrame
        log2 of the counts at a common depth. Where the counts behind proportions cannot be
        recovered, each column is known only up to a constant, which no correlation depends on.

    Notes
    -----
    In bulk RNA-seq, a sample's depth is the median ratio of its counts to each gene's geometric
    mean (Anders and Huber), among the genes that were seen in every sample.

    In other tables the depth is a weighted mean of the logs, in which noisy variables and
    correlated modules count for less. It is drawn with its uncertainty, so that the result is
    not collinear. The zeros of a rare variable follow the depth however they are scaled, so its
    counts are thinned at random to the depth of the shallow samples.

    Both ways assume that most pairs are uncorrelated. What moves all variables together cannot
    be told from depth, and is removed with it.

    Examples
    --------
    >>> amounts = np.random.default_rng(1).lognormal(size=(200, 20))
    >>> amounts[:, 0] *= 100
    >>> shares = amounts / amounts.sum(axis=1, keepdims=True)
    >>> bool(np.corrcoef(np.log(shares).T)[1, 2] > 0.25)
    True
    >>> bool(abs(normalize_counts(shares).corr().iloc[1, 2]) < 0.15)
    True
    """
    rng = np.random.default_rng(random_seed)
    if not (isinstance(counts, list | tuple) and all(np.ndim(x) == 2 for x in counts) and counts):
        frame = as_frame(counts, layer)
        values = as_numbers(frame)
        values = values[probed_rows(values)] if values.size else values
        if values.size and (values > 0).any():
            refuse_several_libraries(values, np.ones((len(values), 1)), frame.columns)
        return _normalized(frame, min_count, rng)
    frames = [as_frame(x, layer) for x in counts]
    for other in frames[1:]:
        odd = frames[0].index.symmetric_difference(other.index)
        if len(odd):
            raise ValueError(f"The libraries must have the same samples, unlike {listing(odd)}.")
    parts = [_normalized(aligned(x, frames[0].index), min_count, rng) for x in frames]
    return as_frame(pd.concat(parts, axis=1))


def normalize_intensities(data: Data, *, layer: str | None = None) -> pd.DataFrame:
    """Take the logs of raw intensities, and remove each sample's loading.

    Parameters
    ----------
    data : DataFrame, array, DataArray or AnnData
        Samples in rows, and proteins or metabolites in columns. A zero means not measured.
    layer : str, optional
        The layer of an AnnData to use instead of ``X``.

    Returns
    -------
    DataFrame
        log2 intensities, with zeros as missing cells.

    Notes
    -----
    A sample's loading is its effect in Tukey's median polish of the logs, among the half of the
    variables that were measured most often. What moves all variables together is removed with it.

    Examples
    --------
    >>> amounts = np.random.default_rng(0).lognormal(size=(100, 60))
    >>> loaded = amounts * np.arange(1, 101)[:, None]
    >>> bool(abs(normalize_intensities(loaded).corr().iloc[0, 1]) < 0.2)
    True
    """
    frame = as_frame(data, layer)
    values = as_numbers(frame)
    negative = np.argwhere(values < 0)
    if len(negative):
        row, column = negative[0]
        raise ValueError(
            f"Raw intensities cannot be negative, but {frame.columns[column]!r} has "
            f"{values[row, column]} in sample {frame.index[row]!r}. Are these logs already?"
        )
    logs = pd.DataFrame(np.log2(np.where(values > 0, values, np.nan)), frame.index, frame.columns)
    seen = logs.count()
    common, loading = logs.loc[:, (seen >= seen.median()) & (seen > 0)], np.zeros(len(logs))
    if common.shape[1] < depth.FEWEST_VARIABLES:
        raise ValueError(
            f"Loading cannot be estimated from fewer than {depth.FEWEST_VARIABLES} variables."
        )
    empty = common.isna().all(axis=1) & logs.notna().any(axis=1)
    if empty.any():
        raise ValueError(f"Too little was measured in {listing(frame.index[empty])}. Drop them.")
    for _ in range(POLISHES):
        loading = (common - common.sub(loading, axis=0).median()).median(axis=1).to_numpy()
    return logs.sub(loading - np.nanmedian(loading), axis=0)


def _normalized(
    frame: pd.DataFrame, min_count: float | None, rng: np.random.Generator
) -> pd.DataFrame:
    values, gaps = _checked_counts(frame, rng)
    medians = np.median(values, axis=0)
    plentiful = medians >= BULK_MIN_COUNT
    everywhere = (values > 0).all(axis=0)
    bulk = _is_bulk(values, plentiful)
    if min_count is None:
        min_count = BULK_MIN_COUNT if bulk else 0
    kept = medians >= min_count
    if not kept.any():
        raise ValueError(f"No gene has a median count of {min_count}. Lower min_count.")
    _name_left_out(frame.columns[~kept], f"with a median count under {min_count}")
    if bulk:
        reference = kept if (kept & everywhere).sum() >= BULK_GENES else plentiful
        depths = depth.median_of_ratios(values[:, reference & everywhere])
    else:
        depths = depth.drawn_depths(values, rng)
    values, names, common = values[:, kept], frame.columns[kept], depth.common_depth(depths)
    rates = np.exp(common - depths)[:, None]
    rare = ~(bulk & plentiful[kept])
    rare[rare] = (np.maximum(1 - rates, 0) ** values[:, rare]).mean(axis=0) > HARMLESS_ZEROS
    logs = np.log2(values + 0.5) - depths[:, None] / np.log(2)
    seen = np.ones(len(names), bool)
    if rare.any():
        _name_failed(frame.index, values.sum(axis=1))
        thinned = _thinned(values[:, rare], rates, rng)
        logs[:, rare] = np.log2(thinned + 0.5) - common / np.log(2)
        seen[rare] = (thinned > 0).sum(axis=0) >= FEWEST_SIGHTINGS
    _name_left_out(names[~seen], f"seen in under {FEWEST_SIGHTINGS} samples at a common depth")
    logs[gaps[:, kept]] = np.nan
    return pd.DataFrame(logs[:, seen], index=frame.index, columns=names[seen])


def _checked_counts(frame: pd.DataFrame, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The counts behind the cells and which are missing, or an error if they give no depth."""
    values = as_numbers(frame)
    if len(values) < 2 or np.isnan(values).all():
        raise ValueError("Depth cannot be estimated from fewer than 2 samples with values.")
    values = as_counts(values)
    gaps = np.isnan(values)  # Among shares of a total, a gap is a zero.
    if gaps.any() and not (values < 0).any():
        values = _filled(values, rng)
    negative = np.argwhere(~(values >= 0))
    if len(negative):
        row, column = negative[0]
        raise ValueError(
            f"Counts cannot be negative, but gene {frame.columns[column]!r} has "
            f"{values[row, column]} in sample {frame.index[row]!r}."
        )
    if values.any(axis=0).sum() < depth.FEWEST_VARIABLES:
        raise ValueError(
            f"Depth cannot be estimated from fewer than {depth.FEWEST_VARIABLES} variables. "
            "Normalise the whole table, and choose the variables afterwards."
        )
    empty = ~values.any(axis=1)
    if empty.any():
        raise ValueError(
            f"Depth cannot be estimated for samples without counts: {listing(frame.index[empty])}. "
            "Drop them."
        )
    return values, gaps


def _filled(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For the depths alone, a gap gets another sample's count, scaled to its own row."""
    seen, filled = ~np.isnan(counts), np.nan_to_num(counts)
    sizes = np.ones(len(counts))
    for _ in range(POLISHES):
        means = filled.sum(axis=0) / np.maximum(sizes @ seen, 1e-12)
        sizes = filled.sum(axis=1) / np.maximum(seen @ means, 1e-12)
    for column in np.flatnonzero(~seen.all(axis=0)):
        gaps, donors = ~seen[:, column], np.flatnonzero(seen[:, column] & (sizes > 0))
        if len(donors):
            others = rng.choice(donors, gaps.sum())
            filled[gaps, column] = np.rint(filled[others, column] * sizes[gaps] / sizes[others])
    return filled


def _is_bulk(counts: np.ndarray, plentiful: np.ndarray) -> bool:
    """Whether the plentiful genes are a transcriptome, or most of a table that has few zeros."""
    zeros = counts[:, plentiful] == 0
    everywhere = (~zeros.any(axis=0)).sum()
    if everywhere < BULK_GENES:
        return False
    dense = plentiful.mean() > 0.5 and zeros.mean() < 0.01
    return bool(everywhere >= TRANSCRIPTOME_GENES or dense)


def _thinned(counts: np.ndarray, rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep each read with its sample's rate, which turns Poisson counts into shallower ones."""
    reads = np.minimum(counts * np.maximum(rates, 1), 1e18).round().astype(np.int64)
    return rng.binomial(reads, np.minimum(rates, 1))


def _name_failed(samples: pd.Index, totals: np.ndarray) -> None:
    failed = totals < FAILED_DEPTH * np.median(totals)
    if failed.any():
        warn(
            "These samples are far shallower than the rest, and their zeros may invent edges: "
            f"{listing(samples[failed])}. Consider dropping them."
        )


def _name_left_out(names: pd.Index, reason: str) -> None:
    if len(names):
        warn(f"Left out {counted(len(names), 'gene')} {reason}: {listing(names)}.")
