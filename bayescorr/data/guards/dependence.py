"""The stops for samples that would make a network by themselves, and rows that measure nothing."""

import numpy as np
import pandas as pd
from scipy import stats

from bayescorr.data.guards import structure
from bayescorr.data.table import Table
from bayescorr.messages import listing

# Up to this correlation between copies or successive rows, the variance of r grows by under a
# fifth.
HARMFUL = 0.3
OVERRIDE = "If the samples are independent all the same, pass independent=True (--independent)."


def refuse_dependent_rows(table: Table) -> None:
    """Stop a fit whose rows would give a confident network by their dependence alone."""
    scores, signs = structure.probed_scores(table), []
    memory = structure.serial_correlation(scores)
    if memory > HARMFUL:
        signs.append(
            f"Each row follows the one before (autocorrelation {memory:.2f}), as in a time series. "
            "Give the order with time= (--time), or time=True if the rows are in order."
        )
    likeness, (a, b) = structure.near_copies(scores)
    if likeness > HARMFUL:
        signs.append(
            f"Most rows are near copies of a few others, as {table.samples[a]!r} is of "
            f"{table.samples[b]!r}. For replicates or repeated measures, say whose each row is "
            "with groups= (--groups). For metacells or windows, choose ones that do not overlap."
        )
    if signs:
        raise ValueError(f"{' '.join(signs)} Dependent rows would invent edges. {OVERRIDE}")


def refuse_gross_outliers(table: Table) -> None:
    """Selection takes the rows or their ranks to be normal. The hierarchy allows for tails."""
    far = structure.gross_outliers(structure.probed_scores(table), 1.5)
    if len(far):
        raise ValueError(
            f"The samples {listing(table.samples[far], 10)} lie far out in many variables at "
            "once, and would make edges by themselves. Drop them, or use fit_hierarchy, which "
            "allows for heavy tails. To keep them here, pass independent=True (--independent)."
        )


def refuse_repeated_labels(data: object, covariates: pd.Index) -> None:
    """A named index whose labels repeat says whose each row is. An unnamed one only counts rows."""
    if not isinstance(data, pd.DataFrame) or data.index.name in (None, *covariates):
        return
    labels = data.index
    if labels.has_duplicates:
        raise ValueError(
            f"The {len(labels):,} rows have only {labels.nunique():,} different labels in "
            f"{labels.name!r}, so some are repeated measures. Pass groups={labels.name!r} "
            f"(--groups), and for a diary also time= (--time). {OVERRIDE}"
        )


def flat_rows(values: np.ndarray) -> np.ndarray:
    """The rows of one value throughout, where the other rows show that to be no real answer.

    People without any symptom are the end of a continuum: rows that are nearly the same are then
    common too. Failed samples and respondents who tick one box are not.
    """
    (n, p), seen = values.shape, (~np.isnan(values)).sum(axis=1)
    level = np.fmax.reduce(values, axis=1)
    flat = (level == np.fmin.reduce(values, axis=1)) & (seen >= max(p / 2, 3))
    if not 0 < flat.mean() <= 0.2:
        return np.zeros(n, bool)
    others, found = values[~flat], np.zeros(n, bool)
    for value in np.unique(level[flat])[:100]:
        rows, same = flat & (level == value), others == value
        by_chance = n * np.prod(np.sort(same.mean(axis=0))[p - seen[rows].min() :])
        nearly = (same.sum(axis=1) >= p - max(p // 4, 1)).sum()
        piled_up = stats.binom.sf(rows.sum() - 1, rows.sum() + nearly, 0.5) < 0.01
        found |= rows & (by_chance < (0.01 if piled_up else 1e-6 * (nearly == 0)))
    return found
