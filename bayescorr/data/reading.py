"""``read_table``: the formats that users bring, each to samples in rows."""

import csv
import gzip
import importlib
import warnings
import zlib
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from bayescorr.data.frames import anndata_frame
from bayescorr.data.grid import LOOKS_NUMERIC, Row, frame_from_rows
from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.orientation import is_label_column, samples_in_rows
from bayescorr.messages import listing, require_choice, warn

HEAD = 300


def read_table(
    path: str | PathLike[str], *, variables: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read a table of measurements.

    Reads delimited UTF-8 text (also gzipped), GEO series matrix, GCT 1.2 and 1.3, featureCounts,
    Parquet, Excel (extra ``excel``) and h5ad (extra ``h5ad``).

    Parameters
    ----------
    path : path
        The file.
    variables : {None, "rows", "columns"}
        Where the file has its variables. By default the format or the first header cell (such as
        ``sample`` or ``gene``) says; otherwise they are in columns, and a table with row labels
        and more rows than columns is refused as ambiguous.
    sheet : str, optional
        The sheet to read from a workbook that has several.

    Returns
    -------
    DataFrame
        Samples in rows, variables in columns, with string labels.
    """
    require_choice("variables", variables, None, "rows", "columns")
    path = Path(path).expanduser()
    try:
        frame = _read(path, variables, sheet)
    except UnicodeDecodeError:
        raise ValueError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (ValueError, EOFError, csv.Error, zlib.error, gzip.BadGzipFile, BadZipFile) as error:
        raise ValueError(f"{path.name}: {error}") from None
    names = as_labels(frame.columns)
    if names.has_duplicates:
        repeated = names[names.duplicated()].unique()
        warn(f"Repeated names were kept apart as 'name (2)' and so on: {listing(repeated)}.")
    return frame.set_axis(kept_apart(names), axis=1).set_axis(as_labels(frame.index))


def _read(path: Path, variables: str | None, sheet: str | None) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix == ".h5ad":
        # anndata remarks on every part of an old file, and we use only X and its labels.
        with warnings.catch_warnings(action="ignore"):
            frame = anndata_frame(import_extra("anndata", "h5ad").read_h5ad(path))
        return frame.T if variables == "rows" else frame
    if suffix in {".parquet", ".pq"}:
        frame = pd.read_parquet(path)
        if isinstance(frame.index, pd.RangeIndex) and is_label_column(frame.iloc[:, 0]):
            frame = frame.set_index(frame.columns[0])
        return samples_in_rows(frame, variables)
    if suffix in {".xls", ".xlsb", ".ods"} and path.read_bytes()[:2] in (b"\xd0\xcf", b"PK"):
        raise ValueError("this kind of workbook cannot be read. Save it as .xlsx or CSV.")
    if suffix in {".xlsx", ".xlsm"}:
        return samples_in_rows(frame_from_rows(_sheet_rows(path, sheet), ""), variables)
    opener = gzip.open if suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as lines:
        return _read_text(lines, variables)


def _read_text(lines: Iterator[str], variables: str | None) -> pd.DataFrame:
    head = list(islice(lines, HEAD))
    lines = chain(head, lines)
    first = head[0].strip() if head else ""
    if first.startswith(("!Series", "^SERIES")):
        return samples_in_rows(frame_from_rows(_geo_rows(lines), "\t"), variables or "rows")
    if first in {"#1.2", "#1.3"}:
        return samples_in_rows(frame_from_rows(_gct_rows(lines), "\t"), variables or "rows")
    delimiter = _delimiter(head)
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return samples_in_rows(frame_from_rows(_rows(lines, delimiter), delimiter), variables)


def _rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    start = 1
    for cells in reader:
        # A header cell may wrap, but a quote that swallows delimiters too was never closed.
        if reader.line_num > start and any(
            "\n" in cell and cell.count(delimiter) > 2 for cell in cells
        ):
            raise ValueError(f"line {start} opens a quotation mark that it does not close.")
        yield start, cells
        start = reader.line_num + 1


def _delimiter(head: list[str]) -> str:
    """The candidate that cuts out most numbers; others may stand in labels, as in ``TP53|7157``."""
    lines = [line[:5000] for line in head if line.strip()][-20:]

    def numeric_text(delimiter: str) -> tuple[int, int]:
        cells = [cell for line in lines if delimiter in line for cell in line.split(delimiter)]
        numbers = [cell.strip('" \r\n') for cell in cells]
        return sum(len(cell) + 1 for cell in numbers if LOOKS_NUMERIC.fullmatch(cell)), len(cells)

    scores = {delimiter: numeric_text(delimiter) for delimiter in ",\t;| "}
    if not any(numeric for numeric, _ in scores.values()):
        del scores[" "]
    return max(scores, key=scores.__getitem__)


def _geo_rows(lines: Iterator[str]) -> Iterator[Row]:
    return (row for row in _rows(lines, "\t") if row[1] and not row[1][0].startswith(("!", "^")))


def _gct_rows(lines: Iterator[str]) -> Iterator[Row]:
    """Without the rows and columns of annotation that the second line counts."""
    rows = _rows(lines, "\t")
    _, (_, counts) = islice(rows, 2)
    sizes = [int(size) for size in takewhile(str.strip, counts)]
    genes, samples, row_notes, column_notes = (*sizes, 1, 0)[:4]
    found = -1
    for line, cells in chain(islice(rows, 1), islice(rows, column_notes, None)):
        found += any(cells)
        if found == 0 and len(cells) < 1 + row_notes + samples:
            raise ValueError(f"line 2 promises {samples} samples, but the header has fewer.")
        yield line, cells[:1] + cells[1 + row_notes :]
    if found != genes:
        raise ValueError(f"line 2 promises {genes} rows, but there are {found}.")


def _sheet_rows(path: Path, sheet: str | None) -> Iterator[Row]:
    openpyxl = import_extra("openpyxl", "excel")
    try:
        book, typed = (openpyxl.load_workbook(path, data_only=only) for only in (True, False))
    except KeyError:
        raise ValueError("it is not an Excel workbook.") from None
    names = [x.title for x in book.worksheets if min(x.max_row, x.max_column) > 1]
    if sheet not in names and (sheet is not None or len(names) != 1):
        raise ValueError(f"choose a table with sheet= (--sheet) from: {listing(names) or 'none'}.")
    rows = zip(book[sheet or names[0]], typed[sheet or names[0]].values, strict=True)
    return enumerate((list(map(_shown, *row)) for row in rows), start=1)


def _shown(cell: Any, typed: object) -> str:
    """A gene that Excel has turned into a date keeps the name that it shows, such as 1-Mar."""
    if cell.is_date and cell.value and cell.number_format in ("d-mmm", "dd-mmm"):
        return f"{cell.value.day}-{cell.value:%b}"
    if cell.value is None:  # A formula that was never worked out is not an empty cell.
        return str(typed) if typed is not None and cell.data_type == "n" else ""
    return str(cell.value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"This needs {module}: install bayescorr with its [{extra}] extra."
        raise ModuleNotFoundError(message) from error
