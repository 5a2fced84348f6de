"""``read_table``: the files that users bring, each to samples in rows.

There are three layers. pandas parses the file into a grid (``delimited``), an adapter applies what
a known format means (``formats``), and one rule settles the rest or asks (``orientation``).
"""

import csv
import gzip
import importlib
import re
import struct
import warnings
import zlib
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, Literal
from zipfile import BadZipFile

import pandas as pd

from bayescorr.data.frames import anndata_frame
from bayescorr.data.labels import as_labels, kept_apart
from bayescorr.data.long_tables import refuse_long_table, widened
from bayescorr.messages import listing, require_choice, warn
from bayescorr.reading.delimited import Line, joined
from bayescorr.reading.formats import adapted, text_grid
from bayescorr.reading.grid import Grid, Samples, measurements
from bayescorr.reading.orientation import samples_in_rows

DAMAGED = (EOFError, csv.Error, struct.error, zlib.error, gzip.BadGzipFile, BadZipFile)
# The makers of these formats, or a library of the field, keep their readers.
CONVERTERS = {
    "10x": 'For a folder of 10x Genomics, use scanpy.read_10x_mtx({!r}).write_h5ad("cells.h5ad").',
    ".h5": 'For a file of 10x Genomics, use scanpy.read_10x_h5({!r}).write_h5ad("cells.h5ad").',
    ".adat": 'For SomaScan, use somadata.read_adat({!r}).pick_meta(0, ["SampleId"])'
    '.pick_meta(1, ["SeqId"]).to_csv("proteins.csv").',
    ".biom": "For BIOM, run: biom convert -i {!r} -o table.tsv --to-tsv",
}


def read_table(
    path: str | PathLike[str],
    *,
    variables: Literal["rows", "columns"] | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    samples: str | re.Pattern[str] | Iterable[str] | None = None,
    long: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a table of measurements.

    Reads delimited text (also gzipped), Parquet, Stata, SPSS (extra ``spss``), Excel (extra
    ``excel``) and h5ad (extra ``h5ad``). The tables of GEO, GCT, featureCounts, STAR, HTSeq, GTEx,
    MaxQuant, Olink, QIIME, MetaPhlAn, MetaboAnalyst and Qualtrics are known by their content. A
    keyword that you give always wins over what the file suggests.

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
    sep : str, optional
        The character between the cells of a text file, or ``"tab"``. By default it is whichever of
        tab, comma, semicolon, bar and space fits the lines.
    decimal : {None, ".", ","}
        The decimal mark. By default it is the one that most of the numbers use.
    encoding : str, optional
        The encoding of a text file, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    missing : str, number or list of them, optional
        Codes for a missing cell, besides an empty one, ``NA`` and the like. Labels are not changed.
    samples : list of str, or str, optional
        The columns to keep as samples: their names, or a regular expression that is searched for
        in each name. Where the variables are in columns, it chooses rows.
    long : three names, optional
        For a table with a line for each sample and variable, the columns of the samples, the
        variables and the values. Other columns are not read.

    Returns
    -------
    DataFrame
        Samples in rows, variables in columns, with string labels. Columns that describe the
        samples in words stay as text, so that they can be covariates. Labels that repeat keep
        their column's name, which ``groups=`` can then give.

    Raises
    ------
    ValueError
        If the file is damaged or can be read in more than one way. The message gives the cause
        and the keyword that settles it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayescorr as bc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "genes.csv")
    ...     _ = path.write_text("gene;S1;S2;rank\\nGAL1;1,5;n.d.;2\\nGAL7;2,5;3;1\\n")
    ...     bc.read_table(path, missing="n.d.", samples="^S")
        GAL1  GAL7
    S1   1.5   2.5
    S2   NaN   3.0
    """
    require_choice("variables", variables, None, "rows", "columns")
    require_choice("decimal", decimal, None, ".", ",")
    sep = "\t" if sep in ("tab", r"\t") else sep
    if sep is not None and not (isinstance(sep, str) and re.fullmatch(r"[\t -!#-~]", sep)):
        raise ValueError(f'sep= (--sep) must be one ASCII character or "tab", not {sep!r}.')
    chosen, path = _as_samples(samples), Path(path).expanduser()
    try:
        grid = _read(path, sheet, sep, decimal, encoding)
        grid.missing += [] if missing is None else _as_list(missing)
        grid = adapted(grid if long is None else _widened(grid, long), variables, chosen)
        frame = samples_in_rows(grid)
    except DAMAGED as error:
        raise ValueError(f"{path.name} is damaged, or not what its name says: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    # Labels that repeat are a grouping, which keeps its name so that groups= can find it.
    name = (frame.index.name or None) if frame.index.has_duplicates else None
    frame.index, frame.columns = as_labels(frame.index).rename(name), distinct_names(frame.columns)
    refuse_long_table(frame)
    return frame


def distinct_names(labels: Iterable[object]) -> pd.Index:
    """A file's names for its variables, with a warning if any had to be kept apart."""
    names = as_labels(labels)
    if names.has_duplicates:
        repeated = names[names.duplicated()].unique()
        warn(f"Repeated names were kept apart as 'name (2)' and so on: {listing(repeated)}.")
    return kept_apart(names)


def read_anndata(path: Path) -> Any:
    """An h5ad file, without anndata's remarks on every part of an old one."""
    with warnings.catch_warnings(action="ignore"):
        return import_extra("anndata", "h5ad").read_h5ad(path)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"This needs {module}: install bayescorr with its [{extra}] extra."
        raise ModuleNotFoundError(message) from error


