"""Posterior means of the selection model on small tables, pairs in ``np.triu_indices`` order.

All have eta = 1 and a uniform psi. COPULA and MISSING average over orders.
"""

from math import nan
from typing import Any

REFERENCE: dict[str, Any] = {
    "three": {
        "columns": ["a", "b", "c"],
        "data": [
            [-0.36, -0.79, -0.87],
            [0.93, -1.18, -0.22],
            [0.33, -0.66, -0.2],
            [-0.32, 0.15, 0.55],
            [0.48, 0.2, -0.58],
            [-0.55, 0.19, -0.98],
            [0.52, 0.3, 0.38],
            [0.13, -1.47, -0.14],
            [2.02, 1.92, 2.86],
            [0.24, -0.2, -0.0],
            [-1.74, 1.84, -0.14],
            [-1.68, -0.28, -0.66],
        ],
        "pairs": [["a", "b"], ["a", "c"], ["b", "c"]],
        "posteriors": [
            {
                "scale": "unit",
                "order": "given",
                "effective_draws": 57358,
                "p_link": [0.7619, 0.9269, 0.8611],
                "correlation": [0.0091, 0.5127, 0.4314],
                "correlation_sd": [0.2131, 0.217, 0.2395],
                "partial": [-0.3203, 0.584, 0.5207],
            },
            {
                "scale": "estimated",
                "order": "given",
                "effective_draws": 118682,
                "p_link": [0.7148, 0.8844, 0.7905],
                "correlation": [-0.0302, 0.4666, 0.3804],
                "correlation_sd": [0.2526, 0.2551, 0.2727],
                "partial": [-0.3059, 0.542, 0.4798],
            },
            {
                "scale": "estimated",
                "order": "average",
                "effective_draws": 107430,
                "p_link": [0.622, 0.8835, 0.8402],
                "correlation": [-0.0287, 0.4728, 0.3976],
                "correlation_sd": [0.2277, 0.2521, 0.258],
                "partial": [-0.3238, 0.5565, 0.4976],
            },
        ],
    },
    "four": {
        "columns": ["a", "b", "c", "d"],
        "data": [
            [-1.2, -0.38, 1.3, 1.66],
            [-1.03, -1.43, -1.63, -0.67],
            [0.13, 1.87, 0.36, 0.72],
            [-0.3, -1.27, -0.83, -0.59],
            [0.46, 0.01, 0.34, -0.46],
            [-0.1, 1.36, 0.97, 1.19],
            [1.79, 0.42, 0.73, -1.08],
            [-0.74, 0.1, -0.5, 0.27],
            [-0.7, -0.13, -1.49, -1.64],
            [1.7, -0.55, 0.77, 0.61],
        ],
        "pairs": [["a", "b"], ["a", "c"], ["a", "d"], ["b", "c"], ["b", "d"], ["c", "d"]],
        "posteriors": [
            {
                "scale": "unit",
                "order": "given",
                "effective_draws": 303264,
                "p_link": [0.4647, 0.7807, 0.732, 0.6137, 0.4877, 0.889],
                "correlation": [0.0873, 0.2877, -0.0773, 0.2441, 0.1753, 0.556],
                "correlation_sd": [0.1813, 0.2374, 0.208, 0.2424, 0.2073, 0.2485],
                "partial": [0.0216, 0.436, -0.3698, 0.1424, 0.0382, 0.6178],
            },
            {
                "scale": "estimated",
                "order": "given",
                "effective_draws": 93806,
                "p_link": [0.4319, 0.6813, 0.6298, 0.5489, 0.4558, 0.7876],
                "correlation": [0.0702, 0.2366, -0.0843, 0.2086, 0.1433, 0.4689],
                "correlation_sd": [0.2037, 0.2684, 0.2486, 0.2577, 0.2291, 0.3053],
                "partial": [0.0207, 0.3583, -0.3016, 0.1317, 0.0352, 0.529],
            },
            {
                "scale": "estimated",
                "order": "average",
                "effective_draws": 94059,
                "p_link": [0.4204, 0.6534, 0.5499, 0.5077, 0.4351, 0.8101],
                "correlation": [0.0696, 0.2461, -0.0947, 0.1872, 0.1194, 0.4683],
                "correlation_sd": [0.203, 0.2676, 0.2352, 0.2475, 0.221, 0.2924],
                "partial": [0.0219, 0.3805, -0.3236, 0.1214, 0.0275, 0.5368],
            },
        ],
    },
}

# Gaussian copula: 9.5 million prior draws of (pattern, order, R), each weighted by how often latent
# N(0, R) tables met the extended rank likelihood's constraints. Standard errors are below 0.001.
COPULA: dict[str, Any] = {
    "data": [
        [0.1, 1, 0],
        [0.5, 1, 0],
        [0.9, 2, 0],
        [1.7, 1, 1],
        [2.2, 2, nan],
        [3.0, 3, 1],
        [4.1, nan, 0],
        [9.0, 3, 1],
    ],
    "p_link": [0.7902, 0.6023, 0.5653],
    "correlation": [0.5472, 0.2758, 0.203],
    "partial": [0.5244, 0.2295, 0.0125],
}

# Normal margins, estimated scales: 2 million prior draws weighted by the observed cells' density,
# with means integrated exactly and sds by importance sampling. Standard errors are below 0.001.
MISSING: dict[str, Any] = {
    "data": [
        [nan, -0.79, -0.87],
        [0.93, -1.18, -0.22],
        [0.33, -0.66, -0.2],
        [-0.32, nan, 0.55],
        [0.48, 0.2, -0.58],
        [-0.55, 0.19, nan],
        [0.52, 0.3, 0.38],
        [0.13, -1.47, -0.14],
        [2.02, 1.92, nan],
        [0.24, -0.2, -0.0],
        [nan, nan, -0.14],
        [-1.68, -0.28, -0.66],
    ],
    "p_link": [0.3361, 0.3281, 0.3462],
    "correlation": [0.0945, 0.0701, 0.069],
    "partial": [0.077, 0.0672, 0.0596],
}
