"""What in a table could mislead a network, though it is no reason to refuse the table."""

import numpy as np
import pandas as pd
from scipy import stats

from bayescorr.data.counts.table import CountTable
from bayescorr.data.guards import structure
from bayescorr.data.guards.dependence import HARMFUL
from bayescorr.data.summaries import SummaryTable
from bayescorr.data.table import Table
from bayescorr.messages import counted, listing

DOMINANT_SHARE = 0.3
HEAVILY_MISSING = 0.2
PANEL_GENES = 200


def cautions(table: Table) -> list[str]:
    """A few sentences on each thing that was found."""
    if not len(table.samples):
        return []
    if isinstance(table, CountTable):
        return _count_cautions(table)
    rows = table.independent_rows()
    scores = structure.probed_scores(rows)
    if isinstance(table, SummaryTable):
        return list(filter(None, [_dominant_factor(scores)]))
    among_samples = _clusters(table) or _outliers(rows, scores)
    found = [
        among_samples or _dominant_factor(scores),
        _missingness(table),
        _dependence(rows, scores),
    ]
    return list(filter(None, found))


def sample_clusters(table: Table) -> pd.Series | None:
    """Each sample's cluster from 1, where independent samples fall into distinct ones."""
    if type(table) is not Table or not 0 < len(table.samples) <= structure.PROBED_ROWS:
        return None
    labels = structure.clusters(structure.probed_scores(table))
    found = pd.Series(labels + 1, table.samples, "category", "cluster")
    return found.reindex([*table.samples, *table.left_out_samples]) if labels.any() else None


def _clusters(table: Table) -> str | None:
    labels = sample_clusters(table)
    if labels is None:
        return None
    members = "; ".join(listing(x.index, 2) for _, x in labels.groupby(labels, observed=True))
    return (
        f"The samples fall into {labels.nunique()} clusters ({members}), whose differences make "
        "edges. If they are sites, batches, subjects or populations, name those in covariates= "
        "(--covariates), or pass covariates=check(fit).clusters."
    )


def _outliers(table: Table, scores: np.ndarray) -> str | None:
    far = structure.gross_outliers(scores, 1)
    if not len(far):
        return None
    return (
        f"The samples {listing(table.samples[far])} lie far out in many variables at once, and "
        "move the correlations. Drop them if they are faulty."
    )


def _count_cautions(table: CountTable) -> list[str]:
    genes = len(table.variables)
    scores = table.residuals(slice(None, None, -(-genes // PANEL_GENES))).score.T
    found = [_dominant_factor(scores / np.maximum(scores.std(axis=0), 1e-12))]
    if table.closed and genes <= PANEL_GENES:
        found.append(
            f"Depth is the total of only {genes} genes, so a factor that moves most of them is "
            "taken for depth. If each cell's total over all genes is known, pass it as depth=."
        )
    return [sentence for sentence in found if sentence]


def _dominant_factor(scores: np.ndarray) -> str | None:
    """Noise alone gives a largest eigenvalue of about (1 + sqrt(p / n))^2."""
    n, p = scores.shape
    spectrum = np.linalg.eigvalsh(scores.T @ scores / n)
    beyond_noise = spectrum[-1] > 1.5 * (1 + np.sqrt(p / n)) ** 2
    if p < 5 or not beyond_noise or spectrum[-1] < max(DOMINANT_SHARE * p, 2 * spectrum[-2]):
        return None
    return (
        f"One dominant factor carries {spectrum[-1] / p:.0%} of the variance, and so most of the "
        "correlations. If it is a batch, a group or a sample's size, name it in covariates=."
    )


def _missingness(table: Table) -> str | None:
    shares = np.isnan(table.values).mean(axis=0)
    heavy = shares > HEAVILY_MISSING
    if not heavy.any():
        return None
    low = np.ptp(shares) > 0 and (
        stats.kendalltau(shares, np.nanmean(table.values, axis=0), alternative="less").pvalue < 0.01
    )
    return (
        f"Over {HEAVILY_MISSING:.0%} of the samples are missing in "
        f"{counted(heavy.sum(), 'variable')}, such as {listing(table.variables[heavy][:3])}"
        f"{', and variables with low values are missing most' if low else ''}. "
        "No model here allows for cells that are missing because of their own values. If they "
        "are under a detection limit, give them one low value."
    )


def _dependence(table: Table, scores: np.ndarray) -> str | None:
    memory = structure.serial_correlation(scores)
    if memory > 0:
        return f"Successive rows resemble each other (autocorrelation {memory:.2f}); see time=."
    likeness, pair = structure.near_copies(scores)
    if likeness > HARMFUL / 2:
        names = listing(table.samples[list(pair)])
        return f"Rows have close partners, such as {names}. If those are replicates, see groups=."
    return None
