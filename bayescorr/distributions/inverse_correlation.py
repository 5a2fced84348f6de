"""Mukhopadhyay and Dass's inverse-correlation selection prior, as a PyMC distribution."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from bayescorr.distributions.assignment import assign_step
from bayescorr.distributions.links import (
    TOKEN_LINK,
    MatrixKernel,
    link_chances,
    named_links,
    pattern_logp,
    require_one_matrix,
    require_valid,
)
from bayescorr.distributions.prior_draws import draw_factor
from bayescorr.distributions.records import record
from bayescorr.messages import require_choice


class SparseInverseCorrelationRV(SymbolicRandomVariable):
    """Forward draws: the pattern, then each column given the later ones."""

    assignment: ClassVar = {"step": "selection", "role": "matrix"}
    name = "sparse_inverse_correlation"
    extended_signature = "[rng],[size],(),(),(p),(e,f)->[rng],(p,p)"
    _print_name = ("SparseInverseCorrelation", "\\operatorname{SparseInverseCorrelation}")

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> TensorVariable:
        psi, eta, keys, named = map(pt.as_tensor, parameters)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        require_one_matrix(size, "SparseInverseCorrelation")
        (p,) = keys.type.shape
        after, uniform = pt.random.uniform(size=(p, p), rng=rng, return_next_rng=True)
        after, normal = pt.random.normal(size=(p, p), rng=after, return_next_rng=True)
        after, gamma = pt.random.gamma(eta, scale=2.0, size=(p,), rng=after, return_next_rng=True)
        linked = uniform < link_chances(psi, named, p) * _allowed(keys)
        drawn: Any = MatrixKernel(draw_factor)(normal, gamma, linked, pt.argsort(-keys))
        factor = pt.specify_shape(drawn, (p, p))
        inputs = [rng, size, psi, eta, keys, named]
        return cls(inputs=inputs, outputs=[after, factor])(*inputs)


class SparseInverseCorrelation(Continuous):
    r"""A sparse factor L of an inverse correlation matrix: ``inv(R) = W = L @ L.T``.

    L is triangular once its rows and columns are put in order. Each entry off the diagonal is
    non-zero with probability ``psi``; given the later columns, those of a column are multivariate
    t with ``2 * eta`` degrees of freedom. The diagonal is the one that gives R a unit diagonal.

    Parameters
    ----------
    n : int
        The number of variables.
    psi : float or random variable, optional
        The probability of a link. By default a new variable ``{name}_psi`` ~ Uniform(0, 1).
    eta : float or random variable
        Larger values favour weaker links; 1 is Mukhopadhyay and Dass's prior.
    order : {"average", "given"} or vector
        ``"given"`` makes L lower triangular. ``"average"`` adds ``{name}_order``, a uniform key
        for each variable: a column has entries only in rows with larger keys. ``dist`` takes
        ``"given"``, its default, or the keys.
    prior_edges : DataFrame or rows of (source, target, probability), optional
        Probabilities that replace ``psi``. The ends are positions, or labels of the last dim.

    Returns
    -------
    TensorVariable
        L, a factor of the *inverse*. It belongs in :class:`CorrelatedNormal`, never in
        ``pm.MvNormal(chol=L)``.

    Notes
    -----
    Let I be the k rows in which column j has links. Given the later columns, its entries l have
    the density

    .. math:: \det(R_{II})^{1/2} (1 + l' R_{II} l)^{-(k/2 + \eta)} / V,

    where V is its integral, and then :math:`l_{jj}^2 = 1 + l' R_{II} l`.

    References
    ----------
    Mukhopadhyay, N. D. and Dass, S. C. (2009). Efficient sampling of inverse correlation matrices.
    A talk at the Biopharmaceutical Applied Statistics Symposium.

    Examples
    --------
    >>> from bayescorr.models import correlation
    >>> with pm.Model():
    ...     L = SparseInverseCorrelation("L", n=3, psi=pm.Beta("psi", 1, 3))
    ...     R = pm.Deterministic("R", correlation(L))
    """

    rv_type = SparseInverseCorrelationRV
    rv_op = SparseInverseCorrelationRV.rv_op

    def __new__(
        cls,
        name: str,
        n: int,
        psi: Any = None,
        *args: Any,
        order: Any = "average",
        prior_edges: Any = None,
        **kwargs: Any,
    ) -> Any:
        named = named_links(prior_edges, n, kwargs.get("dims"))
        if psi is None:
            psi = uniform_for_step(f"{name}_psi", "psi")
        if isinstance(order, str):
            require_choice("order", order, "average", "given")
            if order == "average":
                order = uniform_for_step(f"{name}_order", "order", shape=n)
        factor = super().__new__(cls, name, n, psi, *args, order=order, prior_edges=named, **kwargs)
        record(factor, model="selection", zeros="L", named=named.tolist())
        return factor

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        n: int,
        psi: Any,
        eta: Any = 1.0,
        *,
        order: Any = "given",
        prior_edges: Any = None,
        **kwargs: Any,
    ) -> Any:
        named = named_links(prior_edges, n)
        require_valid(psi, eta=eta)
        if np.ndim(psi):
            raise ValueError("psi is one number here. SparsePrecision takes one for each pair.")
        if isinstance(order, str):
            require_choice("order", order, "given")
            order = (np.arange(n) + 0.5) / n
        psi, eta, keys = (pt.as_tensor(x).astype("float64") for x in (psi, eta, order))
        if keys.type.shape != (n,):
            keys = pt.specify_shape(keys, (n,))
        return super().dist([psi, eta, keys, named], **kwargs)

    def support_point(rv: Any, size: Any, psi: Any, eta: Any, keys: Any, named: Any) -> Any:
        required = pt.eq(link_chances(psi, named, keys.shape[0]), 1) & _allowed(keys)
        return pt.eye(keys.shape[0]) + TOKEN_LINK * required.astype("float64")

    def logp(value: Any, psi: Any, eta: Any, keys: Any, named: Any) -> TensorVariable:
        p = value.shape[0]
        linked = pt.neq(value, 0) & ~pt.eye(p, dtype="bool")
        inverse: Any = pt.linalg.inv(value)

        # Every column's R_II, padded with the identity to the size of the largest.
        counts, matrix = linked.sum(axis=0), inverse.T @ inverse
        rows = pt.argsort(~linked.T, axis=1)[:, : pt.maximum(counts.max(), 1)]
        places = pt.arange(rows.shape[1])
        real = places < counts[:, None]
        blocks = matrix[rows[:, :, None], rows[:, None, :]]
        blocks = pt.switch(real[:, :, None] & real[:, None, :], blocks, pt.eye(rows.shape[1]))
        half_log_det = pt.linalg.slogdet(blocks)[1].sum() / 2
        log_volume = counts / 2 * np.log(np.pi) + pt.gammaln(eta) - pt.gammaln(counts / 2 + eta)
        values = half_log_det - ((counts + 2 * eta) * pt.log(pt.diag(value)) + log_volume).sum()

        in_order = ~pt.any(linked & ~_allowed(keys))
        valid = in_order & pt.all(pt.diag(value) > 0) & pt.all(abs(pt.diag(matrix) - 1) < 1e-6)
        logp = pt.switch(valid, pattern_logp(value, psi, named) + values, -np.inf)
        return check_parameters(logp, psi >= 0, psi <= 1, eta > 0, msg="0 <= psi <= 1, eta > 0")


def uniform_for_step(name: str, role: str, **kwargs: Any) -> TensorVariable:
    """A Uniform(0, 1) variable that the selection step draws itself."""
    variable = pm.Uniform(name, 0, 1, default_transform=None, **kwargs)
    assign_step("selection", variable, role=role)
    return variable


def _allowed(keys: TensorVariable) -> TensorVariable:
    """The entries that the order leaves free. Equal keys keep the order of the columns."""
    return (keys[:, None] > keys) | (pt.eq(keys[:, None], keys) & (pt.tri(keys.shape[0], k=-1) > 0))
