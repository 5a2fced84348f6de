"""Whatever container a user holds, as labelled numbers."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayescorr.data.labels import as_labels
from bayescorr.messages import listing, require_memory

# The longest rating scales in common use run from 0 to 10.
MOST_ANSWERS = 11


def as_frame(data: Any, layer: str | None = None) -> pd.DataFrame:
    """A data frame with string labels from a DataFrame, array, DataArray or AnnData."""
    if isinstance(data, str | PathLike):
        raise ValueError(f"Expected a table, not a path: pass read_table({str(data)!r}).")
    if hasattr(data, "obs_names"):
        data = anndata_frame(data, layer)
    elif layer is not None:
        raise ValueError(f"layer= is for an AnnData, not a {type(data).__name__}.")
    if sparse.issparse(data):
        data = _dense(data)
    if np.ndim(data) != 2:
        raise ValueError(
            f"The data must be a table with samples in rows and variables in columns, "
            f"not {np.ndim(data)}-dimensional ({type(data).__name__})."
        )
    frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    frame = frame.set_axis(as_labels(frame.index)).set_axis(as_labels(frame.columns), axis=1)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"Duplicate variable names: {listing(repeated)}. Rename or drop them.")
    return frame


def sample_annotations(data: Any) -> pd.DataFrame:
    """What a container knows of its samples: an AnnData's ``obs``, or a frame's named index."""
    if isinstance(data, pd.DataFrame):
        named = [name for name in data.index.names if name is not None and name not in data]
        found = pd.DataFrame(
            {name: data.index.get_level_values(name) for name in named}, data.index
        )
    else:
        obs = getattr(data, "obs", None)
        found = obs if isinstance(obs, pd.DataFrame) else pd.DataFrame()
    return found.set_axis(as_labels(found.columns), axis=1)


def anndata_frame(data: Any, layer: str | None = None) -> pd.DataFrame:
    """The ``X`` of an AnnData or one of its layers, dense."""
    return pd.DataFrame(_dense(anndata_values(data, layer)), data.obs_names, data.var_names)


def anndata_values(data: Any, layer: str | None) -> Any:
    """The same as it is stored, which may be sparse."""
    values = data.X if layer is None else data.layers.get(layer)
    if values is None:
        absent = "X" if layer is None else f"layer {layer!r}"
        layers = listing(name for name in data.layers if name is not None)
        raise ValueError(f"The AnnData has no {absent}. Its layers are: {layers or 'none'}.")
    return values.compute() if hasattr(values, "compute") else values[:]  # Dask's, or on disk


def _dense(values: Any) -> np.ndarray:
    if not sparse.issparse(values):
        return np.asarray(values)
    what = f"A dense table of {values.shape[0]:,} x {values.shape[-1]:,}"
    require_memory(8 * np.prod(values.shape), what, "Choose fewer samples or variables first.")
    return values.toarray()


def without_codes(frame: pd.DataFrame, missing: Sequence[float]) -> pd.DataFrame:
    """The cells that hold a missing code, as a number or as text, made empty. False is not 0."""
    if not len(missing):
        return frame
    coded = frame.isin([*missing, *(f"{code:g}" for code in missing)]).to_numpy(bool)
    return frame.mask(coded & np.array([dtype.kind != "b" for dtype in frame.dtypes], bool))


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """The cells as floats, with NaN where one is missing."""
    frame = frame.copy(deep=False)
    for at in np.flatnonzero([dtype.kind not in "biuf" for dtype in frame.dtypes]):
        frame.isetitem(at, _column_numbers(frame.iloc[:, at]).array)
    values = np.array(frame.to_numpy(dtype=float, na_value=np.nan), order="C")
    infinite = np.argwhere(np.isinf(values))
    if len(infinite):
        row, column = infinite[0]
        raise ValueError(
            f"Variable {frame.columns[column]!r} is infinite in sample {frame.index[row]!r}. "
            "If it is the log of zero, add a small constant before taking logs."
        )
    return values


def _column_numbers(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        levels = pd.to_numeric(column.cat.categories.astype(object), errors="coerce")
        if levels.isna().any():
            return column.cat.codes.where(column.notna())
    elif (
        getattr(column.dtype, "categories", pd.Index([""])).dtype.kind in "iuf"
        and column.nunique() > 2
    ):
        raise ValueError(
            f"Variable {column.name!r} is a category without an order, so it has no correlation. "
            "Name it in covariates=, or drop it. If its numbers do have an order, use "
            f"data[{column.name!r}].cat.as_ordered()."
        )
    cells = column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce")
    wrong = cells.notna() & (numbers.isna() | (column.dtype.kind in "cmM"))
    answers = cells.dropna().astype(str).unique().tolist() if wrong.any() else []
    is_words = numbers.isna().all() and column.dtype.kind not in "cmM"
    if is_words and 1 < len(answers) <= min(MOST_ANSWERS, cells.count() - 1):
        name = repr(column.name)
        raise ValueError(
            f"Variable {name} is not numeric: it holds the words {listing(answers)}. If they are "
            f"answers on a scale, list them from lowest to highest in data[{name}] = "
            f"pd.Categorical(data[{name}], {answers}, ordered=True). If they have no order, "
            "numbering them would not give them one: make the column a covariate "
            "(--covariate-columns), or drop it (--exclude)."
        )
    if wrong.any():
        raise ValueError(
            f"Variable {column.name!r} is not numeric: sample {wrong.idxmax()!r} holds the text "
            f"{str(cells[wrong].iloc[0])!r}. Mend the cell, drop the column, or make it a "
            "covariate."
        )
    return numbers
