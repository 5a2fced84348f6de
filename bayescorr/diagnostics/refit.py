"""The model of a fit, fitted again to other samples or under another prior."""

from dataclasses import fields
from typing import Any

import xarray as xr

from bayescorr.data.table import Table
from bayescorr.fitting.sampling import Sampling
from bayescorr.fitting.selection import effort_of
from bayescorr.keywords import Seed
from bayescorr.messages import require_choice
from bayescorr.posteriors.base import Posterior
from bayescorr.registry import model_of
from bayescorr.storage.groups import refit_settings, table_of

SHORT_CHAINS, SHORT_DRAWS, SHORT_TUNE = 2, 200, 100


def refit(
    posterior: Posterior,
    table: Table | None = None,
    *,
    short: bool = False,
    cores: int | None = None,
    random_seed: Seed,
    **changes: Any,
) -> xr.DataTree:
    """Sample as many draws as before, or if ``short`` enough for a posterior mean."""
    fit = posterior.fit
    settings, sizes = refit_settings(fit), fit["posterior"].sizes
    model = model_of(settings)
    assert model.sample and model.prior  # A model that cannot be fitted again has own_priors.
    for name in changes:
        require_choice("A changed setting", name, *(x.name for x in fields(model.prior)))
    chains, draws = sizes["chain"], sizes["draw"]
    if short:
        chains, draws = min(chains, SHORT_CHAINS), min(draws, SHORT_DRAWS)
    tune = SHORT_TUNE if short else None
    sampling = Sampling(draws, tune, chains, cores, random_seed, progressbar=False)
    effort = {"effort": effort_of(fit)} if table is None and "tuning" in fit.children else {}
    return model.sample(
        table or table_of(fit), model.prior.of(settings | changes), sampling, **effort
    )
