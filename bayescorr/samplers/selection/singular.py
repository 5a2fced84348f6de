"""A chain that is drawn to a singular matrix, as it is where the posterior is improper."""

from collections.abc import Sequence

import numpy as np

from bayescorr.messages import listing

# A variable is determined exactly if no more than this share of its variance is left unexplained.
EXACT = 1e-12
# The variables with a weight above this in an exact linear relation are named as part of it.
NOTABLE_WEIGHT = 1e-3


class SingularError(np.linalg.LinAlgError):
    """Raised by a move that knows the positions of the variables that are determined exactly."""

    def __init__(self, columns: np.ndarray) -> None:
        super().__init__(f"The columns {columns.tolist()} are determined exactly.")
        self.columns = columns


def is_determined(unexplained: np.ndarray, neighbours: np.ndarray, dof: float) -> np.ndarray:
    """Whether each variable is fitted exactly, by fewer neighbours than would fit any values."""
    return (unexplained < EXACT) & (neighbours < dof - 1)


def most_dependent(precision: np.ndarray) -> np.ndarray:
    """The variables whose entries are not finite, or else those of the tightest linear relation."""
    broken = ~np.isfinite(precision).all(axis=1) | (np.diag(precision) <= 0)
    if broken.any():
        return np.flatnonzero(broken)
    sd = np.diag(precision) ** -0.5
    # Among the variables of an exact relation, the precision with a unit diagonal has rank one.
    weights = np.linalg.eigh(precision * sd * sd[:, None]).eigenvectors[:, 0]
    return np.flatnonzero(np.abs(weights) > NOTABLE_WEIGHT)


def singular_error(names: Sequence[object]) -> ValueError:
    """The one error that the user sees, whichever step of the algebra failed."""
    if len(names) == 1:
        found = f"{listing(names)} is determined exactly by the other variables or by earlier rows"
        remedy = "Drop it."
    else:
        found = f"{listing(names, most=15)} determine each other exactly"
        remedy = "Drop one of them."
    return ValueError(
        f"The fit became singular, because {found}. Common causes are a duplicate, a total beside "
        "its parts, a copy of another column's earlier values, and one answer that was filled in "
        f"for several occasions. {remedy}"
    )
