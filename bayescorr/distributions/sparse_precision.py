"""The selection prior with its zeros in the precision matrix, as a PyMC distribution."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from bayescorr.data.labels import as_labels, positions
from bayescorr.distributions.assignment import MODELS_WITH_A_PRIOR
from bayescorr.distributions.links import (
    TOKEN_LINK,
    MatrixKernel,
    depends_on_chance,
    link_chances,
    named_links,
    pattern_logp,
    require_one_matrix,
    require_valid,
)
from bayescorr.distributions.prior_draws import draw_unit_precision
from bayescorr.distributions.records import record
from bayescorr.numerics.slabs import slab_family


class SparsePrecisionRV(SymbolicRandomVariable):
    """Forward draws: the partial correlations, and then the scales."""

    name = "sparse_precision"
    assignment: ClassVar = {"step": "selection", "role": "matrix"}
    extended_signature = "[rng],[size],(a,b),(),(p),(p),(e,f),()->[rng],(p,p)"
    _print_name = ("SparsePrecision", "\\operatorname{SparsePrecision}")

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> TensorVariable:
        psi, eta, scale, spread, named, joint = map(pt.as_tensor, parameters)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        require_one_matrix(size, "SparsePrecision")
        (p,) = scale.type.shape
        after, seed = pt.random.integers(0, 2**31, rng=rng, return_next_rng=True)
        after, normal = pt.random.normal(size=(p,), rng=after, return_next_rng=True)
        sd = scale * pt.exp(spread * normal)
        chances = link_chances(psi, named, p)
        unit = MatrixKernel(draw_unit_precision)(
            chances, pt.switch(joint, -1.0, eta), slab_family(p), seed
        )
        inputs = [rng, size, psi, eta, scale, spread, named, joint]
        matrix = pt.specify_shape(unit / pt.outer(sd, sd), (p, p))
        return cls(inputs=inputs, outputs=[after, matrix])(*inputs)


class LinkProbabilityRV(SymbolicRandomVariable):
    """Forward draws obey the restriction of W, by taking psi from a draw of the two together."""

    name = "link_probability"
    assignment: ClassVar = {"step": "selection", "role": "psi"}
    extended_signature = "[rng],[size],(p,p),()->[rng],()"
    _print_name = ("Uniform", "\\operatorname{Uniform}")

    @classmethod
    def rv_op(cls, chances: Any, eta: Any, *, size: Any = None, rng: Any = None) -> TensorVariable:
        chances, eta = pt.as_tensor(chances), pt.as_tensor(eta)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        after, seed = pt.random.integers(0, 2**31, rng=rng, return_next_rng=True)
        unit = MatrixKernel(draw_unit_precision)(
            chances, eta, slab_family(chances.type.shape[0]), seed
        )
        free = pt.triu(1.0 * pt.isnan(chances), 1)
        links = (free * pt.neq(unit, 0)).sum()
        after, psi = pt.random.beta(
            1 + links, 1 + free.sum() - links, rng=after, return_next_rng=True
        )
        return cls(inputs=[rng, size, chances, eta], outputs=[after, psi])(rng, size, chances, eta)


class LinkProbability(Continuous):
    """The default psi: Uniform(0, 1), before it is restricted together with W."""

    rv_type = LinkProbabilityRV
    rv_op = LinkProbabilityRV.rv_op

    @classmethod
    def dist(cls, n: int, eta: Any, named: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        chances, ends = np.full((n, n), np.nan), named[:, :2].astype(int).T
        chances[*ends] = chances[*ends[::-1]] = named[:, 2]
        shape = np.nan if isinstance(eta, str) else 1.0 if isinstance(eta, TensorVariable) else eta
        return super().dist([chances, np.float64(shape)], **kwargs)

    def support_point(rv: Any, size: Any, chances: Any, eta: Any) -> Any:
        return pt.constant(0.5, dtype="float64")

    def logp(value: Any, chances: Any, eta: Any) -> TensorVariable:
        return pt.switch((value >= 0) & (value <= 1), 0.0, -np.inf)


class SparsePrecision(Continuous):
    r"""A precision matrix W with exact zeros, for ``pm.MvNormal(tau=W)``.

    Parameters
    ----------
    name : str
        The name of the variable.
    n : int
        The number of variables.
    psi : float, symmetric matrix or an expression of random variables, optional
        The probability of an edge, for all pairs or for each. By default it is Uniform(0, 1), and
        the trace holds it as ``{name}_psi``.
    eta : float, random variable or "learned"
        Larger values favour weaker edges; with 1 a partial correlation is uniform. ``"learned"``
        is the slab of :func:`bayescorr.fit_selection`, a normal and a uniform part whose width and
        weights are integrated out of the density.
    scale, scale_spread : float, vector or random variable
        Each variable's standard deviation given all the others, :math:`w_{ii}^{-1/2}`, is
        ``LogNormal(log(scale), scale_spread)``. The default spans 0.05 to 20 with probability
        0.95, and normal rows soon outweigh it. An infinite spread is a flat prior on the log.
    prior_edges : DataFrame or rows of (source, target, probability), optional
        Probabilities that replace ``psi``. The ends are positions, or labels of the last dim.
    psi_name : str, optional
        Another name for ``{name}_psi``.
    recorded : bool
        Whether a bare trace is to be read as a fit of this matrix.
    dims : pair of str, optional
        Two dims with the same labels, which name the variables.

    Returns
    -------
    TensorVariable
        W, with the shape (n, n).

    Notes
    -----
    Each pair is an edge with probability :math:`\psi`, and an edge's partial correlation
    :math:`\rho_{ij} = -w_{ij} / \sqrt{w_{ii} w_{jj}}` is Beta(:math:`\eta, \eta`) on (-1, 1). The
    joint prior of W and of any random :math:`\psi` or :math:`\eta` is then restricted to positive
    definite W. The log density leaves out one global constant, the log of the probability of that
    event before the restriction.

    The restriction makes graphs sparser than :math:`\psi` alone would. Forward draws obey it, by
    200 sweeps of a Markov chain, and so does the default :math:`\psi`. It also bears on a random
    :math:`\psi` or :math:`\eta` of your own, which forward draws cannot show. They are then
    refused, and :func:`bayescorr.diagnostics.prior_predictive` samples the model's prior instead.

    References
    ----------
    Mukhopadhyay, N. D. and Dass, S. C. (2009). Efficient sampling of inverse correlation matrices.
    A talk at the Biopharmaceutical Applied Statistics Symposium.

    Examples
    --------
    >>> with pm.Model():
    ...     W = SparsePrecision("W", n=3)
    ...     y = pm.MvNormal("y", mu=0, tau=W, observed=np.eye(3))
    """

    rv_type = SparsePrecisionRV
    rv_op = SparsePrecisionRV.rv_op

    def __new__(
        cls,
        name: str,
        n: int,
        psi: Any = None,
        eta: Any = 1.0,
        *,
        prior_edges: Any = None,
        psi_name: str | None = None,
        recorded: bool = True,
        **kwargs: Any,
    ) -> Any:
        known = isinstance(prior_edges, TensorVariable)
        named = np.empty((0, 3)) if known else named_links(prior_edges, n, kwargs.get("dims"))
        if isinstance(psi, pd.DataFrame):
            psi = _in_the_order_of_dims(psi, kwargs.get("dims"))
        if psi is None:
            require_valid(None, eta=1 if isinstance(eta, str) and eta == "learned" else eta)
            psi = LinkProbability(psi_name or f"{name}_psi", n, eta, named)
        matrix = super().__new__(
            cls, name, n, psi, eta, prior_edges=prior_edges if known else named, **kwargs
        )
        MODELS_WITH_A_PRIOR.add(pm.modelcontext(None).root)
        if recorded:  # so that a bare trace can be read as a fit of this matrix
            record(matrix, model="selection", zeros="W", named=named.tolist())
        return matrix

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        n: int,
        psi: Any = None,
        eta: Any = 1.0,
        *,
        scale: Any = 1.0,
        scale_spread: Any = 1.5,
        prior_edges: Any = None,
        **kwargs: Any,
    ) -> Any:
        named = (
            prior_edges if isinstance(prior_edges, TensorVariable) else named_links(prior_edges, n)
        )
        learned = isinstance(eta, str) and eta == "learned"
        require_valid(psi=psi, eta=1 if learned else eta, scale=scale, scale_spread=scale_spread)
        psi = LinkProbability.dist(n, eta, named) if psi is None else psi
        psi = pt.as_tensor(psi.to_numpy() if isinstance(psi, pd.DataFrame) else psi).astype(
            "float64"
        )
        eta = pt.as_tensor(np.nan if learned else eta).astype("float64")
        if psi.ndim not in (0, 2) or any(size not in (None, n) for size in psi.type.shape):
            raise ValueError(f"psi must be one probability, or a symmetric {n} x {n} matrix.")
        by_default = isinstance(psi.owner and psi.owner.op, LinkProbabilityRV)
        given = (eta, pt.as_tensor(named)) if by_default else (eta, pt.as_tensor(named), psi)
        joint = depends_on_chance(*given)
        psi = pt.specify_shape(psi, (n, n)) if psi.ndim else psi[None, None]
        scales = (pt.specify_shape(x * np.ones(n), (n,)) for x in (scale, scale_spread))
        return super().dist([psi, eta, *scales, named, np.array(joint)], **kwargs)

    def support_point(
        rv: Any, size: Any, psi: Any, eta: Any, scale: Any, spread: Any, named: Any, joint: Any
    ) -> Any:
        (p,) = scale.type.shape
        required = pt.eq(link_chances(psi, named, p), 1) * (1 - np.eye(p))
        return (np.eye(p) + TOKEN_LINK * required) / pt.outer(scale, scale)

    def logp(
        value: Any, psi: Any, eta: Any, scale: Any, spread: Any, named: Any, joint: Any
    ) -> TensorVariable:
        diagonal = pt.diag(value)
        roots, linked = pt.sqrt(pt.outer(diagonal, diagonal)), pt.triu(1 * pt.neq(value, 0), 1)
        partial = (value / roots)[linked.nonzero()]
        edges = (
            _slab_logp(partial, eta, scale.type.shape[0]) - pt.log(roots[linked.nonzero()]).sum()
        )
        log_normal = pm.logp(pm.Normal.dist(-2 * pt.log(scale), 2 * spread), pt.log(diagonal))
        scales = (pt.switch(pt.isinf(spread), 0, log_normal) - pt.log(diagonal)).sum()

        symmetric = pt.all(abs(value - value.T) <= 1e-10 * roots)
        valid = symmetric & pt.all(pt.diag(pt.linalg.cholesky(value)) > 0)
        logp = pt.switch(valid, pattern_logp(value, psi, named) + edges + scales, -np.inf)
        chances = (
            psi if all(psi.type.broadcastable) else psi[np.triu_indices(scale.type.shape[0], 1)]
        )
        conditions = chances >= 0, chances <= 1, ~(eta <= 0), scale > 0, spread > 0
        return check_parameters(logp, *conditions, msg="0 <= psi <= 1; eta and the scales > 0")


def _slab_logp(partial: TensorVariable, eta: TensorVariable, p: int) -> TensorVariable:
    """The joint log density of the edges' partial correlations. An eta of NaN learns the slab."""
    sd, wide = slab_family(p).reshape(-1, 2).T[..., None]
    mixtures = (1 - wide) * pt.exp(-0.5 * (partial / sd) ** 2) / (
        sd * np.sqrt(2 * np.pi)
    ) + wide / 2
    learned = pt.logsumexp(pt.log(mixtures).sum(axis=1)) - np.log(len(sd))
    shape = pt.switch(pt.isnan(eta), 1, eta)
    at_zero = pt.gammaln(shape + 0.5) - pt.gammaln(shape) - np.log(np.pi) / 2
    return pt.switch(
        pt.isnan(eta), learned, (at_zero + (shape - 1) * pt.log1p(-(partial**2))).sum()
    )


def _in_the_order_of_dims(psi: pd.DataFrame, dims: Any) -> pd.DataFrame:
    """A labelled matrix is read by the labels of the last dim, and a numbered one by position."""
    labels = pm.modelcontext(None).coords.get(dims[-1]) if dims else None
    if labels is None or isinstance(psi.index, pd.RangeIndex):
        return psi
    return psi.iloc[
        positions(labels, as_labels(psi.index)), positions(labels, as_labels(psi.columns))
    ]
