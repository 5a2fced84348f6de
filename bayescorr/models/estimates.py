"""Zhu and Hero's normal hierarchy for any list of estimates, with or without covariates."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayescorr.data.covariates import aligned
from bayescorr.data.labels import as_labels
from bayescorr.distributions.assignment import assign_step, register_prior
from bayescorr.distributions.records import record
from bayescorr.keywords import (
    BySample,
    Prior,
)
from bayescorr.messages import listing


def normal_hierarchy(
    z: ArrayLike,
    variance: ArrayLike,
    *,
    alpha: Prior | None = None,
    beta: Prior | None = None,
    labels: Any = None,
    covariates: BySample | None = None,
) -> pm.Model:
    r"""``z ~ Normal(Gamma, variance)`` and ``Gamma ~ Normal(alpha, beta^2)``, for any estimates.

    Parameters
    ----------
    z, variance : array-like
        The estimates and their known sampling variances.
    alpha, beta : unnamed PyMC distributions, optional
        Priors; flat by default. That of ``alpha`` must be normal.
    labels : sequence of str, optional
        Names along the dimension ``pair``. Tuples, or text such as ``"a ~ b"``, name the two
        variables of each pair, so that the trace can be read as a network.
    covariates : DataFrame, Series or array, optional
        By estimate, for a meta-regression. Each effect's mean is then ``alpha``, at the covariates'
        means and first levels, plus ``slopes`` with a flat prior, for each unit or level.

    Returns
    -------
    pymc.Model
        Its trace works wherever a fit does.

    Notes
    -----
    Given :math:`\alpha` and :math:`\beta`, an effect is normal with the mean
    :math:`(z / v + \alpha / \beta^2) / (1 / v + 1 / \beta^2)`, where v is the variance of its z.

    References
    ----------
    Zhu, D. and Hero, A. O. (2007). Bayesian hierarchical model for large-scale covariance matrix
    estimation.

    Examples
    --------
    >>> import bayescorr as bc
    >>> bc.models.normal_hierarchy([0.1, 0.5, 0.3, 0.2], 0.02).free_RVs
    [alpha, beta, Gamma]
    """
    index = z.index if isinstance(z, pd.Series) else None
    if index is not None:
        variance, covariates = (_in_the_order_of(index, x) for x in (variance, covariates))
    if labels is None:
        labels = range(np.size(z)) if index is None else index
    z, variance = np.broadcast_arrays(np.asarray(z, dtype=float), np.asarray(variance, dtype=float))
    labels = [" ~ ".join(map(str, x)) if isinstance(x, tuple) else x for x in labels]
    invalid = np.flatnonzero(~(np.isfinite(z + variance) & (variance > 0)))
    if len(invalid):
        at = invalid[0]
        raise ValueError(f"{labels[at]!r} needs a finite z and a positive variance.")
    if covariates is None:
        model = effects_model(z, variance, alpha, beta, labels)
    else:
        rows = (
            index
            if index is not None and index.equals(getattr(covariates, "index", None))
            else labels
        )
        model = _regression_model(
            z, variance, alpha, beta, labels, aligned(covariates, as_labels(rows))
        )
    with model:
        record(model["Gamma"], model="listed", variance=variance.tolist())
    return model


def _in_the_order_of(index: pd.Index, given: Any) -> Any:
    """A Series or a frame that has these labels, in their order; anything else as it is."""
    labelled = isinstance(given, pd.Series | pd.DataFrame) and given.index.is_unique
    return given.loc[index] if labelled and index.isin(given.index).all() else given


def effects_model(z: Any, variance: Any, alpha: Any, beta: Any, labels: Any) -> pm.Model:
    """The paper's model with one effect for each estimate."""
    with pm.Model(coords={"pair": labels}) as model:
        effects = pm.Normal("Gamma", *hyperparameters(model, alpha, beta), dims="pair")
        pm.Normal("z", effects, np.sqrt(variance), observed=z, dims="pair")
    assign_step("beta_grid", effects)
    return model


def _regression_model(
    z: Any, variance: Any, alpha: Any, beta: Any, labels: Any, covariates: pd.DataFrame
) -> pm.Model:
    """For NUTS, with the effects integrated out and then drawn from their normal conditional."""
    numbers = covariates.select_dtypes("number")
    design = pd.get_dummies(covariates.assign(**numbers - numbers.mean()), drop_first=True).astype(
        float
    )
    whole = np.column_stack([np.ones(len(z)), design])
    if (
        covariates.isna().any(axis=None)
        or not len(z) - 2 >= np.linalg.matrix_rank(whole) == whole.shape[1]
    ):
        raise ValueError(
            f"The covariates {listing(covariates)} must be complete, unlike each other, and at "
            "least three fewer than the estimates."
        )
    with pm.Model(coords={"pair": labels, "covariate": design.columns}) as model:
        alpha, beta = _with_priors(model, alpha, beta)
        standardised = pm.Flat("standardised_slopes", dims="covariate")
        slopes = pm.Deterministic(
            "slopes", standardised / design.std().to_numpy(), dims="covariate"
        )
        mean = pm.Deterministic("mean", alpha + design.to_numpy() @ slopes, dims="pair")
        pm.Normal("z", mean, pt.sqrt(variance + beta**2), observed=z, dims="pair")
        kept, noise = beta**2 / (beta**2 + variance), pm.Normal("noise", dims="pair")
        pm.Deterministic(
            "Gamma", mean + kept * (z - mean) + pt.sqrt(kept * variance) * noise, dims="pair"
        )
    return model


def hyperparameters(model: pm.Model, alpha: Any, beta: Any) -> tuple[Any, Any]:
    """The parent's mean and sd for the grid step, with flat priors unless others are given."""
    alpha, beta = _with_priors(model, alpha, beta)
    assign_step("beta_grid", alpha, beta)
    return alpha, beta


def _with_priors(model: pm.Model, alpha: Any, beta: Any) -> tuple[Any, Any]:
    return (
        pm.Flat("alpha") if alpha is None else register_prior(model, alpha, "alpha"),
        pm.HalfFlat("beta") if beta is None else register_prior(model, beta, "beta"),
    )
