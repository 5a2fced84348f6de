"""The columns about samples that the command's options name."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.covariates import aligned
from bayescorr.data.frames import without_codes
from bayescorr.data.labels import as_labels
from bayescorr.messages import listing, unknown

MOST_GROUPS = 6


class Columns:
    """Finds the columns that options name, and remembers which have been given a role."""

    def __init__(
        self, data: Any, obs: pd.DataFrame, sheets: list[pd.DataFrame], codes: list[float]
    ) -> None:
        is_frame = isinstance(data, pd.DataFrame)
        self.samples = as_labels(data.index if is_frame else data.obs_names)
        self.variables = as_labels(data.columns if is_frame else data.var_names)
        self.sources = [*sheets, obs, *([data] if is_frame else [])]
        self.data, self.codes, self.taken = data, codes, set[str]()
        self.in_table: list[str] = []

    def named(self, names: list[str], partial: bool = False, labels: bool = False) -> pd.DataFrame:
        """The ``labels`` of subjects and times hold no missing codes."""
        found = {}
        for name in names:
            source = next((table for table in self.sources if name in table), None)
            if source is None:
                raise ValueError(unknown(name, [x for table in self.sources for x in table]))
            found[name] = source[name]
            if source is self.data:
                self.in_table.append(name)
        self.taken |= set(names)
        return without_codes(aligned(found, self.samples, partial), [] if labels else self.codes)

    def chosen(
        self, names: list[str] | None, sheet: pd.DataFrame | None, partial: bool = False
    ) -> pd.DataFrame | None:
        """The named columns, or else those of a sheet that have no other role."""
        if names is not None:
            return self.named(names, partial)
        if sheet is None:
            return None
        rest = sheet.drop(columns=list(self.taken), errors="ignore")
        return without_codes(aligned(rest, self.samples, partial), self.codes)


def design_columns(options: argparse.Namespace, columns: Columns) -> dict[str, pd.DataFrame]:
    """The subjects, weights, depths and times that the options name."""
    given = vars(options)
    found = {
        name: columns.named([given[name]], labels=name == "groups")
        for name in ("groups", "weights", "depth")
        if given.get(name)
    }
    return found | ({"time": columns.named(options.time, labels=True)} if options.time else {})


def compared_groups(columns: Columns, name: str, *levels: str) -> dict[str, np.ndarray]:
    """The rows of each of a column's levels, by the group's name."""
    column = columns.named([name], partial=True)[name].convert_dtypes().astype("string")
    present = sorted(column.dropna().unique())
    chosen = list(dict.fromkeys(levels)) or present
    if not 2 <= len(chosen) <= MOST_GROUPS or not set(chosen) <= set(present):
        raise ValueError(
            f"--compare needs 2 to {MOST_GROUPS} levels of {name!r}, which has {listing(present)}. "
            "Name them after the column."
        )
    return {f"{name} = {level}": column.isin([level]).to_numpy() for level in chosen}


def paired_subjects(columns: Columns, name: str, compared: dict[str, np.ndarray]) -> pd.Series:
    """A sample that has no subject is paired with no other."""
    subjects = (
        columns.named([name], partial=True, labels=True)[name].convert_dtypes().astype("string")
    )
    subjects = subjects.fillna(
        pd.Series([f"sample {k + 1}" for k in range(len(subjects))], subjects.index)
    )
    for group, rows in compared.items():
        repeated = subjects[rows][subjects[rows].duplicated()].unique()
        if len(repeated):
            raise ValueError(
                f"--paired needs one sample each, but {group} has several of {listing(repeated)}."
            )
    return subjects
