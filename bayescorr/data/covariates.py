"""Covariates as a design matrix, and what is left of the data without them."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.api.types import infer_dtype
from scipy import sparse, special, stats

from bayescorr.data.labels import as_labels, level_names, positions
from bayescorr.messages import counted, listing, warn

# A numbering with this many levels or fewer is one of groups, if each has three samples.
FEW_LEVELS = 12
LACK_OF_FIT_SHUFFLES = 99
PROBED_COLUMNS = 200
CHUNK_VALUES = 10_000_000
RIDGE = 1e-12  # for a column that is missing in the whole of a group
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def design_matrix(
    covariates: pd.DataFrame, samples: pd.Index, values: np.ndarray, linear: Any = None
) -> tuple[np.ndarray, pd.Index]:
    """A full-rank design for these values with the intercept first, and its columns' names."""
    terms = {"intercept": np.ones(len(samples))}
    lines = covariates.columns[positions([] if linear is None else linear, covariates.columns)]
    for name, column in covariates.items():
        terms |= _terms(str(name), column, values, name in lines)
    design = np.column_stack(list(terms.values()))
    if len(samples) - design.shape[1] < 3:
        raise ValueError(
            f"The covariates take {design.shape[1] - 1} degrees of freedom, which leaves too few "
            f"of the {len(samples)} samples: at least 4 must remain."
        )
    determined = np.flatnonzero(~independent_columns(design))
    if len(determined):
        at = determined[0]
        raise ValueError(
            f"The design is rank-deficient: covariate {list(terms)[at]!r} is determined by "
            f"{listing(list(terms)[:at])}. Drop one of them."
        )
    return design, as_labels(terms)


def covariate_codes(covariates: pd.DataFrame, terms: pd.Index) -> dict[str, dict[str, Any]]:
    """What :func:`design_matrix` made of each covariate, in the form of ``Coding.covariates``."""
    return {
        str(name): {"mean": float(x.mean()), "sd": float(x.std(ddof=0))}
        if name in terms
        else {"levels": level_names(pd.factorize(x)[1]).tolist()}
        for name, x in covariates.items()
    }


def covariate_names(terms: pd.Index, known: Collection[str]) -> list[str]:
    """The covariate that each term but the intercept belongs to.

    A level stands in brackets after the name, but so may the unit of one of the ``known`` names.
    """
    longest_first = sorted(known, key=len, reverse=True)
    return [
        next(
            (x for x in longest_first if f"{term}[".startswith(f"{x}[")),
            term.partition("[")[0] or term,
        )
        for term in terms[1:]
    ]


def independent_columns(design: np.ndarray) -> np.ndarray:
    """Which columns are not determined by those before them. All are on a scale of about one."""
    kept = np.ones(design.shape[1], bool)
    while True:
        pivots = np.abs(np.diag(np.linalg.qr(design[:, kept], mode="r")))
        dependent = np.pad(pivots, (0, kept.sum() - len(pivots))) < 1e-9
        if not dependent.any():
            return kept
        kept[np.flatnonzero(kept)[dependent.argmax()]] = False


def with_ties_apart(covariates: pd.DataFrame, ranked: pd.Index) -> pd.DataFrame:
    """The covariates, and an indicator for each tie in the ``ranked`` ones that could be a group.

    A tie has no one place among the ranks, so its samples need not lie on the line of the rest.
    """
    indicators = {}
    for name in ranked:
        sizes = covariates[name].value_counts().sort_index()
        ties = sizes.index[sizes >= max(len(covariates) / FEW_LEVELS, 3)]
        for k, value in enumerate(ties):
            indicators[f"{name}[tie {k}]"] = 1.0 * (covariates[name] == value)
    terms = covariates.assign(**indicators)
    needed = independent_columns(np.column_stack([np.ones(len(terms)), terms]))[1:]
    return terms.loc[:, needed | terms.columns.isin(covariates.columns)]


def described(terms: pd.Index, known: Collection[str]) -> str:
    """The covariates by name, each said to be groups or a straight line."""
    names = Counter(covariate_names(terms, known))
    said = [
        f"{name!r} ({'a straight line' if name in terms else f'{count + 1} groups'})"
        for name, count in names.items()
    ]
    first = ", ".join(said[:4])
    return f"{first} and {len(said) - 4} more" if len(said) > 4 else first


