"""PyMC distributions and model builders: what is assumed."""

import bayescorr.samplers  # noqa: F401  Registers the step methods with PyMC.
from bayescorr.distributions.correlated_normal import CorrelatedNormal
from bayescorr.distributions.inverse_correlation import SparseInverseCorrelation
from bayescorr.distributions.lags import SparseLags
from bayescorr.distributions.matrices import correlation, partial_correlation, precision
from bayescorr.distributions.sparse_precision import SparsePrecision
from bayescorr.models.differences import difference_model
from bayescorr.models.estimates import normal_hierarchy
from bayescorr.models.hierarchy import hierarchy_model
from bayescorr.models.parts import HiddenFactors, OrdinalCopula
from bayescorr.models.selection import selection_model

__all__ = [
    "CorrelatedNormal",
    "HiddenFactors",
    "OrdinalCopula",
    "SparseInverseCorrelation",
    "SparseLags",
    "SparsePrecision",
    "correlation",
    "difference_model",
    "hierarchy_model",
    "normal_hierarchy",
    "partial_correlation",
    "precision",
    "selection_model",
]
