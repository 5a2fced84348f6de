"""The hierarchy as a scikit-learn covariance estimator. It needs the ``sklearn`` extra."""

from typing import Any, Self

import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from bayescorr.data.checking import check_table
from bayescorr.data.covariates import standardized
from bayescorr.data.design import MIN_SAMPLES, Design
from bayescorr.data.table import varying
from bayescorr.fitting.hierarchy import sample_hierarchy
from bayescorr.fitting.sampling import Sampling
from bayescorr.models.hierarchy import HierarchyPrior
from bayescorr.posteriors.hierarchy.one_matrix import shrunk_loadings
from bayescorr.results.matrices import correlation_matrix
from bayescorr.rows.scales import moderated_variances


class HierarchyCovariance(EmpiricalCovariance):
    """A well-conditioned covariance from :func:`bayescorr.covariance_matrix`, with normal margins.

    Too few features for a hierarchy get its eigenvalue shrinkage alone, and too few samples no
    correlations. A constant feature is independent of the rest, with their smallest variance.

    Parameters
    ----------
    store_precision : bool
        Whether to keep ``precision_``.
    random_state : int, RandomState or None
        Seeds the sampler.

    Attributes
    ----------
    location_, covariance_, precision_ : ndarray
        As in scikit-learn's other covariance estimators.

    Examples
    --------
    >>> import bayescorr as bc
    >>> HierarchyCovariance().fit(bc.simulate("ar1", 60, 5, 0)[0]).covariance_.shape
    (5, 5)
    """

    assume_centered = False

    def __init__(self, *, store_precision: bool = True, random_state: Any = 0) -> None:
        self.store_precision = store_precision
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the covariance of the rows of ``X``."""
        values = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        intercept = np.ones((len(values), 1))
        varies = varying(values, intercept)
        variances, matrix = np.ones(len(varies)), np.eye(len(varies))
        if varies.any():
            variances[varies] = moderated_variances(values[:, varies], intercept)
            variances[~varies] = variances[varies].min()
            matrix[np.ix_(varies, varies)] = self._correlation(values[:, varies], intercept)
        self.location_ = values.mean(axis=0)
        self._set_covariance(matrix * np.sqrt(np.outer(variances, variances)))
        return self

    def _correlation(self, values: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        if len(values) < MIN_SAMPLES:
            return np.eye(values.shape[1])
        if values.shape[1] < 3:
            loadings = shrunk_loadings(standardized(values, intercept), intercept)[0]
            return np.where(np.eye(len(loadings)), 1.0, loadings @ loadings.T)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        sampling = Sampling(100, 100, 2, 1, seed, False)
        table = check_table(values, Design(marginals="normal", independent=True, missing=[]))
        fit = sample_hierarchy(table, HierarchyPrior(), sampling)
        return correlation_matrix(fit).to_numpy()
