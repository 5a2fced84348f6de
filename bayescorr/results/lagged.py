"""The directed network of what predicts what."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayescorr.posteriors.query import check_thresholds, passes_fdr
from bayescorr.posteriors.ranking import evidence_calls, q_values
from bayescorr.posteriors.selection.lagged import LAGGED, LaggedEffects
from bayescorr.registry import posterior_of


def lagged(
    fit: xr.DataTree,
    *,
    fdr: float | None = 0.05,
    min_strength: float = 0,
    ci_prob: float = 0.95,
    threshold: float = 10,
) -> pd.DataFrame:
    """Which variables predict which at the next occasion, given all the others.

    Parameters
    ----------
    fit : DataTree
        From :func:`fit_selection` with ``time=``.
    fdr : float or None
        The expected share of false effects. None lists every effect.
    min_strength : float
        The weakest effect of interest.
    ci_prob : float
        The mass of the equal-tailed intervals.
    threshold : float
        As in :func:`evidence`.

    Returns
    -------
    DataFrame
        Most probable first: the earlier variable ``source``, the ``target`` and the ``lag``;
        ``effect`` with ``_low`` and ``_high``, in within-subject standard deviations of both;
        ``p_link``, the probability that it is not zero; ``probability``, that it is beyond
        ``min_strength`` in one direction; the ``q_value``; and the ``bayes_factor`` and the
        ``evidence`` for an effect that is not zero.

    Notes
    -----
    A variable's own lags are rows too. They are nearly always there, and would make room for false
    effects between variables. So each of the two sets has q-values of its own.

    The effects are the same for all subjects. They say what predicts what, and not what causes it.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("identity", 200, 3, 0)[0]
    >>> data["x2"] += data["x1"].shift(fill_value=0)
    >>> bc.lagged(bc.fit_selection(data, time=True))[["source", "target"]].values.tolist()
    [['x1', 'x2']]
    """
    check_thresholds(min_strength, 0 if fdr is None else fdr, ci_prob)
    posterior = posterior_of(fit)
    if f"{LAGGED}matrix" not in posterior.fit.children:
        raise ValueError("This fit has no lagged network. That needs fit_selection with time=.")
    table = LaggedEffects(posterior.fit, posterior.variables).table(min_strength, ci_prob)
    own = table["source"] == table["target"]
    table["q_value"] = table.groupby(own)["probability"].transform(q_values)
    log_odds, prior = table.pop("log_odds").to_numpy(), table.pop("prior").to_numpy()
    table = table.assign(**evidence_calls(log_odds, log_odds - special.logit(prior), threshold))
    if fdr is not None:
        table = table[passes_fdr(table["probability"], table["q_value"], fdr)]
    order = np.lexsort((-table["effect"].abs(), -table["probability"]))
    return table.iloc[order].reset_index(drop=True)
