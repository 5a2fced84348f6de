"""Carrying on with a selection fit that has not settled, with more work where it is needed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.diagnostics.convergence import MAX_RHAT, MIN_ESS, Verdict, check
from bayescorr.fitting.chains import effort_of
from bayescorr.fitting.sampling import Sampling
from bayescorr.samplers.selection.site import MAX_EFFORT
from bayescorr.storage import table_of

MOST_STAGES = 3
RESTART_TUNE = 80
# The work in one draw, over all stages, in cheap moves: about three CPU minutes for a default fit.
BUDGET = 300_000
# With these Monte Carlo errors, two fits seldom differ by 0.15 on any edge.
SETTLED_ERROR = 0.06
WANTED_ERROR = 0.04
MOST_GROWTH = 20
REACH = 4


def settle(
    fit: xr.DataTree,
    sampling: Sampling,
    sample: Callable[[Sampling, np.ndarray, xr.DataTree], xr.DataTree],
) -> tuple[xr.DataTree, Verdict]:
    """The last stage and its verdict. Earlier stages were its warm-up."""
    verdict, spent = check(fit), 0.0
    for stage in range(1, MOST_STAGES if sampling.completed(fit) else 1):
        spent += float(fit["sample_stats"]["work"].mean())
        if (effort := more_effort(fit, verdict, spent)) is None:
            break
        if sampling.progressbar:
            ratio = effort.mean() / effort_of(fit).mean()
            print(f"Not settled yet. Carrying on with {ratio:.1f} times the work in a draw.")
        try:
            later = sample(replace(sampling.reseeded(stage), tune=RESTART_TUNE), effort, fit)
        except ValueError as error:
            if "Not enough samples" not in str(error):  # PyMC's word for an interrupted warm-up
                raise
            break
        if not sampling.completed(later):
            break
        fit, verdict = later, check(later)
    return fit, verdict


def more_effort(fit: xr.DataTree, verdict: Verdict, spent: float) -> np.ndarray | None:
    """Each variable's effort in the next stage, or None if none is needed or none would help."""
    if verdict.ok and not (verdict.edges["error"] > SETTLED_ERROR).any():
        return None
    before = effort_of(fit)
    added = np.minimum(_wanted(before, verdict, table_of(fit).variables), MAX_EFFORT) - before
    room = before.mean() * ((BUDGET - spent) / float(fit["sample_stats"]["work"].mean()) - 1)
    if added.mean() <= room:
        return before + added
    return before + added * room / added.mean() if room > before.mean() else None


def _wanted(before: np.ndarray, verdict: Verdict, names: pd.Index) -> np.ndarray:
    """Enough for each variable's slowest edge, and nearly as much for the variables around it."""
    edges, chains = verdict.edges, verdict.chains
    ends = np.array([names.get_indexer(edges[end]) for end in ("source", "target")])
    growth = np.minimum((edges["error"].to_numpy() / WANTED_ERROR) ** 2, MOST_GROWTH)
    stuck = ((chains["r_hat"] > MAX_RHAT) | (chains["ess"] < MIN_ESS)).any()
    wanted = before * (4 if stuck else 1)
    np.maximum.at(wanted, ends, before[ends] * growth)
    # A slow edge comes and goes only as the whole knot of cycles around it is rearranged.
    likely = ends[:, edges["probability"] > 0.3]
    for _ in range(REACH):
        np.maximum.at(wanted, likely, 0.8 * wanted[likely[::-1]])
    return wanted
