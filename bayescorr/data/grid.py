"""From rows of text cells to a frame: where the header is, and which cells are numbers."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescorr.data.orientation import (
    MISSING,
    is_annotation,
    is_label_column,
    is_row_count,
    is_summary,
    names_samples,
)

type Row = tuple[int, list[str]]

NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[iI]nf(inity)?)"
COMMA_NUMBER = r"[+-]?\d*,\d+([eE][+-]?\d+)?"
THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
LOOKS_NUMERIC = re.compile(f"{NUMBER}|{COMMA_NUMBER}")
NUMBER_LIKE = r"[<>].*|[$€£]?[+-]?\d[\d.,' ]*%?"


def frame_from_rows(rows: Iterator[Row], delimiter: str) -> pd.DataFrame:
    """The table as the file has it, indexed by its row labels if it has any."""
    header, body = _find_header(row for row in rows if any(cell.strip() for cell in row[1]))
    lines, cells = _flatten(header, body)
    width = len(header)
    grid = np.arange(len(cells)).reshape(-1, width)
    blank = _flags(pc.equal(cells, "")).reshape(-1, width).all(axis=0)
    used = [k for k in range(width) if header[k] or not blank[k]]

    def column(k: int) -> pd.Series:
        return cells.take(grid[:, k]).to_pandas().rename(header[k])

    if len(used) > 2 and is_row_count(column(used[0])) and is_label_column(column(used[1])):
        used = used[1:]  # R and pandas number the rows, beside the table's own labels.
    if not is_label_column(column(used[0])):
        used.sort(key=lambda k: not names_samples(header[k]))  # The labels may stand further right.
    labelled = is_label_column(column(used[0]))
    index = pd.Index(column(used[0])) if labelled else pd.RangeIndex(len(lines))
    for line, label in zip(lines[-8:], index[-8:], strict=True):
        if is_summary(label):
            raise ValueError(f"line {line} ({label!r}) is a summary row. Remove it.")
    used = used[labelled:]
    names = [header[k] for k in used]
    if "" in names:
        raise ValueError(f"column {used[names.index('')] + 1} has values but no name.")

    cells = cells.take(grid[:, used].ravel())
    numbers, is_text = (x.reshape(len(lines), -1) for x in _parse(cells, len(names), delimiter))
    # A column of words may hold a stray whole number; anything else makes it one of numbers.
    measured = (numbers > np.floor(numbers)) | (
        is_text & _matches(cells, NUMBER_LIKE).reshape(is_text.shape)
    )
    wordy = (is_text.sum(axis=0) > (~np.isnan(numbers)).sum(axis=0)) & ~measured.any(axis=0)
    wordy |= is_text.any(axis=0) & np.array([is_annotation(name) for name in names], dtype=bool)
    for row, at in np.argwhere(is_text & ~wordy)[:1]:
        label = f" ({index[row]!r})" if labelled else ""
        raise ValueError(
            f"line {lines[row]}{label}, column {names[at]!r} holds the text "
            f"{cells[row * len(names) + at].as_py()!r} among numbers. Write a plain number "
            "with the file's one decimal mark and no thousands separator, or leave the cell empty."
        )
    frame = pd.DataFrame(numbers, index=index, columns=names)
    for at in np.flatnonzero(wordy):
        text = cells.take(np.arange(at, len(cells), len(names))).to_pandas()
        frame.isetitem(at, text.mask(text.isin(["", "NA"])).array)
    return frame


def _find_header(rows: Iterator[Row]) -> tuple[list[str], Iterator[Row]]:
    """Skip titles and comments: the header is the first row that is about as full as the rest."""
    head = list(islice(rows, 100))
    if len(head) < 2:
        raise ValueError("there is no table in it: a header and rows of numbers are needed.")
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    typical = np.median(filled[len(filled) // 2 :])
    for at, (_, cells) in enumerate(head[:-1]):
        numeric = np.mean([_is_number(cell) for cell in head[at + 1][1]])
        # R leaves the row labels unnamed, so a header may be one cell short; a title is shorter.
        fuller = filled[at + 1] > filled[at] + 1 or (
            filled[at] == 1 < filled[at + 1] and cells[0].strip() != ""
        )
        narrow = filled[at] < min(0.6 * typical, typical - 1) or (numeric == 0 and fuller)
        comment = cells[0].startswith("#") and (numeric < 0.5 or len(cells) < typical - 1)
        if not narrow and not comment:
            break
    (line, cells), body = head[at], head[at + 1 :]
    header = [cell.strip() for cell in cells]
    if _is_data(header, body):
        raise ValueError(f"line {line} holds numbers where the header should name the columns.")
    short = all(len(cells) == len(header) + 1 for _, cells in body[:5])
    if short and any(cells[-1].strip() for _, cells in body):
        header.insert(0, "")  # R's write.table does not name the row labels.
    return header, chain(body, rows)


def _is_data(header: list[str], body: list[Row]) -> bool:
    """Numbers can be names (gene identifiers, doses), if distinct and unlike the cells below."""
    names = [name for name in header[1:] if name.casefold() not in MISSING]
    if not names or not all(map(_is_number, names)):
        return False
    if not _is_number(header[0]) and is_label_column(pd.Series([0.5], name=header[0])):
        return False
    whole = all(name.isdigit() for name in names) and len(set(names)) == len(names)
    counted = whole and [int(name) - int(names[0]) for name in names] == list(range(len(names)))
    whole_below = all(cell.strip().isdigit() for _, cells in body for cell in cells[1:] if cell)
    return not (counted or (whole and not whole_below))


def _flatten(header: list[str], body: Iterator[Row]) -> tuple[list[int], pa.Array]:
    """Line numbers, and all cells row by row in one compact array."""
    needed = max(k for k, name in enumerate(header) if name) + 1
    lines, chunks, pending = [], [], []
    for line, cells in body:
        if len(cells) < needed or any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError(
                f"line {line} ({cells[0][:40]!r}) has {len(cells)} cell(s), but the header has "
                f"{needed}."
            )
        lines.append(line)
        pending += (cells + [""] * (len(header) - len(cells)))[: len(header)]
        if len(pending) > 1_000_000:
            chunks.append(pa.array(pending, pa.large_string()))
            pending = []
    chunks.append(pa.array(pending, pa.large_string()))
    return lines, pc.utf8_trim_whitespace(pa.concat_arrays(chunks))


def _parse(cells: pa.Array, width: int, delimiter: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's number or NaN, and whether it is text."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    commas = pc.filter(cells, _matches(cells, COMMA_NUMBER))
    if delimiter != "," and _may_be_thousands(cells, width):
        cells = pc.replace_substring(cells, ".", "_")
    elif len(commas) and (delimiter != "," or not _matches(commas, THOUSANDS).all()):
        points = _matches(cells, NUMBER) & _flags(pc.match_substring(cells, "."))
        if points.sum() < len(commas):
            swapped = pc.replace_substring(cells, ".", "_")  # A point is now a stray mark.
            cells = pc.replace_substring(swapped, ",", ".")
    is_number = _matches(cells, NUMBER)
    numbers = np.full(len(cells), np.nan)
    numbers[is_number] = pc.cast(pc.filter(cells, is_number), pa.float64()).to_numpy()
    is_missing = _flags(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING, pa.large_string())))
    return numbers, ~is_number & ~is_missing


def _may_be_thousands(cells: pa.Array, width: int) -> bool:
    """Whether cells such as 1.234 or 12,050 share a column with 850, and no cell says otherwise."""
    grouped = _matches(cells, THOUSANDS.replace("},", "}[.,]"))
    mixed = [x.reshape(-1, width).any(axis=0) for x in (grouped, _matches(cells, r"\d{2,3}"))]
    if not np.all(mixed, axis=0).any():
        return False
    return bool(
        (grouped | _matches(cells, r"-?\d{1,3}"))[_matches(cells, LOOKS_NUMERIC.pattern)].all()
    )


def _is_number(cell: str) -> bool:
    return LOOKS_NUMERIC.fullmatch(cell.strip()) is not None


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(cells, f"^({pattern})$"))


def _flags(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
