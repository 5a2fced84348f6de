"""Each pair's change from one group to another, given the parent of all changes."""

import numpy as np
import pandas as pd
from scipy import special, stats

from bayescorr.models.differences import WIDTHS
from bayescorr.posteriors.base import interval_columns
from bayescorr.posteriors.ranking import evidence_calls

# The Bayes factor sets the changes in z of this normal prior that are large against the rest.
REFERENCE_SD = 0.3
THRESHOLD = 10


def changes_of(
    z_a: np.ndarray,
    z_b: np.ndarray,
    error: np.ndarray,
    logits: np.ndarray,
    min_change: float,
    ci_prob: float,
) -> pd.DataFrame:
    """Each pair's posterior. Given a component, the change in z is normal."""
    nodes, t = np.sinh(np.linspace(-6, 6, 1201)), (z_b - z_a) / error
    log_density = stats.norm.logpdf(nodes[:, None], scale=np.sqrt(1 + WIDTHS**2))
    shares = special.softmax(log_density + logits.reshape(-1, 1, len(WIDTHS)), axis=-1).mean(axis=0)
    kept = WIDTHS**2 / (1 + WIDTHS**2)
    levels = np.array([(1 - ci_prob) / 2, (1 + ci_prob) / 2])[:, None]
    ends, step = np.zeros((2, len(nodes))), 256.0
    for _ in range(30):  # Bisection
        cdf = shares * special.ndtr((ends[..., None] - kept * nodes[:, None]) / np.sqrt(kept))
        ends, step = ends + np.where(cdf.sum(axis=-1) < levels, step, -step), step / 2
    # The groups are taken to lie evenly about the mean of their z.
    middle, error = (z_a + z_b) / 2, np.where(np.isfinite(error), error, np.nan)
    half = np.array([np.interp(t, nodes, x) for x in (nodes * (shares @ kept), *ends)]) * error / 2
    ratio = min_change / 2
    cut = (
        np.arcsinh(ratio * np.cosh(2 * middle) / np.sqrt(1 - ratio**2)) + np.arctanh(ratio)
    ) / error
    probability, opposite = np.zeros((2, len(t)))
    for share, k in zip(shares.T, kept, strict=True):
        weight = np.interp(t, nodes, share)
        probability += weight * special.ndtr((k * np.abs(t) - cut) / np.sqrt(k))
        opposite += weight * special.ndtr((-k * np.abs(t) - cut) / np.sqrt(k))
    changes = interval_columns("change", np.tanh(middle + half) - np.tanh(middle - half))
    raw = {"raw_a": np.tanh(z_a), "raw_b": np.tanh(z_b)}
    found = {
        "probability": np.nan_to_num(probability).clip(0, 1),
        "p_unchanged": np.clip(1 - probability - opposite, 0, 1),
    }
    log_odds = -special.logit(found["p_unchanged"])
    calls = evidence_calls(log_odds, _log_factor(t * error, error, cut * error), THRESHOLD)
    return pd.DataFrame(raw | changes | found | calls)


def _log_factor(difference: np.ndarray, error: np.ndarray, cut: np.ndarray) -> np.ndarray:
    """For a change in z beyond the cut. The parent has no say, so that it is the pair's own."""
    kept = REFERENCE_SD**2 / (REFERENCE_SD**2 + error**2)

    def log_odds(mean: np.ndarray | float, sd: np.ndarray | float) -> np.ndarray:
        near, far = (cut - mean) / sd, (-cut - mean) / sd
        within = special.log_ndtr(near) + np.log1p(
            1e-16 - np.exp(special.log_ndtr(far) - special.log_ndtr(near))
        )
        return np.logaddexp(special.log_ndtr(-near), special.log_ndtr(far)) - within

    with np.errstate(invalid="ignore"):
        return log_odds(kept * np.abs(difference), np.sqrt(kept) * error) - log_odds(
            0, REFERENCE_SD
        )