def coefficients(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Least-squares coefficients of each column, from the samples in which it was observed."""
    return least_squares(design, ~np.isnan(values))(values)


def least_squares(design: np.ndarray, present: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """:func:`coefficients` as a function of any values that have these cells."""
    gram, gappy = design.T @ design, np.flatnonzero(~present.all(axis=0))
    inverse, ridge = np.linalg.pinv(gram, hermitian=True), RIDGE * np.diag(np.diag(gram) + RIDGE)
    parts = np.array_split(gappy, 1 + len(gappy) * design.size // CHUNK_VALUES)
    grams = ((design.T * present.T[part, None]) @ design + ridge for part in parts)
    inverses = np.concatenate([np.linalg.inv(x) for x in grams])

    def solve(values: np.ndarray) -> np.ndarray:
        moments = design.T @ (np.where(present, values, 0) if len(gappy) else values)
        found = inverse @ moments
        found[:, gappy] = (inverses @ moments.T[gappy, :, None])[..., 0].T
        return found

    return solve


def residuals(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Each column less its fit on the design. A second pass removes the rounding of the first."""
    solve = least_squares(design, ~np.isnan(values))
    rest = values - design @ solve(values)
    return rest - design @ solve(rest)


def standardized(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Residuals scaled to a mean square of one; zeros for a column that has none."""
    rest = residuals(values, design)
    rest /= np.fmax.reduce(np.abs(rest), initial=1e-300)
    present = np.maximum((~np.isnan(rest)).sum(axis=0), 1)
    return rest / np.maximum(np.sqrt(np.nansum(rest**2, axis=0) / present), 1e-300)


def aligned(covariates: Any, samples: pd.Index, partial: bool = False) -> pd.DataFrame:
    """A row for each sample: by label where the covariates have labels, and else by position.

    If ``partial``, samples without a row get missing cells and a warning.
    """
    if isinstance(covariates, Mapping):
        parts = [
            aligned(x, samples, partial).set_axis([str(k)], axis=1) for k, x in covariates.items()
        ]
        return aligned(pd.concat(parts, axis=1) if parts else pd.DataFrame(index=samples), samples)
    labelled = isinstance(covariates, pd.DataFrame | pd.Series) or (
        isinstance(covariates, xr.DataArray | xr.Dataset) and len(covariates.indexes) > 0
    )
    frame = _with_plain_columns(covariates)
    frame.columns = [name if isinstance(name, str) else f"covariate {name}" for name in frame]
    if frame.columns.has_duplicates or "intercept" in frame:
        raise ValueError(
            f"Covariates need distinct names other than 'intercept': {listing(frame)}."
        )
    if not labelled and len(frame) != len(samples):
        raise ValueError(f"The covariates have {len(frame)} rows for {len(samples)} samples.")
    labels = as_labels(frame.index) if labelled else samples
    frame = frame.set_axis(labels)
    if labels.equals(samples):
        return frame
    if labels.has_duplicates:
        raise ValueError(
            "Covariates are aligned by sample label, but these labels are repeated: "
            f"{listing(labels[labels.duplicated()].unique())}."
        )
    absent = samples.difference(labels, sort=False)
    if partial and 0 < len(absent) < len(samples):
        warn(
            f"The second table has no row for {counted(len(absent), 'sample')}: {listing(absent)}."
        )
        return frame.reindex(samples)
    if len(absent):
        raise ValueError(
            f"The covariates have no row for the samples {listing(absent)}. "
            f"Their labels are {listing(labels, most=4)}."
        )
    return frame.loc[samples]


def _with_plain_columns(covariates: Any) -> pd.DataFrame:
    """A frame in which numbers are NumPy's, whether they came as objects, from polars or Arrow."""
    frame = pd.DataFrame(covariates.to_pandas() if hasattr(covariates, "to_pandas") else covariates)
    for at, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            continue
        cells = frame.iloc[:, at].astype(object)
        if infer_dtype(cells.dropna()) in NUMBERS and not isinstance(dtype, pd.CategoricalDtype):
            frame.isetitem(at, pd.to_numeric(cells.where(cells.notna(), np.nan)))
    return frame


def _terms(name: str, column: pd.Series, values: np.ndarray, linear: bool) -> dict[str, np.ndarray]:
    """Numbers are a straight line, unless they number a few groups, or a line does not fit."""
    if linear and column.dtype.kind not in "biuf":
        raise ValueError(
            f"The covariate {name!r} is among linear=, but is not a column of numbers."
        )
    codes, levels = pd.factorize(column, sort=False)
    if len(levels) == 1:
        raise ValueError(f"The design is rank-deficient: covariate {name!r} is constant.")
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype=float)
        line = (numbers - numbers.mean()) / numbers.std()
        numbering = numbers.min() in (0, 1) and np.ptp(numbers) + 1 == len(levels)
        few = len(levels) == 2 or (numbering and len(levels) <= min(FEW_LEVELS, len(column) / 3))
        if linear or not ((numbers % 1 == 0).all() and (few or _lacks_fit(line, codes, values))):
            return {name: line}
    return {f"{name}[{level}]": 1.0 * (codes == k) for k, level in enumerate(levels) if k}


def _lacks_fit(line: np.ndarray, codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether samples of one level resemble each other beyond what a straight line explains.

    Subjects and batches are often numbered, and a line through their numbers would not remove
    them. This is a permutation test at 1%, on the normal scores of the residuals.
    """
    sizes, rng = np.bincount(codes), np.random.default_rng(0)
    if len(codes) - len(sizes) < 4 or len(sizes) < 3:
        return False
    probed = values[:, :: max(values.shape[1] // PROBED_COLUMNS, 1)]
    design = np.column_stack([np.ones(len(line)), line])
    ranks = stats.rankdata(probed, axis=0, nan_policy="omit")
    scores = special.ndtri(ranks / (1 + (~np.isnan(ranks)).sum(axis=0)))
    # A line may hold for the values or for their scores, and either will do.
    for rest in (np.nan_to_num(standardized(x, design)) for x in (probed, scores)):
        shuffles = [codes, *(rng.permutation(codes) for _ in range(LACK_OF_FIT_SHUFFLES))]
        members = (sparse.csr_array((sizes[x] ** -0.5, (x, np.arange(len(x))))) for x in shuffles)
        explained = [((member @ rest) ** 2).sum() for member in members]
        if explained[0] <= max(explained[1:]):
            return False
    return True
