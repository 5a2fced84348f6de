"""What a user says about the samples: their covariates, their groups and their times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.covariates import aligned
from bayescorr.data.design import Design
from bayescorr.data.labels import as_labels, positions
from bayescorr.messages import listing, warn


@dataclass(frozen=True)
class Samples:
    """One row for each sample that is kept. Groups and times are whole numbers from 0."""

    covariates: pd.DataFrame
    groups: np.ndarray
    times: np.ndarray | None
    left_out: tuple[str, ...]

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
    time = np.arange(len(frame)) if design.time is True else design.time
    for given in (design.covariates, design.groups, time):
        if names_columns(given, len(frame)):
            names = known.columns.append(frame.columns).unique()
            names = names[positions(given, names)]
            given = {x: (known if x in known else frame)[x].array for x in names}
            used += [name for name in names if name not in known]
        parts.append(aligned({} if given is None else given, frame.index))
    parts[0] = parts[0].mask(parts[0].isin(design.missing_codes))
    facts = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    blank = facts.isna() | facts.isin([np.inf, -np.inf])
    if (unknown := blank.any(axis=1).to_numpy()).any():
        said = f"{listing(facts.columns[blank.any()])} is missing or infinite"
        if unknown.mean() > 0.5:
            raise ValueError(f"{said} for {unknown.sum()} of the {len(frame)} samples.")
        warn(f"Left out {unknown.sum():,} sample(s) whose {said}: {listing(frame.index[unknown])}.")
    held, grouping, times = (part[~unknown] for part in parts)
    codes = _group_numbers(grouping)
    order = None if time is None else _time_numbers(times, codes)
    samples = Samples(held, codes, order, tuple(frame.index[unknown]))
    return frame.drop(columns=used)[~unknown], samples


def _group_numbers(grouping: pd.DataFrame) -> np.ndarray:
    if grouping.empty:
        return np.zeros(len(grouping), int)
    return grouping.groupby(list(grouping), sort=False, observed=True).ngroup().to_numpy()


def _time_numbers(times: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    if times.shape[1] != 1:
        raise ValueError(f"time must be one column, not {listing(times)}.")
    time = times.iloc[:, 0]
    if time.dtype.kind not in "iufmM" and not getattr(time.dtype, "ordered", False):
        text = time.astype(str)
        time = pd.to_numeric(text, errors="coerce")
        if time.isna().any():
            time = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        for odd in text[time.isna()][:1]:
            raise ValueError(
                f"The time {odd!r} is neither a number nor a date such as 2024-03-31. If the rows "
                "are in order, pass time=True."
            )
    numbers = pd.factorize(time, sort=True)[0]
    if (repeated := pd.MultiIndex.from_arrays([groups, numbers]).duplicated()).any():
        raise ValueError(
            f"The samples {listing(time.index[repeated])} have the time of another in their "
            "series. Say which series each sample belongs to with groups= (--groups)."
        )
    return numbers
