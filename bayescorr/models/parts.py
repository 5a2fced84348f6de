"""Parts of ``selection_model`` for a model of one's own."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayescorr.data.frames import as_frame, as_numbers
from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step
from bayescorr.distributions.loadings import loadings
from bayescorr.keywords import Data
from bayescorr.messages import listing, require_count
from bayescorr.models.terms import seen_term
from bayescorr.samplers.selection.latent import LatentTable


def OrdinalCopula(
    name: str, W: TensorVariable, mu: Any = 0, *, observed: Data, dims: Any = None
) -> TensorVariable:
    """Latent normal rows, of which only the order within each column is observed.

    This is Hoff's rank likelihood. It has no thresholds to sample, and suits ordinal, binary and
    skewed columns alike.

    Parameters
    ----------
    name : str
        The name of the latent rows.
    W : TensorVariable
        A :class:`SparsePrecision`.
    mu : tensor or number
        The latent means, by row and column. Ranks say nothing of an intercept.
    observed : DataFrame or array
        Samples in rows. Cells may be missing.
    dims : pair of str, optional
        Those of the rows and of the columns.

    Returns
    -------
    TensorVariable
        The latent rows, which ``SelectionStep`` draws.

    Notes
    -----
    Nor do ranks say anything of a column's scale. If ``mu`` has coefficients, give W
    ``scale_spread=0.1``, which measures them in the sd of each column given the others.

    Examples
    --------
    >>> from bayescorr.models import SparsePrecision
    >>> with pm.Model():
    ...     z = OrdinalCopula("z", SparsePrecision("W", 2), observed=[[1, 2], [2, 2], [3, 1]])
    """
    frame = as_frame(observed)
    values = as_numbers(frame)
    n, p = values.shape
    if p != W.type.shape[0]:
        raise ValueError(f"The table has {p} columns, and W is for {W.type.shape[0]}.")
    constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    if constant.any():
        raise ValueError(f"{listing(frame.columns[constant])} do not vary.")
    table = Table(
        values,
        kept_apart(frame.index),
        frame.columns,
        np.ones((n, 1)),
        as_labels(["intercept"]),
        "copula",
    )
    start = LatentTable(table).start(np.random.default_rng(0))
    rows = pm.MvNormal(name, mu + pt.zeros((n, p)), tau=W, dims=dims, initval=start)
    assign_step("selection", rows, role="ranked", ranks=table)
    assign_step("selection", seen_term(rows, table, f"{name}_ranks"), role="constraint")
    return rows


def HiddenFactors(W: TensorVariable, factors: int) -> TensorVariable:
    """The covariance of a sparse graph under hidden factors, for ``pm.MvNormal(cov=)``.

    Parameters
    ----------
    W : TensorVariable
        A :class:`SparsePrecision`, which is then the residual network.
    factors : int
        Their number. The trace holds their loadings as ``W_loadings``, after the name of W.

    Returns
    -------
    TensorVariable
        The inverse of W, plus the loadings' products.

    Examples
    --------
    >>> from bayescorr.models import SparsePrecision
    >>> with pm.Model():
    ...     covariance = HiddenFactors(SparsePrecision("W", 6), 1)
    ...     y = pm.MvNormal("y", 0, covariance, observed=np.eye(8, 6))
    """
    require_count(1, factors=factors)
    hidden = loadings(pm.modelcontext(None).name_of(f"{W.name}_loadings"), W, factors)
    covariance = pt.linalg.inv(W) + hidden.T @ hidden
    assign_step("selection", hidden, role="loadings")
    assign_step("selection", covariance, role="covariance", matrix=W, loadings=hidden)
    return covariance
