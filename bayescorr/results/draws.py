"""Draws of chosen pairs, in ArviZ's form."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data.labels import positions
from bayescorr.data.pair_sets import Pairs
from bayescorr.keywords import NamedPairs, Seed
from bayescorr.posteriors.base import Posterior
from bayescorr.posteriors.hierarchy.listed import NO_TARGET
from bayescorr.registry import as_fit, posterior_of

MAX_PAIRS = 10_000


def pair_draws(
    fit: xr.DataTree, pairs: NamedPairs, *, random_seed: Seed = 0, var_name: str | None = None
) -> xr.DataTree:
    """Posterior draws of some pairs, for ArviZ's summaries and plots.

    Parameters
    ----------
    fit : DataTree
        From either model.
    pairs : list of (name, name), or a table with ``source`` and ``target``
        Up to 10,000 pairs.
    random_seed : int
        The hierarchy draws a pair's effect when asked, given each draw of the parent.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    DataTree
        A ``posterior`` group with the dimension ``pair``, holding ``correlation``, ``partial``
        where the model has it, and for selection the entries of ``L`` and ``W``. With hidden
        factors, those of ``W`` are the residual network's.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0], draws=100, chains=2)
    >>> bc.pair_draws(fit, [("x1", "x2")]).posterior["correlation"].shape
    (2, 100, 1)
    """
    fit = as_fit(fit, var_name)
    posterior = posterior_of(fit)
    source, target = named_pairs(posterior, pairs)
    draws = posterior.draws(source, target, np.random.default_rng(random_seed))
    coords = {dim: fit["posterior"][dim].values for dim in ("chain", "draw")}
    coords["pair"] = posterior.pair_labels(source, target)
    variables = {name: (("chain", "draw", "pair"), values) for name, values in draws.items()}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})


def named_pairs(posterior: Posterior, pairs: Any) -> Pairs:
    """The positions of pairs that a user named, each once."""
    if isinstance(pairs, pd.DataFrame) and "study" in pairs and "source" not in pairs:
        pairs = pairs.assign(source=pairs["study"], target=NO_TARGET)
    listed = pairs[["source", "target"]] if isinstance(pairs, pd.DataFrame) else pairs
    named = np.atleast_1d(
        np.array(list(listed) if isinstance(listed, Iterator) else listed, object)
    )
    if not 0 < named.size <= 2 * MAX_PAIRS or named.shape[-1] != 2:
        raise ValueError(f"Name from 1 to {MAX_PAIRS:,} pairs, as in [('GAL1', 'GAL10')].")
    names = posterior.variables
    ends = pd.DataFrame(positions(named.ravel(), names).reshape(-1, 2)).drop_duplicates()
    source, target = ends.to_numpy().T
    twice = source[source == target]
    if len(twice):
        same = twice[0]
        raise ValueError(f"A pair needs two variables, not {names[same]!r} twice.")
    return source, target
