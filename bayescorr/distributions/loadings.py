"""The prior of hidden factors' loadings."""

from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

# A factor's loadings are Normal(0, g W^-1), and g p is its variance as a multiple of the noise's.
# That is inverse gamma with this shape and scale, so an idle factor is weak and a real one is free.
SHAPE, SCALE = 0.5, 0.05


def loadings(name: str, precision: TensorVariable, factors: int, **keywords: Any) -> TensorVariable:
    """A row for each factor, which is multivariate t once its g is integrated out."""
    p = precision.type.shape[0]
    tau = precision * (SHAPE * p / SCALE)
    return pm.MvStudentT(name, 2 * SHAPE, mu=np.zeros(p), tau=tau, shape=(factors, p), **keywords)


def whole_precision(precision: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """The inverse of W^-1 + Lambda' Lambda, by Woodbury's identity."""
    pulled = loadings @ precision
    explained = np.linalg.solve(
        np.linalg.cholesky(np.eye(len(pulled)) + pulled @ loadings.T), pulled
    )
    return precision - explained.T @ explained
