"""A table as its file has it, and which of its cells are numbers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

type Orientation = Literal["rows", "columns"]
type Samples = str | re.Pattern[str] | list[str]

NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?)"
# A measurement that is not a plain number, such as <0.5, 12% or 1,234.5.
NUMBER_LIKE = "[<>].*|[$€£]?[+-]?[0-9][0-9.,' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]*%?"
MISSING = ["", "NA", "N/A", "#N/A", "NaN", "nan", "null", "<NA>"]


@dataclass
class Grid:
    """A file's cells under their header, with what the user and the format say about them.

    Attributes
    ----------
    cells : DataFrame
        For text and workbooks, the index holds each row's line number.
    decimal : str or None
        The decimal mark, or None if the file stores each column's type.
    variables : {None, "rows", "columns"}
        Where the variables are, if that is known.
    samples : str, pattern, list of str or None
        The samples to keep, if they were named.
    missing : list of str
        Further codes for a missing cell.
    labels : int or None
        The position of the column of row labels, if that is known.
    only_samples : bool
        Whether the format guarantees that every column of numbers is a sample.
    classes : Series or None
        Each sample's class, indexed by the samples' names, if the file has them in a row.
    class_column : str or None
        The column that holds the classes, which are text even if they are written as numbers.
    """

    cells: pd.DataFrame
    decimal: str | None = None
    variables: Orientation | None = None
    samples: Samples | None = None
    missing: list[str] = field(default_factory=list)
    labels: int | None = None
    only_samples: bool = False
    classes: pd.Series | None = None
    class_column: str | None = None


def as_text(cells: Iterable[object], decimal: str | None = None) -> pd.Series:
    """Cells as trimmed text, whatever type they were given. A missing cell is empty."""
    cells = cells.tolist() if isinstance(cells, pd.Series) else cells

    def written(cell: object) -> str:
        if isinstance(cell, float):
            return (
                "" if np.isnan(cell) else str(cell).removesuffix(".0").replace(".", decimal or ".")
            )
        return "" if cell is None or cell is pd.NA else str(cell)

    text = [cell if isinstance(cell, str) else written(cell) for cell in cells]
    return pd.Series(text, dtype="string[pyarrow]").str.strip()


def text_numbers(text: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number or NaN, and whether it is neither a number nor missing."""
    is_missing = text.str.lower().isin([*map(str.lower, MISSING), "none"]).to_numpy(bool)
    text = text.str.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":
        text = text.str.replace(".", "_").str.replace(",", ".")
    is_number = text.str.fullmatch(NUMBER).to_numpy(bool)
    numbers = np.full(len(text), np.nan)
    numbers[is_number] = text[is_number].astype("float64[pyarrow]")
    return numbers, ~is_number & ~is_missing


def measurements(grid: Grid, may_be_text: np.ndarray | None) -> pd.DataFrame:
    """The cells as columns of floats and columns of text, with missing cells as NaN.

    Text among numbers is an error, except in the columns that ``may_be_text`` marks. If that is
    None, every column must hold numbers. The first column holds labels, which only messages use.
    """
    cells, shape = grid.cells.iloc[:, 1:], (len(grid.cells), -1)
    codes = as_text(grid.missing)
    numeric_codes = np.concatenate([text_numbers(codes, mark)[0] for mark in (".", grid.decimal)])
    numeric_codes = numeric_codes[~np.isnan(numeric_codes)]
    if grid.decimal is None:
        return cells.mask(cells.isin([*codes, *numeric_codes])) if grid.missing else cells

    unparsed = np.flatnonzero([dtype.kind not in "iuf" for dtype in cells.dtypes])
    text = as_text(cells.iloc[:, unparsed].to_numpy(object).ravel(), grid.decimal)
    text = text.mask(text.isin([*codes, *MISSING]), "")
    numbers, is_text = (x.reshape(shape) for x in text_numbers(text, grid.decimal))
    # A column of words may hold a stray whole number. Anything else makes it one of numbers.
    measured = is_text & text.str.fullmatch(NUMBER_LIKE).to_numpy(bool).reshape(shape)
    measured |= numbers > np.floor(numbers)
    wordy = (is_text.sum(axis=0) > (~np.isnan(numbers)).sum(axis=0)) & ~measured.any(axis=0)
    # Bands such as <18, 18-30 and >30 are words too, as long as no plain number is among them.
    wordy |= (is_text & ~measured).any(axis=0) & np.isnan(numbers).all(axis=0)
    if may_be_text is None:
        wordy[:] = False
    else:
        wordy |= is_text.any(axis=0) & may_be_text[unparsed]
    stray_text = np.argwhere(is_text & ~wordy)
    if len(stray_text):
        row, at = stray_text[0]
        is_header = row == 0 and np.isnan(numbers[0]).all() and not measured[0].any()
        is_header = is_header and is_text[0, ~wordy].sum() > max(1, (len(cells.columns) - 1) // 2)
        cell = text[row * len(unparsed) + at]
        raise ValueError(_why_text(grid, row, cells.columns[unparsed[at]], cell, is_header))

    values = np.empty(cells.shape, order="F")
    parsed = np.setdiff1d(np.arange(cells.shape[1]), unparsed)
    values[:, unparsed] = numbers
    for some in np.array_split(parsed, 64):  # Copying in parts keeps the peak of memory low.
        values[:, some] = cells.iloc[:, some].to_numpy(float)
    for code in numeric_codes:
        values[values == code] = np.nan
    frame = pd.DataFrame(values, cells.index, cells.columns, copy=False)
    for at in np.flatnonzero(wordy):
        words = text.iloc[at :: len(unparsed)].astype(str)
        frame.isetitem(unparsed[at], words.mask(words == "").array)
    return frame


def _why_text(grid: Grid, row: int, column: str, cell: str, is_header: bool) -> str:
    line, label = grid.cells.index[row], grid.cells.iloc[row, 0]
    where = f"line {line} ({label!r})" if isinstance(label, str) and label else f"line {line}"
    if is_header:
        return f"{where} looks like a second header row, with {cell!r} under {column!r}. Remove it."
    other = "." if grid.decimal == "," else ","
    if cell.startswith("="):
        advice = "Open the workbook in a spreadsheet and save it, so that formulas have values."
    elif re.fullmatch(r"[+-]?\d[\d.,'\s]*", cell):
        advice = "Write numbers with one decimal mark and no thousands separator."
        if re.fullmatch(rf"[+-]?\d+[{other}]\d+", cell):
            advice += (
                f' If the decimal mark is "{other}", pass decimal="{other}" (--decimal {other}).'
            )
    else:
        advice = (
            f"Write a plain number or, if it marks a missing value, pass missing=[{cell!r}] "
            f'(--missing "{cell}").'
        )
    return f"{where}, column {column!r} holds the text {cell!r} among numbers. {advice}"
