"""How strongly the data support each call, and how much the prior does."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit, logit

from bayescorr.convergence import WATCHED_PAIRS
from bayescorr.keywords import Names, Seed
from bayescorr.messages import warn
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.base import HasGraph, Posterior, Refittable
from bayescorr.posteriors.query import Query, all_pairs, require_rows
from bayescorr.posteriors.ranking import evidence_calls, probability_errors
from bayescorr.progress import progress_bar
from bayescorr.refitting import refit
from bayescorr.registry import posterior_of


def evidence(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    threshold: float = 10,
    variables: Names | None = None,
    var_name: str | None = None,
) -> pd.DataFrame:
    """For each pair, a Bayes factor and a call: present, absent or undecided.

    Parameters
    ----------
    fit, variables
        As in :func:`bayescorr.pairs`.
    min_strength : float, optional
        Test whether the strength is beyond this. By default a selection fit tests whether the
        partial correlation is exactly zero. The hierarchy has no zeros, and tests 0.3. Nor has a
        fit with hidden factors: it tests 0.1, and warns unless you ask for that.
    threshold : float
        An edge is present if its factor and its posterior odds both exceed this, and absent if both
        are under its inverse. Among many pairs, a large factor alone is often wrong.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataFrame
        ``source``, ``target``, the ``hypothesis``, its ``probability``, ``probability_error`` and
        ``prior_probability``, the ``bayes_factor`` for it, ``log_error`` (the Monte Carlo error of
        the factor's natural log) and ``evidence``. The factor against it is the inverse.

    Notes
    -----
    The factor is the posterior odds over the prior odds. The prior odds are those that the other
    pairs give this one: through the hierarchy's parent; through psi and the room that positive
    definiteness leaves the pair; or, with hidden factors, as the share of them that are edges. A
    pair that has no data, or that ``prior_edges`` decides, has no factor. With hidden factors, any
    pair of ``prior_edges`` has one only for ``var_name="residual"``.

    The probability of a rare edge is the mean of its conditional probabilities, and not a count of
    draws. Where the hypothesis holds in every draw, the factor is a large-sample one, and has a
    ``log_error`` of 1.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 4, 0)[0])
    >>> bc.evidence(fit, variables=["x1", "x2"])["evidence"].item()
    'present'
    """
    posterior = posterior_of(fit, var_name)
    ends = np.concatenate(list(all_pairs(posterior, variables)), axis=1)
    if min_strength is None and Query(posterior).dense_network and posterior.strength == "partial":
        warn(
            "With hidden factors no partial correlation is exactly zero, so this tests if each "
            'is beyond 0.1. To test for zeros, pass var_name="residual" or fit with factors=0.',
            UserWarning,
        )
    return posterior.titled(_evidence(posterior, ends[0], ends[1], min_strength, threshold))


def _evidence(
    posterior: Posterior,
    source: np.ndarray,
    target: np.ndarray,
    min_strength: float | None,
    threshold: float = 10,
) -> pd.DataFrame:
    query = Query(posterior, min_strength)
    graph = posterior if isinstance(posterior, HasGraph) else None
    ranking, hypothesis = graph.dependence() if graph else None, f"{posterior.strength} != 0"
    if ranking is None or min_strength is not None:
        ranking, min_strength = query.ranking, query.strength
        hypothesis = f"|{posterior.strength}| > {min_strength:g}"
    probability = ranking.probability_of(source, target)
    prior = posterior.prior_probability(source, target, min_strength)

    error, log_error = np.zeros(len(source)), np.ones(len(source))
    resolved = np.minimum(probability, 1 - probability) >= ranking.resolution
    for part in np.array_split(np.flatnonzero(resolved), 1 + resolved.sum() // WATCHED_PAIRS):
        error[part] = probability_errors(ranking.probability_batches(source[part], target[part]))
        log_error[part] = error[part] / (probability[part] * (1 - probability[part]))
    log_odds = logit(np.clip(probability, ranking.resolution, 1 - ranking.resolution))
    if graph:
        refined, spread = graph.refined_log_odds(source, target, min_strength, probability)
        log_odds, log_error = np.where(np.isnan(refined), [log_odds, log_error], [refined, spread])
        probability = np.where(np.isnan(refined), probability, expit(refined))
        error = np.where(np.isnan(refined), error, log_error * probability * (1 - probability))
    testable = (prior > 0) & (prior < 1) & posterior.observed.has_data(source, target)
    log_factor = np.where(testable, log_odds - logit(prior), np.nan)
    calls = evidence_calls(log_odds, log_factor, threshold)
    return pd.DataFrame(
        {
            "source": posterior.variables[source],
            "target": posterior.variables[target],
            "hypothesis": hypothesis,
            "probability": probability,
            "probability_error": error,
            "prior_probability": prior,
            "bayes_factor": calls["bayes_factor"],
            "log_error": log_error,
            "evidence": calls["evidence"],
        }
    )


def sensitivity(
    fit: xr.DataTree,
    priors: dict[str, dict[str, Any]] | None = None,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Fit again under other priors, and show which calls change.

    Parameters
    ----------
    fit, min_strength, fdr
        As in :func:`bayescorr.edges`.
    priors : dict, optional
        A name for each alternative, and its ``psi``, ``eta``, ``factors`` or ``parent``. By default
        the other parent; for selection, psi at a third and at three times its odds, two other
        slabs, and no hidden factors if there are any.
    cores, random_seed, progressbar
        As in :func:`fit_selection`. The bar counts the fits.

    Returns
    -------
    DataFrame
        The pairs that are an edge under any prior, and for selection those whose absence in
        :func:`evidence` depends on the prior. Those that change come first. It has their
        probability of being an edge under each prior, ``changes``, and ``edge_under`` and
        ``absent_under``, which name the priors that call them so.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("ar1", 200, 4, 0)[0])
    >>> len(bc.sensitivity(fit, {"sparse": {"psi": 0.05}}))
    3
    """
    posterior = posterior_of(fit)
    if not priors:
        changes = posterior.alternatives() if isinstance(posterior, Refittable) else []
        priors = {
            f"{k}={x if isinstance(x, str) else f'{x:.2g}'}": {k: x}
            for c in changes
            for k, x in c.items()
        }
    workers = Workers(cores=cores)
    queries = {"as fitted": Query(posterior_of(fit, workers=workers), min_strength, fdr=fdr)}
    instead = "Raise min_strength."
    require_rows(queries["as fitted"].edge_count, "These edges", instead)
    for name, change in progress_bar(
        "Other priors", len(priors), "fits", progressbar, priors.items()
    ):
        again = refit(posterior, cores=cores, random_seed=random_seed, **change)
        queries[name] = Query(
            posterior_of(again, posterior.network, workers), min_strength, fdr=fdr
        )
        require_rows(queries[name].edge_count, "These edges", instead)
    return _calls_side_by_side(queries, _absences(queries), posterior.variables)


