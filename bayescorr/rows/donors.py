"""Signs in one trait that its samples come from a few donors, and so are worth far fewer."""

import numpy as np
import pandas as pd
from scipy import fft, stats

from bayescorr.data.covariates import residuals
from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.margins import normal_scores

LEVEL = 1e-3
NEAR_ROWS = 3


def donors_by_value(scores: np.ndarray, trait: np.ndarray) -> np.ndarray | None:
    """Each sample's donor, or -1, if the samples that share a value of the trait are alike.

    They are if the mean of any score differs between those sets beyond a straight line in the
    trait's normal scores. That is the F test of lack of fit.
    """
    donor = pd.factorize(trait)[0]
    seen, count = donor >= 0, donor.max() + 1
    if not MIN_SAMPLES <= count <= seen.sum() / 2:
        return None
    scores = scores[seen]
    means = pd.DataFrame(scores).groupby(donor[seen]).transform("mean").to_numpy()
    line = np.column_stack([np.ones(seen.sum()), normal_scores(trait[seen, None])])
    off_the_line = (residuals(means, line) ** 2).sum(axis=0) / (count - 2)
    within = ((scores - means) ** 2).sum(axis=0) / (seen.sum() - count)
    ratio = (off_the_line / np.maximum(within, 1e-300)).max()
    p_value = scores.shape[1] * stats.f.sf(ratio, count - 2, seen.sum() - count)
    return donor if p_value < LEVEL else None


def run_inflation(scores: np.ndarray, trait: np.ndarray) -> np.ndarray:
    """For each score, the factor on the variance of its correlation where the rows come in runs.

    A donor's samples usually stand together. If both the trait and what it leaves of the scores
    resemble those of the next rows, the factor is Bartlett's. Its sum is doubled, because taking a
    trait off a few long runs takes off about half of their autocorrelation.
    """
    seen, no_inflation = ~np.isnan(trait), np.ones(scores.shape[1])
    n = int(seen.sum())
    if n < 4 * NEAR_ROWS:
        return no_inflation
    centred = trait[seen] - trait[seen].mean()
    rest = residuals(scores[seen], np.column_stack([np.ones(n), centred]))
    columns = np.column_stack([centred, rest])
    products = fft.irfft(np.abs(fft.rfft(columns, 2 * n, axis=0)) ** 2, axis=0)[:n]
    autocorrelations = products[1:] / np.maximum(products[0], 1e-300)
    deviates = autocorrelations[:NEAR_ROWS].mean(axis=0) * np.sqrt(n * NEAR_ROWS)
    if min(deviates[0], deviates[1:].max()) < stats.norm.isf(LEVEL / scores.shape[1]):
        return no_inflation
    of_the_trait, of_the_scores = autocorrelations[:, :1], autocorrelations[:, 1:]
    still_positive = np.cumprod(of_the_trait > 0, axis=0)
    sums = np.cumsum(of_the_trait * of_the_scores * still_positive, axis=0)
    # A few runs say little of one score's donors, so none is taken to be below the mean.
    own = np.maximum(sums.max(axis=0), 0)
    return 1 + 4 * np.maximum(own, own.mean())
