"""From a table and its samples' groups and times to a table of levels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescorr.data import margins
from bayescorr.data.covariates import independent_columns
from bayescorr.data.design import MIN_SAMPLES
from bayescorr.data.layout import BREAK, Layout, occasions
from bayescorr.data.levels import LevelTable, innovations, lag_count, within_sd
from bayescorr.data.samples import Samples
from bayescorr.data.table import Table
from bayescorr.messages import counted, warn

# Series are smooth if further lags leave under this share of the variance that the first one does.
# They are then thinned until that is the second share.
SMOOTH_SHARE, ROUGH_SHARE = 0.1, 0.7


def arranged(table: Table, samples: Samples, level: str, min_variables: int) -> Table:
    """The rows in the order of their subjects and times, with their margins and their lags."""
    if (
        samples.times is None
        and level == "between"
        and samples.groups.max() + 1 == len(samples.groups)
    ):
        return table  # No subject has a second row.
    times = samples.times if samples.times is not None else pd.DataFrame(index=table.samples)
    order = np.lexsort((*times.to_numpy().T[::-1], samples.groups))
    table, subject, times = table.rows(order), samples.groups[order], times.iloc[order]
    if samples.times is None:
        layout = Layout(subject, BREAK * np.arange(len(order)))
    else:
        parts = np.column_stack([subject, times.to_numpy()[:, :-1]])
        run = np.append(0, np.cumsum(np.diff(parts, axis=0).any(axis=1)))
        layout, level = Layout(subject, occasions(times.iloc[:, -1], run), 1), "within"
        table = _with_trend(table, layout)
    levels = LevelTable(**table.facts, layout=layout, level=level)
    _require_dof(levels)
    levels = levels.varying_part(min_variables)
    levels = levels.rows(~np.isnan(levels.values).all(axis=1))
    _require_dof(levels)
    if levels.marginals == "auto":
        levels = replace(levels, marginals=_chosen_marginals(levels))
    return _thinned_if_smooth(_with_lags(levels))


def _with_lags(table: LevelTable) -> LevelTable:
    if not table.layout.lags:
        return table
    lags = lag_count(table.adjusted(table.normal_values()), table.layout)
    return replace(table, layout=replace(table.layout, lags=lags))


def _thinned_if_smooth(table: LevelTable) -> LevelTable:
    """Filtered series are so smooth that their past all but fixes them, and leaves only rounding.

    By the sampling theorem, every few occasions then hold all that they say.
    """
    thinned, layout, stride = table, table.layout, 1
    while _share_left(thinned) < (SMOOTH_SHARE if stride == 1 else ROUGH_SHARE):
        stride += 1
        kept = layout.places % stride == 0
        clock = layout.occasion - layout.places + layout.places // stride
        slower = replace(table, layout=replace(layout, occasion=clock, lags=1, stride=stride))
        thinned = _with_lags(slower.rows(kept))
    if stride > 1:
        warn(
            "The series are smooth, as filtered ones are, and say no more than one occasion in "
            f"{stride} does. Only those were fitted."
        )
    return thinned


def _share_left(table: LevelTable) -> float:
    if table.layout.lags < 2:
        return 1.0
    values, layouts = (
        table.adjusted(table.normal_values()),
        (table.layout, replace(table.layout, lags=1)),
    )
    left, after_one = (within_sd(innovations(values, x), x) for x in layouts)
    return float(np.median(left / np.maximum(after_one, 1e-300)) ** 2)


def _with_trend(table: Table, layout: Layout) -> Table:
    """A straight line over each subject's occasions, unless the covariates already hold one."""
    steps = np.diff(layout.occasion, prepend=0)
    clock = np.cumsum(np.where(steps < BREAK, steps, 1))
    trend = clock - layout.repeated(clock[layout.starts])
    design = np.column_stack([table.design, trend / max(trend.max(), 1) - 0.5])
    if "time" in table.terms or not independent_columns(design)[-1]:
        return table
    return replace(table, design=design, terms=table.terms.append(pd.Index(["time"])))


def _require_dof(table: LevelTable) -> None:
    if table.dof < MIN_SAMPLES - 1:
        count = len(table.layout.starts)
        message = (
            f"The design leaves {counted(max(table.dof, 0), 'degree')} of freedom {table.level} "
            f"{counted(count, 'group')}, and at least {MIN_SAMPLES - 1} are needed."
        )
        if table.level == "between":
            message += ' To correlate the samples within them, pass level="within".'
        raise ValueError(message)


def _chosen_marginals(table: LevelTable) -> str:
    """Dependent rows need not look normal even if they are, so their parts are judged instead."""
    if (margins.ordinal_columns(table.values) | margins.tied_columns(table.values)).any():
        return "copula"
    values, scores = (_with_lags(replace(table, marginals=x)) for x in ("normal", "copula"))

    def parts(x: LevelTable) -> list[Table]:
        usable = [level for level in ("between", "within") if x.dof_of(level) >= MIN_SAMPLES]
        return [replace(x, level=level).level_rows for level in usable]

    def departure(x: LevelTable) -> float:
        return sum(margins.departure_from_normal(y.values, y.design).sum() for y in parts(x))

    plain = all(margins.choose_marginals(x.values, x.design) == "normal" for x in parts(values))
    return "normal" if plain or departure(values) <= departure(scores) else "copula"
