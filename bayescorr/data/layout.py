"""Whose each row is, and when it was taken."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayescorr.messages import listing

# After more missed occasions than this, a series starts afresh.
LONGEST_GAP = 10
# The clock jumps by this much between two runs, so that no lag reaches from one to the other.
BREAK = 1000
# A time may be off its grid by this share of a step, as the lengths of months are.
TOLERANCE = 0.2


@dataclass(frozen=True)
class Layout:
    """The rows are sorted by subject, and then by time.

    Attributes
    ----------
    subject : ndarray
        Each row's subject, as a number.
    occasion : ndarray
        Each row's place on one clock for all subjects, on which a lag is a step of 1. A run is a
        stretch without a ``BREAK``, such as one day of one subject.
    lags : int
        How far back the past predicts. It is 0 if the rows have no times.
    stride : int
        How many of the user's occasions make a step of the clock.
    """

    subject: np.ndarray
    occasion: np.ndarray
    lags: int = 0
    stride: int = 1

    def rows(self, chosen: np.ndarray) -> Self:
        """The layout of some of the rows, which must stay in order."""
        return replace(self, subject=self.subject[chosen], occasion=self.occasion[chosen])

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each subject."""
        return np.flatnonzero(np.diff(self.subject, prepend=-1))

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of rows of each subject."""
        return np.diff(self.starts, append=len(self.subject))

    @cached_property
    def places(self) -> np.ndarray:
        """The number of occasions before each row in its run, seen or missed."""
        first = np.diff(self.occasion, prepend=-np.inf) >= BREAK
        return self.occasion - self.occasion[first][np.cumsum(first) - 1]

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each subject's mean of the cells that it has, or NaN."""
        counts = np.add.reduceat(1.0 * ~np.isnan(values), self.starts)
        return np.add.reduceat(np.nan_to_num(values), self.starts) / np.where(
            counts, counts, np.nan
        )

    def repeated(self, by_subject: np.ndarray) -> np.ndarray:
        """A subject's value in each of its rows."""
        return np.repeat(by_subject, self.sizes, axis=0)

    def centred(self, values: np.ndarray) -> np.ndarray:
        """The values less their subjects' means."""
        return values - self.repeated(self.means(values))

    def lagged(self, values: np.ndarray, lag: int) -> np.ndarray:
        """Each row's values so many occasions earlier, or NaN where there is no such row."""
        earlier = np.searchsorted(self.occasion, self.occasion - lag)
        found = self.occasion[earlier] == self.occasion - lag
        return np.where(found[:, None], values[earlier], np.nan)


def occasions(times: pd.Series, run: np.ndarray) -> np.ndarray:
    """The clock of rows that are sorted by run and time. ``times`` is numeric, by sample label.

    The step is the lower quartile of the gaps, and every other gap must be a multiple of it.
    """
    gaps, inside = np.diff(times.to_numpy(float)), np.diff(run) == 0
    if not inside.any():
        raise ValueError("No series has more than one sample. Leave out time= (--time).")
    repeated = inside & (gaps == 0)
    if repeated.any():
        raise ValueError(
            f"The samples {listing(times.index[1:][repeated])} have the time of another in their "
            "series. Say whose each sample is with groups= (--groups), and name each part of the "
            'time, as in time=["day", "prompt"] (--time day prompt).'
        )
    steps = gaps / np.quantile(gaps[inside], 0.25, method="lower")
    whole = np.maximum(np.rint(steps), 1)
    inside &= whole <= LONGEST_GAP + 1
    uneven = inside & (np.abs(steps - whole) > TOLERANCE)
    if uneven.any():
        raise ValueError(
            "The times are unevenly spaced, as before the samples "
            f"{listing(times.index[1:][uneven], most=3)}, so a lag would not mean one thing. Put "
            "them on a grid: pass the number of each prompt or visit, or (time / step).round() "
            "with one sample for each. Gaps in the grid are missed occasions."
        )
    return np.append(0, np.cumsum(np.where(inside, whole, BREAK))).astype(np.int64)
