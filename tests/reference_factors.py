"""Posterior means of the model with hidden factors, pairs in ``np.triu_indices`` order.

The covariance is Sigma = W^-1 + Lambda' Lambda. Given W, each of the ``factors`` rows of Lambda is
Normal(0, g W^-1), with its own g, and g p ~ InverseGamma(shape 0.5, scale 0.05). W has the
selection prior with a uniform psi. Where ``eta`` is None the slab is learned: (s, w) is uniform on
``geomspace(0.05, 0.5, 96)`` by ``geomspace(0.02, 1, 16)``. Another family needs new numbers.

``p_link`` and ``residual_partial`` are about W, ``partial`` about Sigma^-1, and ``correlation``
about Sigma. The tables are made up.

The method is importance sampling from the prior, with 5 to 33 million draws for each table and no
code from the package. If W is not positive definite, psi, the slab and the graph are all redrawn.

- Normal margins: a draw's weight is the density of the observed cells, with the means integrated
  exactly and the sds by importance sampling.
- Ranks: the weight is an unbiased sequential (GHK) estimate of the probability that a latent normal
  table has the observed order in every column. Tied cells may come in any order.

``error`` is the largest standard error of a table's numbers, by the delta method. All are below
0.002. With no factors and eta = 1, the same code reproduces "four", COPULA and MISSING of
``reference_precision`` within its Monte Carlo error.
"""

from math import nan
from typing import Any

FACTORS: dict[str, dict[str, Any]] = {
    "one factor": {
        "data": [
            [-0.71, -1.81, 0.51],
            [-2.01, -2.74, 2.81],
            [0.97, 0.45, -0.42],
            [1.19, 0.52, 1.61],
            [1.45, 1.16, -0.31],
            [3.08, 1.53, -1.72],
            [-1.0, -1.17, 0.13],
            [2.31, -0.1, -1.23],
            [0.76, 1.03, 0.08],
            [0.22, 1.28, -0.89],
            [-1.05, -1.33, 2.15],
            [0.07, 0.14, -0.97],
        ],
        "margins": "normal",
        "factors": 1,
        "eta": None,
        "effective_draws": 125_000,
        "error": 0.0014,
        "p_link": [0.66, 0.5938, 0.5814],
        "residual_partial": [0.2329, -0.1291, -0.114],
        "partial": [0.4872, -0.3083, -0.2818],
        "correlation": [0.6471, -0.5532, -0.5425],
    },
    "two factors, few samples": {
        "data": [
            [2.68, 2.13, 1.78, -2.57],
            [2.8, 1.96, 4.52, -8.49],
            [8.04, 8.4, 4.73, -2.06],
            [2.08, 3.02, -4.83, 3.1],
        ],
        "margins": "normal",
        "factors": 2,
        "eta": 1.0,
        "effective_draws": 146_000,
        "error": 0.0014,
        "p_link": [0.4899, 0.2992, 0.2567, 0.2662, 0.2665, 0.3845],
        "residual_partial": [0.2756, 0.0713, 0.0003, 0.0197, 0.0362, -0.1568],
        "partial": [0.3387, 0.1097, -0.0014, 0.0289, 0.0579, -0.2067],
        "correlation": [0.3577, 0.1392, -0.0148, 0.0868, 0.0313, -0.2094],
    },
    "two factors": {
        "data": [
            [-3.19, -3.46, -0.78, -0.66],
            [-1.69, -3.14, -1.61, 1.49],
            [0.49, 0.25, -0.68, -1.62],
            [1.86, 1.77, -0.37, 3.09],
            [1.13, 0.91, 1.76, -1.07],
            [-2.17, -2.5, 1.23, -0.96],
            [-1.18, 0.51, -0.08, -1.43],
            [-1.34, -2.46, -0.6, -1.53],
            [0.27, -0.77, 3.67, -5.53],
            [-1.63, -0.53, -0.57, 0.1],
        ],
        "margins": "normal",
        "factors": 2,
        "eta": None,
        "effective_draws": 96_000,
        "error": 0.0016,
        "p_link": [0.7684, 0.4918, 0.4618, 0.4682, 0.4649, 0.6675],
        "residual_partial": [0.391, 0.05, 0.015, 0.0221, 0.0208, -0.2388],
        "partial": [0.5216, 0.1006, 0.0281, 0.0464, 0.0417, -0.3281],
        "correlation": [0.5448, 0.1436, 0.0015, 0.1125, 0.0215, -0.3281],
    },
    "ranks": {
        "data": [
            [3, 2, 2],
            [1, 1, 3],
            [6, 5, 1],
            [2, 3, 3],
            [5, 6, 2],
            [3, 4, 1],
            [4, 4, 2],
        ],
        "margins": "ranks",
        "factors": 1,
        "eta": None,
        "effective_draws": 85_000,
        "error": 0.0017,
        "p_link": [0.6349, 0.5859, 0.542],
        "residual_partial": [0.2282, -0.1502, -0.0681],
        "partial": [0.4058, -0.2913, -0.1592],
        "correlation": [0.5316, -0.4501, -0.3972],
    },
    "missing cells": {
        "data": [
            [-0.06, -1.72, 0.71],
            [nan, 2.1, -0.11],
            [-0.17, -0.29, -0.69],
            [3.83, -3.21, 1.44],
            [-1.68, nan, -1.8],
            [-2.29, 1.82, 0.05],
            [0.47, -2.21, nan],
            [1.18, -0.09, -0.02],
            [2.87, -4.08, 2.16],
        ],
        "margins": "normal",
        "factors": 1,
        "eta": None,
        "effective_draws": 134_000,
        "error": 0.0014,
        "p_link": [0.6441, 0.5676, 0.6191],
        "residual_partial": [-0.2176, 0.0905, -0.1778],
        "partial": [-0.4191, 0.2118, -0.3591],
        "correlation": [-0.5786, 0.4904, -0.5427],
    },
}
