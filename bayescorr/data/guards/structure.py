"""How the samples lie among each other: copies, a series, clusters, and gross outliers.

Each test takes the scores of :func:`probed_scores`, in which every column is normal.
"""

import numpy as np
from scipy import special, stats
from scipy.cluster import hierarchy

from bayescorr.data.covariates import standardized
from bayescorr.data.table import Table

PROBED_ROWS, PROBED_COLUMNS, PROBED_CELLS = 5000, 300, 500_000
NEIGHBOURED_ROWS, CLUSTERED_ROWS = 200, 300
LEVEL = 1e-4  # of each test
ROTATIONS = 12
# Fewer clusters than this are the groups of an experiment, rather than its subjects.
FEWEST_SUBJECTS, MOST_CLUSTERS = 6, 8
# Clusters are apart if their centres are this many sds from each other. Cutting one normal cloud in
# two gives 2.7, and a uniform one 3.5.
APART = 4.0
MOST_OUTLIERS = 10


def probed_scores(table: Table) -> np.ndarray:
    """Normal scores of part of a table, less the covariates. Ties and gaps are filled at random."""
    rng, values = np.random.default_rng(0), table.values[:PROBED_ROWS]
    n, p = values.shape
    values = values[:, rng.permutation(p)[: min(PROBED_COLUMNS, PROBED_CELLS // n)]]
    seen, noise = ~np.isnan(values), rng.standard_normal(values.shape)
    ranks = np.lexsort((noise, values), axis=0).argsort(axis=0)
    scores = np.where(seen, special.ndtri((ranks + 0.5) / np.maximum(seen.sum(axis=0), 1)), np.nan)
    return np.where(seen, standardized(scores, table.design[:n]), noise)


def serial_correlation(scores: np.ndarray) -> float:
    """The mean lag-one autocorrelation if the rows are unmistakably a series, and otherwise 0.

    Of three successive rows in a series, the outer two tend to lie farthest apart. That has the
    chance 1/3 for independent rows, and at most 1/2 however they are sorted into groups. Sorting by
    size would do it too, so it must also hold without the first principal component.
    """
    components = _components(scores)
    outer, count = [], len(scores) - 2
    for rows in (components, components[:, 1:]):
        near, far = (((rows[lag:] - rows[:-lag]) ** 2).sum(axis=1) for lag in (1, 2))
        outer.append(int((far > np.maximum(near[1:], near[:-1])).sum()))
    if 2 * outer[0] <= count or stats.binom.sf(min(outer) - 1, count, 1 / 3) > LEVEL:
        return 0.0
    return float(1 - np.mean(np.diff(scores, axis=0) ** 2) / 2)


def near_copies(scores: np.ndarray) -> tuple[float, tuple[int, int]]:
    """How much nearer than chance a row's nearest neighbour is, and the closest two rows.

    Independent normal rows are as likely after any rotation among them, which keeps all
    correlations of the variables (Langsrud). So rotated tables show how near neighbours should be.
    Skew and large clusters bring all neighbours nearer; that part, read off a far neighbour, is
    taken away. The result is about the copies' intraclass correlation, and 0 if it is within
    chance.
    """
    (n, p), rng = scores.shape, np.random.default_rng(0)
    far, sizes = min(n // FEWEST_SUBJECTS, 100), _components(scores)[:, : n - 1].std(axis=0)
    if far < 2:
        return 0.0, (0, 0)

    def log_ratio(distances: np.ndarray) -> float:
        ordered = np.partition(distances, [0, far], axis=1).mean(axis=0)
        return float(np.log(ordered[far] / max(ordered[0], 1e-9)))

    def rotated() -> float:
        noise = rng.standard_normal((n, len(sizes)))
        axes = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(n) if n < 20 * p else noise
        return log_ratio(_distances(axes * sizes)[1])

    rows, distances = _distances(scores)
    row, partner = np.unravel_index(distances.argmin(), distances.shape)
    found, chance = log_ratio(distances), np.array([rotated() for _ in range(ROTATIONS)])
    error = chance.std(ddof=1) * np.sqrt(1 + 1 / ROTATIONS)
    sure = found - chance.mean() > stats.t.isf(LEVEL, ROTATIONS - 1) * error
    likeness = -np.expm1(chance.mean() - found)
    # In few dimensions all neighbours are near, and a mere curve in the data brings them nearer.
    gain = distances.min(axis=1).mean() * np.expm1(found - chance.mean())
    return float(likeness * sure * (gain > 0.1 or likeness > 0.7)), (int(rows[row]), int(partner))


def _distances(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and one less their cosines with all others. A constant keeps short rows apart."""
    rows = np.linspace(0, len(scores) - 1, min(len(scores), NEIGHBOURED_ROWS)).astype(int)
    lengths = np.sqrt((scores**2).sum(axis=1) + 1)
    distances = 1 - (scores[rows] @ scores.T + 1) / lengths / lengths[rows, None]
    distances[np.arange(len(rows)), rows] = np.inf
    return rows, distances


def clusters(scores: np.ndarray) -> np.ndarray:
    """Each row's cluster from 0, by size: the most of Ward's that are all apart from each other."""
    n, rng = len(scores), np.random.default_rng(0)
    components = _components(scores)[:, :MOST_CLUSTERS]
    some = components[rng.permutation(n)[:CLUSTERED_ROWS]]
    spread = components.std(axis=0)
    for count, (centres, apart) in sorted(_partitions(some).items(), reverse=True):
        normal = (_partitions(rng.standard_normal(some.shape) * spread) for _ in range(100))
        if apart > APART and all(x[count][1] < apart for x in normal if count in x):
            return ((components[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    return np.zeros(n, int)


def _partitions(rows: np.ndarray) -> dict[int, tuple[np.ndarray, float]]:
    """By number of clusters, their centres and the least separation (Ashman's D) of any two."""
    tree, found = hierarchy.ward(rows), {}
    for count in range(2, min(MOST_CLUSTERS, len(rows) // 5) + 1):
        labels = hierarchy.fcluster(tree, count, "maxclust") - 1
        sizes = np.bincount(labels)
        if len(sizes) < count or sizes.min() < 5:
            break
        centres = np.array([rows[labels == k].mean(axis=0) for k in range(count)])
        rest, (i, j) = rows - centres[labels], np.triu_indices(count, 1)
        lines = centres[i] - centres[j]
        along = np.eye(count)[labels].T @ (rest @ lines.T) ** 2 / (sizes[:, None] - 1)
        variances = (along[i, range(len(i))] + along[j, range(len(j))]) / 2
        separation = (lines**2).sum(axis=1) / np.sqrt(variances + 1e-12)
        found[count] = centres[np.argsort(-sizes, kind="stable")], float(separation.min())
    return found


def gross_outliers(scores: np.ndarray, errors: float) -> np.ndarray:
    """The few rows that lie far out together, if they move a typical pair by so many errors."""
    (n, p), components = scores.shape, _components(scores)[:, :3]
    spread = stats.median_abs_deviation(components, scale="normal") + 1e-12
    distance = (np.abs(components - np.median(components, axis=0)) / spread).max(axis=1)
    # The median deviation of n values is as uncertain as the sd of 0.37 n.
    far = np.flatnonzero(distance > stats.t.isf(0.05 / n, 0.37 * n))
    if p < 5 or not 1 < len(far) <= min(MOST_OUTLIERS, n / 8):
        return far[:0]
    rest = standardized(np.delete(scores, far, axis=0), np.ones((n - len(far), 1)))
    upper = np.triu_indices(p, 1)
    without = (rest.T @ rest / len(rest))[upper]
    change = (scores.T @ scores / n)[upper] - without
    return far if np.mean(change**2) > errors**2 / n else far[:0]


def _components(scores: np.ndarray) -> np.ndarray:
    """The principal components, largest first."""
    centred = scores - scores.mean(axis=0)
    if len(centred) < centred.shape[1]:
        variances, rows = np.linalg.eigh(centred @ centred.T)
        return (rows * np.sqrt(np.maximum(variances, 0)))[:, ::-1]
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
