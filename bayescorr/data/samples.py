"""What a user says about the samples: their covariates, groups, times and weights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescorr.data.covariates import aligned
from bayescorr.data.design import Design
from bayescorr.data.frames import without_codes
from bayescorr.data.labels import as_labels, kept_apart, positions
from bayescorr.messages import counted, listing, warn


@dataclass(frozen=True)
class Samples:
    """One row for each sample that is kept.

    ``times`` has the parts of the time as numbers. Lags run along the last of them.
    """

    covariates: pd.DataFrame
    groups: np.ndarray
    times: pd.DataFrame | None
    weights: np.ndarray | None
    left_out: tuple[str, ...]

    def without(self, unwanted: np.ndarray) -> Self:
        """Less these samples, which are then among those that were left out."""
        return replace(
            self,
            covariates=self.covariates[~unwanted],
            groups=pd.factorize(self.groups[~unwanted])[0],
            times=None if self.times is None else self.times[~unwanted],
            weights=None if self.weights is None else self.weights[~unwanted],
            left_out=(*self.left_out, *self.covariates.index[unwanted]),
        )

    def numeric_covariates(self) -> tuple[pd.Index, np.ndarray]:
        """The names and the values of those that are numbers."""
        numbers = self.covariates.select_dtypes("number")
        return numbers.columns, numbers.to_numpy(dtype=float)


def names_columns(given: Any, samples: int) -> bool:
    """Whether this names columns, as opposed to holding one value for each sample."""
    if not isinstance(given, list | tuple):
        return isinstance(given, str)
    return len(given) != samples and all(isinstance(name, str) for name in given)


def split_off(
    frame: pd.DataFrame, annotations: Any, design: Design
) -> tuple[pd.DataFrame, Samples]:
    """The variables alone, and what is known of their samples, less those for which it is not.

    Names are looked up in ``annotations``, such as an AnnData's ``obs``, and then in the frame.
    """
    known = pd.DataFrame(annotations if isinstance(annotations, pd.DataFrame) else [])
    known, parts, used = known.set_axis(as_labels(known.columns), axis=1), [], []
    in_order = design.time is True
    for given in (
        design.covariates,
        design.groups,
        None if in_order else design.time,
        design.weights,
    ):
        if names_columns(given, len(frame)):
            names = known.columns.append(frame.columns).unique()
            names = names[positions(given, names)]
            given = {x: (known if x in known else frame)[x].array for x in names}
            used += [name for name in names if name not in known]
        parts.append(aligned({} if given is None else given, frame.index))
    # Repeated labels are numbered before any row is left out, so that traits can be matched later.
    labels = kept_apart(frame.index)
    frame, *parts = (x.set_axis(labels) for x in (frame.drop(columns=used), *parts))
    frame, parts[0] = (without_codes(x, design.missing_codes) for x in (frame, parts[0]))
    if in_order:
        groups = _group_numbers(parts[1])
        parts[2] = parts[2].assign(time=pd.Series(groups).groupby(groups).cumcount().to_numpy())
    if design.has_levels:  # A missed visit or prompt says no more than a row that is not there.
        seen = frame.notna().any(axis=1).to_numpy()
        frame, parts = frame[seen], [part[seen] for part in parts]
    facts = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    blank = facts.isna() | facts.isin([np.inf, -np.inf])
    unknown = blank.any(axis=1).to_numpy()
    if unknown.any():
        said = f"{listing(facts.columns[blank.any()])} is missing or infinite"
        if unknown.mean() > 0.5:
            raise ValueError(f"{said} for {unknown.sum()} of the {len(frame)} samples.")
        warn(
            f"Left out {counted(unknown.sum(), 'sample')} whose {said}: "
            f"{listing(frame.index[unknown])}."
        )
    covariates, grouping, times, weights = (part[~unknown] for part in parts)
    samples = Samples(
        covariates,
        _group_numbers(grouping),
        None if design.time is None else _time_numbers(times),
        None if design.weights is None else _weight_numbers(weights),
        tuple(frame.index[unknown]),
    )
    return frame[~unknown], samples


def _group_numbers(grouping: pd.DataFrame) -> np.ndarray:
    if grouping.empty:
        return np.zeros(len(grouping), int)
    by_group = grouping.groupby(list(grouping), sort=False, observed=True, dropna=False)
    return by_group.ngroup().to_numpy()


def _time_numbers(times: pd.DataFrame) -> pd.DataFrame:
    if not times.shape[1]:
        raise ValueError("time= needs a column, or True for the order of the rows.")
    time = times.iloc[:, -1]
    if getattr(time.dtype, "ordered", False) and time.cat.categories.dtype.kind not in "iuf":
        time = time.cat.codes
    elif time.dtype.kind not in "iufmM":
        text = time.astype(str)
        time = pd.to_numeric(text, errors="coerce")
        if time.isna().any():
            time = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        unreadable = text[time.isna()]
        if len(unreadable):
            odd = unreadable.iloc[0]
            raise ValueError(
                f"The time {odd!r} is neither a number nor a date such as 2024-03-31. If the rows "
                "are in order, pass time=True."
            )
    if time.dtype.kind in "mM":
        time = (time - time.min()).dt.total_seconds()
    numbers = {name: pd.factorize(times[name], sort=True)[0] for name in times.columns[:-1]}
    return pd.DataFrame(numbers | {times.columns[-1]: time.to_numpy(float)}, times.index)


def _weight_numbers(weights: pd.DataFrame) -> np.ndarray:
    if weights.shape[1] != 1:
        raise ValueError(f"weights must be one column, not {listing(weights)}.")
    numbers = pd.to_numeric(weights.iloc[:, 0], errors="coerce").to_numpy(float)
    invalid = np.flatnonzero(~(numbers >= 0))
    if len(invalid):
        at = invalid[0]
        raise ValueError(
            f"Weights must be numbers from 0 up, but that of the sample {weights.index[at]!r} is "
            f"{weights.iloc[at, 0]}."
        )
    return numbers
