"""Tables with a row for each sample and variable."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from bayescorr.data.labels import as_labels, level_names, positions


def refuse_long_table(data: Any) -> None:
    """Two columns of labels that index the rows, nearly in full, beside a single one of numbers."""
    if not isinstance(data, pd.DataFrame) or not 0 < data.shape[1] < 20:
        return
    frame = data if data.index.name in (None, *data.columns) else data.reset_index()
    numbers = list(frame.select_dtypes("number").columns.difference([data.index.name]))
    if len(numbers) != 1 or not frame.columns.is_unique:
        return
    for a, b in combinations(frame.columns.drop(numbers), 2):
        sizes = frame[a].nunique(), frame[b].nunique()
        if (
            min(sizes) > 2
            and 2 * len(frame) > sizes[0] * sizes[1]
            and not frame.duplicated([a, b]).any()
        ):
            raise ValueError(
                f"This is a long table, with a row for each {a!r} and {b!r}. Name its columns of "
                f"samples, variables and values: read_table(path, long={(a, b, numbers[0])}), or "
                f"--long; for a DataFrame, data.pivot(index={a!r}, columns={b!r}, "
                f"values={numbers[0]!r})."
            )


def widened(cells: pd.DataFrame, long: Sequence[str]) -> pd.DataFrame:
    """A row for each sample, with its label first. Samples and variables keep their order."""
    if isinstance(long, str) or len(long) != 3 or len(set(long)) < 3:
        raise ValueError("long= (--long) names three columns: samples, variables and values.")
    names = as_labels(cells.columns)
    part = cells.loc[:, ~names.duplicated()].iloc[:, positions(long, names.unique())]
    keys = [level_names(part.iloc[:, k].fillna("")) for k in (0, 1)]
    index = pd.MultiIndex.from_arrays(keys)
    faulty = (index.duplicated() | (keys[0] == "") | (keys[1] == "")).nonzero()[0]
    if len(faulty):
        at = faulty[0]
        raise ValueError(
            f"line {part.index[at]} repeats or lacks its sample and variable, {index[at]}. Each "
            "pair of them needs one line."
        )
    wide = part.iloc[:, 2].set_axis(index).unstack().loc[keys[0].unique(), keys[1].unique()]
    return wide.rename_axis(index=long[0], columns=None)