def _absences(queries: dict[str, Query]) -> dict[str, np.ndarray]:
    """The pairs that :func:`evidence` calls absent under each prior, all for one hypothesis."""
    first, found = queries["as fitted"], {name: np.empty(0, int) for name in queries}
    if not isinstance(first.posterior, HasGraph):
        return found
    source, target = np.concatenate(list(all_pairs(first.posterior, None)), axis=1)
    all_have_zeros = not any(query.dense_network for query in queries.values())
    strength = first.min_strength if all_have_zeros else first.strength
    for name, query in queries.items():
        absent = _evidence(query.posterior, source, target, strength)["evidence"] == "absent"
        found[name] = (source * len(first.posterior.variables) + target)[absent]
    return found


def _calls_side_by_side(
    queries: dict[str, Query], absent: dict[str, np.ndarray], names: pd.Index
) -> pd.DataFrame:
    """A pair is the number ``source * p + target``, and a set of priors has a bit for each."""
    batches = (batch for query in queries.values() for batch in query.edge_batches())
    doubted, counts = np.unique(np.concatenate(list(absent.values())), return_counts=True)
    edges = [a.astype(np.int64) * len(names) + b for a, b in batches]
    keys = np.sort(np.concatenate([*edges, doubted[counts < len(queries)]]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    source, target = np.divmod(keys, len(names))
    found = {name: x.ranking.probability_of(source, target) for name, x in queries.items()}
    calls = {
        "edge_under": [x.is_edge(found[name]) for name, x in queries.items()],
        "absent_under": [np.isin(keys, absent[name]) for name in queries],
    }
    found["changes"] = ~np.all(calls["edge_under"], axis=0)
    order = np.argsort(-found["as fitted"] - 2 * found["changes"], kind="stable")
    columns = {"source": names.take(source[order]), "target": names.take(target[order])}
    columns |= {name: column[order] for name, column in found.items()}
    for column, called in calls.items():
        which, sets = pd.factorize(sum(x << bit for bit, x in enumerate(called)))
        said = [", ".join(name for bit, name in enumerate(queries) if x >> bit & 1) for x in sets]
        columns[column] = pd.Index(said, str).take(which[order])
    return pd.DataFrame(columns)
