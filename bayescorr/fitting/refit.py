"""The model of a fit, fitted again to other samples or under another prior."""

from typing import Any

import xarray as xr

from bayescorr.data.table import Table
from bayescorr.fitting.baselines import sample_lkj
from bayescorr.fitting.chains import effort_of
from bayescorr.fitting.hierarchy import sample_hierarchy
from bayescorr.fitting.sampling import Sampling
from bayescorr.fitting.selection import sample_selection
from bayescorr.messages import require_choice
from bayescorr.storage import refit_settings, table_of

SAMPLERS: dict[str, Any] = {
    "hierarchy": sample_hierarchy,
    "selection": sample_selection,
    "lkj": sample_lkj,
}


def refit(
    fit: xr.DataTree,
    table: Table | None = None,
    *,
    most_chains: int | None = None,
    random_seed: Any,
    progressbar: Any,
    **changes: Any,
) -> xr.DataTree:
    """Sample as many draws as before, with ``changes`` to the settings."""
    settings, sizes = refit_settings(fit), fit["posterior"].sizes
    sample = SAMPLERS[settings.pop("model")]
    for name in changes:
        require_choice("A changed setting", name, *settings)
    chains = min(sizes["chain"], most_chains or sizes["chain"])
    sampling = Sampling(sizes["draw"], None, chains, None, random_seed, progressbar)
    if table is None and "tuning" in fit.children:
        settings["effort"] = effort_of(fit)
    return sample(table or table_of(fit), sampling, **settings | changes)
