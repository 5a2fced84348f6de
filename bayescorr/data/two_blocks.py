"""A second table of the same samples, such as metabolites or traits beside genes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.covariates import aligned
from bayescorr.data.frames import as_frame, without_codes
from bayescorr.messages import listing, warn

MOST_LEVELS = 50


def second_block(
    against: Any, frame: pd.DataFrame, annotations: pd.DataFrame, missing: Sequence[float]
) -> pd.DataFrame:
    """``against`` in numbers, with a row for each sample of the frame."""
    if hasattr(against, "obs_names"):
        against = as_frame(against)
    elif np.ndim(against) == 2 and isinstance(against, np.ndarray):
        against = {f"against {k}": column for k, column in enumerate(against.T)}
    elif isinstance(against, str | list) and np.asarray(against).dtype.kind == "U":
        absent = pd.Index(np.ravel(against)).difference(annotations.columns)
        if len(absent):
            raise ValueError(
                "against= takes a second table, or names of an AnnData's obs, unlike "
                f"{listing(absent)}. To set some columns against the others, pass "
                "data.drop(columns=names) and against=data[names]."
            )
        against = annotations[against]
    block = indicators(without_codes(aligned(against, frame.index, partial=True), missing))
    shared = frame.columns.intersection(block.columns)
    if len(shared):
        raise ValueError(f"Both tables have {listing(shared)}. Rename or drop those in one.")
    return block.set_axis(frame.index)


def indicators(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each categorical column as indicators, and with numbered rows."""
    columns = [_as_numbers(column) for _, column in table.reset_index(drop=True).items()]
    block = pd.concat(columns, axis=1)
    if block.empty:
        raise ValueError("The second table has no column that can be correlated.")
    return block


def _as_numbers(column: pd.Series) -> pd.DataFrame:
    """A categorical column becomes an indicator for each level, or for the second of two."""
    if column.dtype.kind in "biuf" or getattr(column.dtype, "ordered", False):
        return column.to_frame()
    codes, levels = pd.factorize(column, sort=True)
    if len(levels) > min(MOST_LEVELS, max(len(column) / 2, 2)):
        warn(f"Left out {column.name!r}, whose {len(levels):,} levels are too many to be groups.")
        return pd.DataFrame(index=column.index)
    indicators = {
        f"{column.name}[{level}]": pd.arrays.BooleanArray(codes == k, codes < 0)
        for k, level in enumerate(levels)
        if k or len(levels) != 2
    }
    return pd.DataFrame(indicators, column.index)
