"""How a user's cells became a table's numbers, so that other rows can go the same way."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescorr.data.frames import as_frame, as_numbers, without_codes
from bayescorr.data.labels import level_names


@dataclass(frozen=True)
class Coding:
    """All of it can be written as JSON.

    Attributes
    ----------
    missing : sequence of float
        The codes for a missing cell.
    categories : mapping
        For each ordered categorical variable, its categories from the lowest.
    covariates : mapping
        For each covariate, its ``levels`` as text, or the ``mean`` and ``sd`` of its line.
    numbered : sequence of bool
        Whether the labels of the samples, and those of the variables, were whole numbers.
    layer : str or None
        The layer that was read of an AnnData.
    overrides : mapping
        The keywords that settled the input checks, which hold for a second study too.
    """

    missing: Sequence[float] = ()
    categories: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    covariates: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    numbered: Sequence[bool] = (False, False)
    layer: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any, frame: pd.DataFrame, missing: Sequence[float], covariates: Any) -> Self:
        """``data`` is what the user gave, and ``frame`` its variables."""
        ordered = {k: x for k, x in frame.dtypes.items() if getattr(x, "ordered", False)}
        plain = not hasattr(data, "obs_names") and not hasattr(data, "dims")
        axes = data.axes if isinstance(data, pd.DataFrame) else ()
        return cls(
            [float(code) for code in missing],
            {
                str(name): json.loads(json.dumps(x.categories.tolist(), default=str))
                for name, x in ordered.items()
            },
            covariates,
            [x.dtype.kind in "iu" for x in axes] or [plain and isinstance(data, np.ndarray)] * 2,
        )

    @classmethod
    def from_text(cls, text: str) -> Self:
        """The inverse of :meth:`text`."""
        return cls(**json.loads(text))

    @property
    def vouches_for_samples(self) -> bool:
        """Whether ``independent=True`` was given. Tables from before the guards count as such."""
        return bool(self.overrides.get("independent", True))

    def text(self) -> str:
        """The form in which a fit holds it."""
        return json.dumps(asdict(self))

    def frame(self, data: Any) -> pd.DataFrame:
        """Other rows in any container; of an AnnData, the same layer."""
        return as_frame(data, self.layer if hasattr(data, "obs_names") else None)

    def values(self, frame: pd.DataFrame, variables: pd.Index) -> np.ndarray:
        """The numbers of these variables in other rows; NaN for one that the rows lack."""
        frame = without_codes(frame.reindex(columns=variables), self.missing)
        for name in variables.intersection(list(self.categories)):
            cells, categories = frame[name].astype(object), self.categories[name]
            # Categories such as intervals and dates are held as text.
            cells = cells.where(cells.isna() | cells.isin(categories), cells.map(str))
            strangers = cells[cells.notna() & ~cells.isin(categories)]
            if len(strangers):
                odd = strangers.iloc[0]
                raise ValueError(
                    f"Variable {name!r} holds {odd!r}, which is none of its categories."
                )
            frame[name] = pd.Categorical(cells, categories, ordered=True)
        return as_numbers(frame)

    def labelled(self, name: str, numbers: np.ndarray) -> Any:
        """A column of numbers as the user's own categories, if it had any."""
        if name not in self.categories:
            return numbers
        every = pd.Categorical(self.categories[name], self.categories[name], ordered=True)
        known = as_numbers(pd.DataFrame({name: every}))[:, 0]
        nearest = np.abs(np.nan_to_num(numbers)[:, None] - known).argmin(axis=1)
        return pd.Categorical.from_codes(
            np.where(np.isnan(numbers), -1, nearest), dtype=every.dtype
        )

    def own_labels(self, samples: pd.Index, variables: pd.Index) -> list[pd.Index]:
        """The labels in the type that the user gave."""
        return [
            x.astype(int) if numbered and x.str.fullmatch(r"-?\d+").all() else x
            for x, numbered in zip((samples, variables), self.numbered, strict=True)
        ]

    def design(self, covariates: pd.DataFrame) -> np.ndarray:
        """The design matrix of other rows, with NaN for a covariate that a row lacks."""
        covariates = without_codes(covariates, self.missing)
        columns = [np.ones(len(covariates))]
        for name, code in self.covariates.items():
            cells = covariates.get(name, pd.Series(np.nan, covariates.index))
            if "levels" not in code:
                columns.append((as_numbers(cells.to_frame(name))[:, 0] - code["mean"]) / code["sd"])
                continue
            number = pd.Index(code["levels"]).get_indexer(level_names(cells))
            unseen = cells[cells.notna().to_numpy() & (number < 0)]
            if len(unseen):
                odd = unseen.iloc[0]
                raise ValueError(
                    f"The fit has not seen the level {odd!r} of the covariate {name!r}."
                )
            columns += [
                np.where(number < 0, np.nan, number == k) for k in range(1, len(code["levels"]))
            ]
        return np.column_stack(columns)
