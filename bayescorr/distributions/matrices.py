"""From either prior's matrix to precisions, correlations and partial correlations."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable


def _keeping_labels(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @wraps(function)
    def labelled(matrix: Any) -> Any:
        if isinstance(matrix, xr.DataArray):
            return matrix.copy(data=function(matrix.values)).rename(function.__name__)
        return function(matrix if isinstance(matrix, TensorVariable) else np.asarray(matrix))

    return labelled


@_keeping_labels
def precision(matrix: Any) -> Any:
    """W itself, or W = L L'.

    Parameters
    ----------
    matrix : tensor, array or DataArray
        The variable of either prior, or its draws with the matrix in the last two dims. A symmetric
        one is taken for W and any other for L; the only symmetric L is the identity.

    Returns
    -------
    tensor, array or DataArray
        Of the same kind, and with the same labels.

    Examples
    --------
    >>> precision(np.array([[1.25, 0], [0.75, 1]]))
    array([[1.5625, 0.9375],
           [0.9375, 1.5625]])
    """
    library = _library(matrix)
    root = abs(library.diagonal(matrix, axis1=-2, axis2=-1)) ** 0.5
    rounding = 1e-8 * root[..., None] * root[..., None, :]  # An inverse's zeros are not exact.
    symmetric = (abs(matrix - matrix.mT) <= rounding).all(axis=(-2, -1), keepdims=True)
    return library.where(symmetric, matrix, matrix @ matrix.mT)


@_keeping_labels
def correlation(matrix: Any) -> Any:
    """The correlation matrix R: the inverse of W, scaled to a unit diagonal.

    Parameters
    ----------
    matrix : tensor, array or DataArray
        As in :func:`precision`.

    Returns
    -------
    tensor, array or DataArray
        Of the same kind, and with the same labels.

    Examples
    --------
    >>> correlation(np.array([[2.0, -1], [-1, 2]]))
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    return _unit_diagonal(_library(matrix).linalg.inv(precision(matrix)))


@_keeping_labels
def partial_correlation(matrix: Any) -> Any:
    """Each pair's correlation given all other variables, with ones on the diagonal.

    Parameters
    ----------
    matrix : tensor, array or DataArray
        As in :func:`precision`.

    Returns
    -------
    tensor, array or DataArray
        Of the same kind, and with the same labels.

    Examples
    --------
    >>> partial_correlation(np.array([[4.0, -1], [-1, 1]]))
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    return 2 * _library(matrix).eye(matrix.shape[-1]) - _unit_diagonal(precision(matrix))


def _unit_diagonal(matrix: Any) -> Any:
    root = _library(matrix).diagonal(matrix, axis1=-2, axis2=-1) ** 0.5
    return matrix / (root[..., None] * root[..., None, :])


def _library(matrix: Any) -> Any:
    return pt if isinstance(matrix, TensorVariable) else np
