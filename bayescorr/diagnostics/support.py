"""How strongly the data support each call, and how much the prior does."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, logit

from bayescorr.diagnostics.convergence import probability_errors
from bayescorr.fitting.refit import refit
from bayescorr.posteriors import posterior_of
from bayescorr.results.tables import Query, all_pairs, require_rows
from bayescorr.storage import settings_of


def evidence(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    threshold: float = 10,
    variables: Any = None,
) -> pd.DataFrame:
    """For each pair, the Bayes factor of being an edge, and a call: present, absent or undecided.

    The factor is the posterior odds of ``probability`` over its prior odds, taken at the parent or
    the psi that the whole table supports. For an edge in every draw it is a lower bound.
    For one in no draw it is a large-sample approximation, at most what the draws can resolve.
    Both have a ``log_error`` of 1.

    Parameters
    ----------
    fit, min_strength, variables
        As in :func:`bayescorr.pairs`.
    threshold : float
        An edge is present if its factor exceeds this and it is more probable than not, and absent
        if its factor is under the inverse of this and it is not.

    Returns
    -------
    DataFrame
        ``source``, ``target``, ``probability``, ``probability_error``, ``prior_probability``,
        ``bayes_factor``, ``log_error`` (the Monte Carlo error of its natural log) and ``evidence``.
    """
    if not threshold >= 1:
        raise ValueError(f"threshold must be at least 1, not {threshold}.")
    query = Query(posterior_of(fit), min_strength)
    ranking, names = query.ranking, query.posterior.table.variables
    source, target = np.concatenate(list(all_pairs(query.posterior, variables)), axis=1)
    probability = ranking.probability_of(source, target)
    error = np.zeros(len(source))
    varies = (probability > 0) & (probability < 1)
    error[varies] = probability_errors(ranking, source[varies], target[varies])[0]
    prior = ranking.prior_probability(source, target)

    bounded = np.clip(probability, ranking.resolution, 1 - ranking.resolution)
    unseen = probability < ranking.resolution
    bounded[unseen] = ranking.least_probability(source[unseen], target[unseen])
    factor = np.exp(logit(bounded) - logit(np.clip(prior, 1e-12, 1 - 1e-12)))
    log_error = np.where(bounded == probability, error / (bounded * (1 - bounded)), 1.0)
    present, absent = (
        (factor > threshold) & (probability > 0.5),
        (factor < 1 / threshold) & (probability < 0.5),
    )
    return pd.DataFrame(
        {
            "source": names[source],
            "target": names[target],
            "probability": probability,
            "probability_error": error,
            "prior_probability": prior,
            "bayes_factor": factor,
            "log_error": log_error,
            "evidence": np.select([present, absent], ["present", "absent"], "undecided"),
        }
    )


def sensitivity(
    fit: xr.DataTree,
    priors: dict[str, dict[str, Any]] | None = None,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    random_seed: Any = None,
    progressbar: Any = True,
) -> pd.DataFrame:
    """Fit again under other priors, and show which calls change.

    Parameters
    ----------
    fit, min_strength, fdr
        As in :func:`bayescorr.edges`.
    priors : dict, optional
        A name for each alternative, and its ``psi``, ``eta`` or ``parent``. By default the other
        parent; for selection, psi at a third and at three times its mean, and eta halved and
        quadrupled.
    random_seed, progressbar
        As in ``pymc.sample``.

    Returns
    -------
    DataFrame
        The pairs that are an edge under any prior, those that change first: their probability
        under each prior, ``changes``, and ``edge_under``, which names the priors that call them.
    """
    fits = {"as fitted": fit} | {
        name: refit(fit, random_seed=random_seed, progressbar=progressbar, **changes)
        for name, changes in (priors or _alternatives(fit)).items()
    }
    queries = {name: Query(posterior_of(x), min_strength, fdr=fdr) for name, x in fits.items()}
    for query in queries.values():
        require_rows(query.edge_count * len(queries), "These edges", "Raise min_strength.")
    found = [query.ranking.members(0, query.edge_classes) for query in queries.values()]
    source, target = np.unique(np.concatenate(found, axis=1), axis=1)
    table = pd.DataFrame(
        {name: x.ranking.probability_of(source, target) for name, x in queries.items()}
    )
    calls = pd.DataFrame({name: x.is_edge(table[name].to_numpy()) for name, x in queries.items()})
    names = queries["as fitted"].posterior.table.variables
    table.insert(0, "source", names[source])
    table.insert(1, "target", names[target])
    table["changes"] = ~calls.all(axis=1)
    table["edge_under"] = [", ".join(calls.columns[row]) for row in calls.to_numpy()]
    return table.sort_values(["changes", "as fitted"], ascending=False, ignore_index=True)


def _alternatives(fit: xr.DataTree) -> dict[str, dict[str, Any]]:
    settings = settings_of(fit)
    if settings["model"] == "hierarchy":
        other = "normal" if settings["parent"] == "mixture" else "mixture"
        return {f"parent={other}": {"parent": other}}
    changes = [{"eta": settings["eta"] * k} for k in (0.5, 4)]
    if settings["model"] == "selection":
        psi = float(fit["posterior"]["psi"].mean()) if settings["psi"] is None else settings["psi"]
        changes += [{"psi": float(expit(logit(psi) + k * np.log(3)))} for k in (-1, 1)]
    return {f"{key}={value:.2g}": change for change in changes for key, value in change.items()}
