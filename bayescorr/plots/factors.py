"""The hidden factors of a fit: on which variables they load, and which traits they follow."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayescorr.keywords import BySample
from bayescorr.messages import require_share
from bayescorr.plots.analyses import MOST_TRAITS, draw_module_traits
from bayescorr.plots.style import name_ticks
from bayescorr.registry import posterior_of
from bayescorr.results.factors import factor_traits, factors_of

SHOWN_VARIABLES = 60


def factors(
    fit: xr.DataTree,
    traits: BySample | None = None,
    *,
    fdr: float = 0.05,
    axes: Sequence[Axes] | None = None,
) -> np.ndarray:
    """Draw the hidden factors' loadings, and beside them their correlations with traits.

    Parameters
    ----------
    fit : DataTree
        As in :func:`bayescorr.factors`. Of more than 60 variables, those that load most on each
        factor are shown.
    traits : DataFrame or Series, optional
        As in :func:`bayescorr.module_traits`.
    fdr : float
        The correlations with traits that pass this are written in.
    axes : sequence of Axes, optional
        Where to draw: one, or with traits two.

    Returns
    -------
    ndarray of Axes
        The loadings, and then the traits.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_selection(bc.simulate("market", 200, 12, 0)[0], progressbar=False)
    >>> axes = bc.plots.factors(fit)
    """
    require_share("fdr", fdr, "both")
    posterior = posterior_of(fit)
    found = factors_of(posterior)
    if not found.sizes["factor"]:
        raise ValueError("This fit has no hidden factors.")
    table = None if traits is None else factor_traits(posterior, found, traits)
    if axes is None:
        axes = plt.subplots(**factors_layout(found, table), layout="constrained")[1]
    return draw_factors(found, table, fdr, np.ravel(np.array(axes)))


def factors_layout(found: xr.Dataset, traits: pd.DataFrame | None) -> dict:
    """The keywords of ``plt.subplots`` that give each name and each number room."""
    widths = [2.4 + 0.12 * min(found.sizes["variable"], SHOWN_VARIABLES)]
    if traits is not None:
        widths.append(1.6 + 0.72 * min(traits["target"].nunique(), MOST_TRAITS))
    size = sum(widths), 2 + 0.3 * found.sizes["factor"]
    return {"ncols": len(widths), "width_ratios": widths, "figsize": size}


def draw_factors(
    found: xr.Dataset, traits: pd.DataFrame | None, fdr: float, axes: np.ndarray
) -> np.ndarray:
    """:func:`factors` for its tables."""
    loadings = pd.DataFrame(found["loadings"].to_pandas())
    own = pd.DataFrame(
        {"factor": loadings.abs().idxmax(axis=1), "size": loadings.abs().max(axis=1)}
    )
    place = own.groupby("factor")["size"].rank(method="first", ascending=False)
    shown = (
        own.loc[place.nsmallest(SHOWN_VARIABLES).index]
        .sort_values(["factor", "size"], ascending=[True, False])
        .index
    )
    ax = axes[0]
    image = ax.imshow(loadings.loc[shown].T, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    name_ticks(ax.xaxis, shown)
    name_ticks(ax.yaxis, [f"{k + 1} ({x:.0%})" for k, x in enumerate(found["share"].values)])
    ax.set_ylabel("factor, and its share of the variance")
    some = f" on {len(shown)} of {len(loadings):,} variables" if len(shown) < len(loadings) else ""
    ax.set_title(f"Loadings{some}", fontsize="small")
    if traits is None:
        ax.figure.colorbar(image, ax=ax, label="correlation with the factor", shrink=0.8)
    else:
        draw_module_traits(traits, fdr, axes[1], "factor")
    return axes
