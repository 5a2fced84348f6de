"""The checked table that every model starts from."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data import margins
from bayescorr.data.coding import Coding
from bayescorr.data.covariates import covariate_names, described, residuals
from bayescorr.data.labels import as_labels
from bayescorr.data.pair_sets import AllPairs, PairsBetween
from bayescorr.messages import counted, listing, warn

MARGINS = {
    "normal": "normal margins",
    "copula": "ranks (Gaussian copula)",
    "counts": "the levels behind raw counts",
}
NAME_LISTS = ("left_out", "left_out_samples", "causes")


@dataclass(frozen=True)
class Table:
    """Finite or missing numbers with samples in rows, and the design of their means."""

    values: np.ndarray
    samples: pd.Index
    variables: pd.Index
    design: np.ndarray
    terms: pd.Index
    marginals: str
    left_out: tuple[str, ...] = ()
    rows_are: str = "samples"  # or what else they are, such as group means
    left_out_samples: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()  # binary columns that the copula takes as they are
    pairs: AllPairs = AllPairs()
    coding: Coding = field(default_factory=Coding)

    kind = "values"  # the name under which a fit stores this class
    respondents = 0  # the real rows, where weights have replaced them

    @property
    def facts(self) -> dict[str, Any]:
        """The fields that every kind of table has, from which another kind can be made."""
        return {x.name: getattr(self, x.name) for x in fields(Table)}

    @property
    def covariates(self) -> pd.Index:
        """The names of all that the table is adjusted for."""
        known = self.coding.covariates
        return as_labels([*known, *covariate_names(self.terms, known)]).unique()

    @property
    def is_cause(self) -> np.ndarray:
        """Which columns the copula takes as they are, with no latent variable behind them."""
        return self.variables.isin(self.causes)

    @property
    def complete(self) -> bool:
        """Whether no cell is missing."""
        return not np.isnan(self.values).any()

    @property
    def sample_count(self) -> int:
        """The number of samples that the rows stand for."""
        return len(self.samples)

    @property
    def dof(self) -> int:
        """The degrees of freedom that the design leaves the network."""
        return len(self.samples) - len(self.terms)

    @property
    def level_rows(self) -> "Table":
        """Rows that vary as the network says. Only subjects and series have others than these."""
        return self

    @property
    def variance_shares(self) -> np.ndarray:
        """The share of each variable's residual variance that the network is about."""
        return np.ones(len(self.variables))

    def units(self, fewest: int) -> np.ndarray:
        """For each row, the number of the independent unit that it belongs to."""
        return np.arange(len(self.samples))

    def independent_rows(self) -> "Table":
        """Rows that would be independent if the design were all there is to the samples."""
        return self

    @property
    def arranged(self) -> str:
        """How the rows depend on each other, in words."""
        return ""

    @property
    def pair_count(self) -> int:
        """The number of pairs that are wanted."""
        return self.pairs.count(len(self.variables))

    @property
    def coords(self) -> dict[str, np.ndarray]:
        """Labels by dimension. ArviZ keeps ``sample``, ``variable`` and ``column`` for itself."""
        labels = {"observation": self.samples, "feature": self.variables, "term": self.terms}
        return {dim: index.to_numpy(dtype=object) for dim, index in labels.items()}

    def normal_values(self) -> np.ndarray:
        """The columns on the scale on which the model takes them to be normal."""
        if self.marginals == "copula":
            return margins.latent_scores(self.values, self.design)
        return self.values

    def pair_labels(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Labels such as ``GAL1 ~ GAL10``."""
        return (self.variables[source] + " ~ " + self.variables[target]).to_numpy(dtype=object)

    def rows(self, chosen: np.ndarray) -> Self:
        """The table of the chosen samples."""
        return replace(
            self,
            values=self.values[chosen],
            samples=self.samples[chosen],
            design=self.design[chosen],
        )

    def columns(self, chosen: np.ndarray) -> Self:
        """The table of the chosen variables."""
        return replace(
            self,
            values=np.ascontiguousarray(self.values[:, chosen]),
            variables=self.variables[chosen],
            pairs=self.pairs.among(np.arange(len(self.variables))[chosen]),
        )

    def varying_columns(self) -> np.ndarray:
        """Which variables have any variation left to correlate."""
        return varying(self.values, self.design)

    @property
    def ways_to_be_constant(self) -> str:
        """What it means, in words, that a column does not vary."""
        if len(self.terms) > 1:
            return "constant or empty, or fixed by the covariates"
        return "constant or empty"

    def varying_part(self, min_variables: int) -> Self:
        """The table without its constant columns, which are named in a warning."""
        varies = self.varying_columns()
        if varies.all():
            return self
        names, reason = self.variables[~varies], self.ways_to_be_constant
        if varies.sum() < min_variables:
            raise ValueError(
                f"At least {min_variables} variables must vary, but these are {reason}: "
                f"{listing(names)}."
            )
        warn(f"Left out {counted(len(names), 'variable')} as {reason}: {listing(names)}.")
        return replace(self.columns(varies), left_out=(*self.left_out, *names))

    def shared_samples(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The number of rows in which both variables of each pair have a value."""
        shared = np.full(len(source), self.sample_count)
        for word in self._missing_bits:
            shared -= np.bitwise_count(word[source] | word[target])
        return shared

    @cached_property
    def _missing_bits(self) -> np.ndarray:
        """Which cells are missing, as word x variable with 64 samples to a word."""
        missing = np.isnan(self.values)
        missing = missing[missing.any(axis=1)]
        padded = np.pad(missing, ((0, -len(missing) % 64), (0, 0)))
        return np.packbits(padded.T, axis=1).copy().view(np.uint64).T.copy()

    @property
    def known_by(self) -> str:
        """What the model sees of the variables, in words."""
        return MARGINS[self.marginals]

    def __str__(self) -> str:
        sizes = " against ".join(str(len(x)) for x in self.pairs.blocks(len(self.variables)))
        parts = [f"{sizes} variables"]
        if len(self.samples):
            parts = [f"{self.sample_count} {self.rows_are} x {sizes} variables", self.known_by]
        if self.arranged:
            parts.append(self.arranged)
        if not self.complete:
            parts.append(f"{np.isnan(self.values).sum():,} missing cells")
        if len(self.terms) > 1:
            parts.append(f"adjusted for {described(self.terms, self.coding.covariates)}")
        for said, names in (
            ("left out", self.left_out),
            ("left out the samples", self.left_out_samples),
            ("taken as causes:", self.causes),
        ):
            if names:
                parts.append(f"{said} {listing(names, most=4)}")
        return "; ".join(parts)

    @classmethod
    def from_dataset(cls, stored: xr.Dataset) -> Self:
        """The inverse of :meth:`to_dataset`."""
        return cls(stored["data"].values, **stored_facts(stored))

    def to_dataset(self) -> xr.Dataset:
        """The form in which a fit holds the table."""
        return self._dataset(data=(("observation", "feature"), self.values))

    def _dataset(self, **arrays: Any) -> xr.Dataset:
        return xr.Dataset(
            arrays | {"design": (("observation", "term"), self.design)},
            coords=self.coords | {x: np.array(getattr(self, x), dtype=str) for x in NAME_LISTS},
            attrs={x: getattr(self, x) for x in ("kind", "marginals", "rows_are")}
            | {"coding": self.coding.text()}
            | vars(self.pairs),
        )


def stored_facts(stored: xr.Dataset) -> dict[str, Any]:
    """All that a stored table holds but its values."""
    dims = {"samples": "observation", "variables": "feature", "terms": "term"}
    facts: dict[str, Any] = {name: as_labels(stored[dim].values) for name, dim in dims.items()}
    facts |= {name: tuple(as_labels(stored[name].values)) for name in NAME_LISTS if name in stored}
    facts |= {name: stored.attrs[name] for name in ("marginals", "rows_are")}
    facts["pairs"] = (
        PairsBetween(int(stored.attrs["first"])) if "first" in stored.attrs else AllPairs()
    )
    facts["coding"] = Coding.from_text(stored.attrs.get("coding", "{}"))
    return facts | {"design": stored["design"].values}


def varying(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Which columns keep some variation once the design is removed."""
    size = np.fmax.reduce(np.abs(values), initial=0)
    scaled = values / np.where(size > 0, size, 1)
    return np.fmax.reduce(np.abs(residuals(scaled, design)), initial=0) > 1e-13
