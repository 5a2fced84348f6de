"""Which model predicts new samples best?"""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import arviz_stats as azs
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOOKFold
from tqdm import tqdm

from bayescorr.distributions.records import records_of
from bayescorr.keywords import Seed
from bayescorr.messages import require_choice
from bayescorr.posteriors.base import Posterior
from bayescorr.progress import progress_bar
from bayescorr.refitting import CrossValidation
from bayescorr.registry import posterior_of
from bayescorr.rows.held_out import common_rows, observed_cells, random_folds
from bayescorr.storage.older_formats import built_from
from bayescorr.storage.opening import is_fit


def compare(
    fits: Mapping[str, xr.DataTree],
    *,
    method: Literal["auto", "kfold"] = "auto",
    folds: int = 5,
    cores: int | None = None,
    random_seed: Seed = 0,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Rank fits of one table by how well they predict whole samples that they have not seen.

    Parameters
    ----------
    fits : dict
        Fits by name, of the same table with the same margins and covariates. Traces of your own
        models of that table may stand beside them, if all have a log likelihood by sample.
    method : {"auto", "kfold"}
        ``"auto"`` takes PSIS-LOO if every fit has a log likelihood by sample and every Pareto k is
        good. Otherwise each model is fitted again ``folds`` times. The hierarchy always is: its own
        likelihood is over pairs.
    folds : int
        The K of K-fold.
    cores, random_seed, progressbar
        As in :func:`fit_selection`. The seed also deals the folds, and the bar counts the fits.

    Returns
    -------
    DataFrame
        ArviZ's comparison table, best first. ``attrs["method"]`` is ``"loo"`` or ``"kfold"``.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> fits = {"related": bc.fit_hierarchy(data), "unrelated": bc.fit_independence(data)}
    >>> bc.compare(fits).index[0]
    'related'
    """
    require_choice("method", method, "auto", "kfold")
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise ValueError("compare needs a dict of at least two fits by name.")
    own = {name: fit for name, fit in fits.items() if _is_own_trace(fit)}
    posteriors = {name: posterior_of(fit) for name, fit in fits.items() if name not in own}
    if own:
        return _ranking(_beside_own_traces(own, posteriors, method), "loo")
    common = common_rows({name: x.rows for name, x in posteriors.items()})
    scores = _loo(posteriors) if method == "auto" else None
    if scores:
        return _ranking(scores, "loo")
    rng = np.random.default_rng(random_seed)
    fold = random_folds(common, folds, rng)
    validations = {name: CrossValidation(x, common, fold) for name, x in posteriors.items()}
    with progress_bar("Folds", folds * len(fits), "fits", progressbar) as bar:
        scores = {name: _kfold(x, rng, cores, bar) for name, x in validations.items()}
    return _ranking(scores, "kfold")


def _is_own_trace(trace: xr.DataTree) -> bool:
    if not isinstance(trace, xr.DataTree) or is_fit(trace):
        return False
    return not any(built_from(trace, name) for name in records_of(trace))


def _beside_own_traces(
    own: Mapping[str, xr.DataTree], posteriors: Mapping[str, Posterior], method: str
) -> dict[str, Any]:
    """A trace does not hold its model, and cannot be fitted again. So all get PSIS-LOO."""
    tables = []
    if posteriors:
        tables.append(observed_cells(common_rows({name: x.rows for name, x in posteriors.items()})))
    scores = {}
    for name, x in posteriors.items():
        if method != "auto" or not x.has_log_likelihood:
            raise ValueError(
                f"Beside a trace of your own, {name!r} needs a log likelihood by sample. "
                'fit_selection and the baselines have one with marginals="normal".'
            )
        score = _loo_of(x)
        if score is None:
            raise ValueError(f"The log likelihood of {name!r} does not vary between its draws.")
        scores[name] = score
    for name, trace in own.items():
        if len(trace.children.get("log_likelihood", ())) != 1:
            raise ValueError(
                f"{name!r} needs the log likelihood of one table: call pm.compute_log_likelihood."
            )
        (variable,) = map(str, trace["log_likelihood"].data_vars)
        pointwise, values = (
            np.asarray(trace["log_likelihood"][variable]),
            np.asarray(trace["observed_data"][variable]),
        )
        tables.append(values)
        if values.shape != tables[0].shape or not np.allclose(np.sort(values), np.sort(tables[0])):
            raise ValueError(f"{name!r} was fitted to different data, or to rows in another order.")
        by_sample = pointwise.reshape(*pointwise.shape[:3], -1).sum(axis=-1)
        scores[name] = _psis_loo(xr.Dataset({"x": (("chain", "draw", "observation"), by_sample)}))
    labels = np.arange(len(tables[0]))
    return {
        name: replace(x, elpd_i=x.elpd_i.assign_coords(observation=labels))
        for name, x in scores.items()
    }


def _ranking(scores: Mapping[str, Any], used: str) -> pd.DataFrame:
    # Only differences of these enter the table, and ArviZ's weights underflow on large tables.
    best = np.max([score.elpd_i.values for score in scores.values()], axis=0)
    shifted = {name: replace(x, elpd_i=x.elpd_i - best) for name, x in scores.items()}
    ranking = azs.compare(shifted, round_to="none")
    ranking.attrs["method"] = used
    return ranking


def held_out(
    fit: xr.DataTree,
    *,
    folds: int = 5,
    cores: int | None = None,
    random_seed: Seed = 0,
    progressbar: bool = True,
) -> ELPDDataLOOKFold:
    """Each sample's log density under the model fitted without it, for any fit, ranks included.

    Parameters
    ----------
    fit : DataTree
        From either model.
    folds, cores, random_seed, progressbar
        As in :func:`compare`. Scores can be compared if they have the same folds and seed.

    Returns
    -------
    ELPDData
        As from ``az.loo``, for ``az.compare``. ``elpd_i`` has the score of each sample.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.held_out(fit).elpd_i.shape
    (60,)
    """
    posterior, rng = posterior_of(fit), np.random.default_rng(random_seed)
    fold = random_folds(posterior.rows, folds, rng)
    with progress_bar("Folds", folds, "fits", progressbar) as bar:
        return _kfold(CrossValidation(posterior, posterior.rows, fold), rng, cores, bar)


def _loo(posteriors: Mapping[str, Posterior]) -> dict[str, Any] | None:
    if not all(x.has_log_likelihood for x in posteriors.values()):
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")
        scores = {name: _loo_of(x) for name, x in posteriors.items()}
    return scores if all(x is not None and not x.warning for x in scores.values()) else None


def _loo_of(posterior: Posterior) -> Any:
    """An empty sample has no density to smooth, and counts for nothing."""
    pointwise = posterior.fit["log_likelihood"].to_dataset()
    filled = pointwise.isel(observation=~np.isnan(observed_cells(posterior.rows)).all(axis=1))
    if (np.ptp(filled["x"].values, axis=(0, 1)) == 0).any():
        return None
    return _psis_loo(filled)


def _psis_loo(filled: xr.Dataset) -> Any:
    groups = {"posterior": filled, "log_likelihood": filled}
    efficiency = azs.ess(filled.sum("observation"), method="mean", relative=True)["x"]
    return azs.loo(xr.DataTree.from_dict(groups), pointwise=True, reff=float(efficiency))


def _kfold(
    validation: CrossValidation, rng: np.random.Generator, cores: int | None, bar: tqdm
) -> ELPDDataLOOKFold:
    pointwise = np.zeros(len(validation.samples))
    for in_the_fold, log_densities in validation.by_fold(cores, rng):
        pointwise[in_the_fold] = log_densities
        bar.update()
    return ELPDDataLOOKFold(
        elpd=pointwise.sum(),
        se=np.sqrt(len(pointwise) * pointwise.var()),
        p=(validation.in_sample() - pointwise).sum(),
        n_samples=math.prod(validation.posterior.draw_shape),
        n_data_points=len(pointwise),
        scale="log",
        warning=False,
        good_k=np.nan,
        elpd_i=xr.DataArray(pointwise, {"observation": validation.samples.to_numpy(object)}),
        n_folds=validation.folds,
    )