def _widened(grid: Grid, long: Sequence[str]) -> Grid:
    """The values are read before they are moved, so that an error names its line."""
    names = as_labels(grid.cells.columns)
    if not isinstance(long, str) and len(long) == 3 and long[2] in names:
        at = list(names).index(long[2])
        values = measurements(replace(grid, cells=grid.cells.iloc[:, [0, at]]), None)
        grid.cells.isetitem(at, values.iloc[:, 0].array)
    wide = _index_first(widened(grid.cells, long))
    return Grid(wide, variables="columns", labels=0, only_samples=True)


def _as_list(values: Any) -> list[str]:
    return [str(value) for value in (values if pd.api.types.is_list_like(values) else [values])]


def _as_samples(samples: Any) -> Samples | None:
    if samples is None or isinstance(samples, str | re.Pattern):
        return samples
    names = _as_list(samples)
    if names:
        return names
    raise ValueError("samples= (--samples) must name at least one sample.")


def _read(
    path: Path, sheet: str | None, sep: str | None, decimal: str | None, encoding: str | None
) -> Grid:
    suffix = path.suffix.lower()
    kind = "10x" if path.is_dir() or path.name.startswith("matrix.mtx") else suffix
    if kind in CONVERTERS:
        place = str(path.parent if kind == "10x" and not path.is_dir() else path)
        raise ValueError(f"it needs converting. {CONVERTERS[kind].format(place)}")
    if suffix == ".h5ad":
        frame = anndata_frame(read_anndata(path))
        return Grid(_index_first(frame), variables="columns", labels=0, only_samples=True)
    if suffix in {".parquet", ".pq"}:
        return _parquet(path)
    if suffix == ".dta":
        return Grid(pd.read_stata(path, convert_categoricals=False), variables="columns")
    if suffix in {".sav", ".zsav"}:
        return Grid(_spss(path), variables="columns")
    if suffix in {".xls", ".xlsb", ".ods"} and path.read_bytes()[:2] in (b"\xd0\xcf", b"PK"):
        raise ValueError("this kind of workbook cannot be read. Save it as .xlsx or CSV.")
    if suffix in {".xlsx", ".xlsm"}:
        return text_grid(_sheet_lines(path, sheet), ",", decimal)
    with closing(_text_lines(path, encoding or "utf-8")) as lines:
        return text_grid(lines, sep, decimal)


def _text_lines(path: Path, encoding: str) -> Generator[Line]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    advice = (
        'Pass its encoding, such as encoding="cp1252" (--encoding cp1252) for text from Windows or '
        '"utf-16" for "Unicode text", or save it as "CSV UTF-8".'
    )
    unreadable = f"it is not {encoding.upper()} text. {advice}"
    try:
        with opener(path, "rt", encoding=encoding) as file:
            for number, text in enumerate(file, start=1):
                if "\0" in text:  # pandas would cut the cell short there, without a word.
                    raise ValueError(unreadable)
                yield number, text.strip("\ufeff\n")
    except UnicodeError:
        raise ValueError(unreadable) from None
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}. {advice}") from None


def _index_first(frame: pd.DataFrame) -> pd.DataFrame:
    labels = pd.Series(as_labels(frame.index), name=frame.index.name or "")
    return pd.concat([labels, frame.reset_index(drop=True)], axis=1)


def _parquet(path: Path) -> Grid:
    frame = pd.read_parquet(path)
    frame.columns, index = as_labels(frame.columns), frame.index
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return Grid(frame)
    # A filtered frame keeps its old row numbers as an index, which the labels may stand beside.
    is_numbering = index.name is None and index.dtype.kind in "iu"
    return Grid(_index_first(frame), labels=None if is_numbering else 0)


def _spss(path: Path) -> pd.DataFrame:
    pyreadstat = import_extra("pyreadstat", "spss")
    path.stat()  # A file that is not there gets the same error as in any other format.
    try:
        return pd.read_spss(path, convert_categoricals=False)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"it cannot be read as an SPSS file: {error}.") from None


def _sheet_lines(path: Path, sheet: str | None) -> list[Line]:
    """A worksheet as the lines of a CSV file, so that both are read by the same rules."""
    openpyxl = import_extra("openpyxl", "excel")
    try:
        book, typed = (openpyxl.load_workbook(path, data_only=only) for only in (True, False))
    except KeyError:
        raise ValueError("it is not an Excel workbook.") from None
    names = [x.title for x in book.worksheets if min(x.max_row, x.max_column) > 1]
    if sheet not in names and (sheet is not None or len(names) != 1):
        raise ValueError(f"choose a table with sheet= (--sheet) from: {listing(names) or 'none'}.")
    rows = zip(book[sheet or names[0]], typed[sheet or names[0]].values, strict=True)
    return list(enumerate((joined(map(_shown, *row), ",") for row in rows), start=1))


def _shown(cell: Any, typed: object) -> str:
    """A gene that Excel has turned into a date keeps the name that it shows, such as 1-Mar."""
    if cell.value is None:  # A formula that was never worked out is not an empty cell.
        return str(typed) if typed is not None and cell.data_type == "n" else ""
    if cell.is_date and cell.number_format in ("d-mmm", "dd-mmm"):
        return f"{cell.value.day}-{cell.value:%b}"
    return str(cell.value)
