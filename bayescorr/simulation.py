"""Tables with a known correlation matrix, for the demo, the notebooks and the benchmarks."""

from typing import Literal

import numpy as np
import pandas as pd

from bayescorr.keywords import Seed
from bayescorr.messages import require_choice, require_count

GENERATORS = ("modules", "factor", "ar1", "market", "identity", "t5")


def simulate(
    generator: Literal["modules", "factor", "ar1", "market", "identity", "t5"],
    samples: int,
    variables: int,
    random_seed: Seed = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw a table, and return it with its true correlation matrix.

    Parameters
    ----------
    generator : str
        ``"modules"``: up to five blocks of ten with correlations b_i b_j, b ~ U(0.8, 0.95).
        ``"t5"``: the same with Student-t rows. ``"factor"``: three dense factors. ``"ar1"``:
        0.9^|i - j|. ``"market"``: b_i b_j throughout, b ~ U(0.4, 0.8). ``"identity"``: pure noise.
    samples, variables : int
        The shape of the table.
    random_seed : int or Generator, optional
        Seeds both the matrix and the rows.

    Returns
    -------
    data, truth : DataFrame
        The table, and its true correlation matrix.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data, truth = bc.simulate("ar1", 60, 5, 0)
    >>> data.shape, truth.loc["x1", "x2"].item()
    ((60, 5), 0.9)
    """
    require_choice("generator", generator, *GENERATORS)
    require_count(1, samples=samples, variables=variables)
    rng = np.random.default_rng(random_seed)
    at = np.arange(variables)
    if generator in ("modules", "t5"):
        loadings = (at[:, None] // 10 == np.arange(5)) * rng.uniform(0.8, 0.95, (variables, 1))
    elif generator == "factor":
        loadings = rng.standard_normal((variables, 3)) * [1, 0.7, 0.5]
        loadings /= np.sqrt(1 + (loadings**2).sum(axis=1, keepdims=True))
    else:
        loadings = rng.uniform(0.4, 0.8, (variables, 1)) * (generator == "market")
    truth = 0.9 ** np.abs(at[:, None] - at) if generator == "ar1" else loadings @ loadings.T
    np.fill_diagonal(truth, 1)
    values = rng.standard_normal((samples, variables)) @ np.linalg.cholesky(truth).T
    if generator == "t5":
        values /= np.sqrt(rng.chisquare(5, (samples, 1)) / 5)
    names = [f"x{k + 1}" for k in at]
    return pd.DataFrame(values, columns=names), pd.DataFrame(truth, names, names)
