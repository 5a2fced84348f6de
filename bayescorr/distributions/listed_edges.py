"""Pairs from a database, whose odds of a link are learned.

A listed pair has the log odds a + b s of a link, where s is its score on a scale from -1 to 1.
Where psi is random, a third number u is negative with even odds, and the listed pairs then have psi
too.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from bayescorr.distributions.assignment import assign_step

# The normal priors of a, b and u.
MEANS, SDS = np.array([-3.0, 0.0, 0.0]), np.array([2.0, 1.0, 1.0])


def listed_links(listed: ArrayLike, psi: Any, prefix: str = "") -> TensorVariable:
    """Rows of two positions and a probability, from rows of two positions and a score."""
    rows, size = np.reshape(listed, (-1, 3)), 2 + isinstance(psi, TensorVariable)
    list_effect = pm.Normal(f"{prefix}list_worth", MEANS[:size], SDS[:size])
    assign_step("selection", list_effect, role="list_effect", listed=rows)
    chances = pt.sigmoid(list_effect[0] + list_effect[1] * rows[:, 2])
    return pt.as_tensor(rows)[:, 2].set(pt.switch(is_informative(list_effect), chances, psi))


def is_informative(list_effect: Any) -> Any:
    """Whether the listed pairs have odds of their own. The last axis holds a, b and any u."""
    return (list_effect[..., 2:] >= 0).all(axis=-1)
