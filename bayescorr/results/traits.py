"""Scores of a fit's samples, such as eigengenes, against traits."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from bayescorr.keywords import BySample
from bayescorr.pairwise.density import fisher_z
from bayescorr.posteriors.base import Posterior, interval_columns
from bayescorr.posteriors.query import check_thresholds


def against_traits(
    posterior: Posterior,
    summaries: pd.DataFrame,
    traits: BySample,
    min_strength: float = 0.1,
    ci_prob: float = 0.95,
    missing: ArrayLike | None = None,
    members: Mapping[Hashable, np.ndarray] | None = None,
) -> pd.DataFrame:
    """:func:`module_traits` for any scores of a level's rows, each made of some ``members``."""
    check_thresholds(min_strength, 0, ci_prob)
    if summaries.empty:
        raise ValueError("There are no modules to relate the traits to.")
    found = posterior.rows.trait_correlations(summaries, members, traits, missing)
    count = summaries.shape[1]
    columns = _posterior(found.r, found.dof, min_strength, ci_prob)
    columns |= {"q_among": np.full(found.r.shape, count), "n": np.tile(found.sizes, (count, 1))}
    ends = {
        "source": summaries.columns.repeat(len(found.names)),
        "target": np.tile(found.names, count),
    }
    table = pd.DataFrame(ends | {name: x.ravel() for name, x in columns.items()})
    order = np.lexsort((-table["correlation"].abs(), table["q_value"], -table["probability"]))
    return table.iloc[order].reset_index(drop=True)


def _posterior(
    r: np.ndarray, dof: np.ndarray, min_strength: float, ci_prob: float
) -> dict[str, np.ndarray]:
    """Fisher's z under a flat prior, with Student's tails for small samples. Score x trait."""
    known, z, cut = dof > 0, fisher_z(r), np.arctanh(min_strength)
    law = stats.t(np.maximum(dof, 1e-9) + 3, scale=np.maximum(dof, 1e-9) ** -0.5)
    reach = law.ppf((1 + ci_prob) / 2)
    no_answer = np.array([np.nan, -1, 1])[:, None, None]
    ends = np.where(known, np.tanh([z, z - reach, z + reach]), no_answer)
    weaker = np.where(known, law.sf(np.abs(z) - cut), 1)
    # The two tails together also keep a pair from being called while its interval spans zero.
    p_values = np.minimum(weaker + law.sf(np.abs(z) + cut), 1)
    p_values = np.maximum(p_values, known * 2 * law.sf(np.abs(z)))
    # The scores' degrees of freedom can differ. None may then overtake a more probable one.
    order = np.argsort(weaker, axis=0)
    in_order = np.maximum.accumulate(np.take_along_axis(p_values, order, axis=0))
    np.put_along_axis(p_values, order, in_order, axis=0)
    return interval_columns("correlation", ends) | {
        "probability": 1 - weaker,
        "q_value": stats.false_discovery_control(p_values, axis=0),
    }
