"""The rule for whatever the user and the format leave open.

No measured column is lost or turned into labels in silence, and no annotation becomes a sample in
silence. Where the names and the values leave that in doubt, the reader stops and asks.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescorr.data.labels import ID_ENDING, SAMPLE
from bayescorr.messages import listing, warn
from bayescorr.reading.grid import Grid, Orientation, Samples, as_text, measurements, text_numbers
from bayescorr.reading.likeness import check_alike

VARIABLE = re.compile(
    f"(ncbi|official)?(gene|probe|probeset|transcript|entrez|entrezgene|ensembl|ensemblgene|symbol|hgnc){ID_ENDING}|idref"
)
# These also name measurements, so they head labels only where the cells are text.
LOOSE_SAMPLE = re.compile(f"(cell|case|observation|obs|animal|mouse|person){ID_ENDING}")
LOOSE_VARIABLE = re.compile(f"(variable|feature|protein|peptide|metabolite|otu|asv|cpg){ID_ENDING}")
ANNOTATION = re.compile(
    "chr|chrom|chromosome(name)?|(gene|tx|transcript|effective|eff)?(start|end|stop|length)(position|bp)?"
    "|strand|width|position|pos|description|gccontent|(gene)?(bio)?type"
    "|basemean|log2?(fc|foldchange)|lfcse|stat|pvalue|padj|adjpval|qvalue|fdr|aveexpr|logcpm"
)
CENTRE = re.compile("(grand)?totals?|sum|mean|average|median")
SPREAD = re.compile("sd|std|stdev|stddev")
UNNAMED = ("", "Unnamed: 0", "...1")


def samples_in_rows(grid: Grid) -> pd.DataFrame:
    """The grid's measurements under their labels, turned if its variables are in rows."""
    cells, labels = _take_labels(grid)
    variables, chosen = grid.variables, grid.samples
    if variables is None and chosen is not None and _matches(chosen, cells.columns).any():
        variables = "rows"
    variables = variables or _named_orientation(labels.name)
    if chosen is not None and variables == "rows":
        cells = cells.loc[:, _chosen(chosen, cells.columns)]
    elif chosen is not None:
        rows = _chosen(chosen, labels, others=cells.columns)
        cells, labels = cells[rows], labels[rows]

    noted = np.array([_is_annotation(name) for name in cells.columns], dtype=bool)
    noted &= not grid.only_samples
    labelled = pd.concat([pd.Series(labels, cells.index), cells], axis=1)
    all_samples = chosen is not None and variables == "rows"
    frame = measurements(replace(grid, cells=labelled), None if all_samples else noted)
    if chosen is None and not grid.only_samples:
        _refuse_summary_rows(frame, labels)
    frame.index = labels

    is_tall = len(frame) > frame.shape[1] and labels.name is not None
    if variables is None and is_tall and chosen is None:
        raise _ambiguous(f"with {len(frame):,} labelled rows and {frame.shape[1]:,} columns")
    if variables != "rows":
        for at in np.flatnonzero(frame.columns == grid.class_column):
            classes = as_text(frame.iloc[:, at]).astype(str)
            frame.isetitem(at, classes.mask(classes == "").array)
        return frame
    if chosen is None:
        frame = _without_annotation(frame, noted, grid.only_samples)
    frame = frame.T
    if grid.classes is not None:
        classes = grid.classes[~grid.classes.index.duplicated()].reindex(frame.index)
        frame.insert(0, classes.name, classes.array, allow_duplicates=True)
    return frame


def names_rows(name: object) -> bool:
    """Whether a header cell says by itself that its column holds labels."""
    word = as_word(name)
    return word in ("id", "name", "rowname", "rownames") or any(
        names.fullmatch(word) for names in (SAMPLE, VARIABLE)
    )


def names_variables(name: object) -> bool:
    """Whether a header cell over the row labels says that the rows are variables."""
    return _named_orientation(name) == "rows"


def as_word(name: object) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def _names_samples(name: object) -> bool:
    return as_word(name) == "id" or SAMPLE.fullmatch(as_word(name)) is not None


def _ambiguous(reason: str) -> ValueError:
    return ValueError(
        f"{reason}, the table's orientation is ambiguous. Say where the variables are: "
        'variables="rows" or variables="columns" (--variables on the command line).'
    )


def _named_orientation(name: object) -> Orientation | None:
    word = as_word(name)
    if VARIABLE.fullmatch(word) or LOOSE_VARIABLE.fullmatch(word):
        return "rows"
    return "columns" if SAMPLE.fullmatch(word) or LOOSE_SAMPLE.fullmatch(word) else None


def _take_labels(grid: Grid) -> tuple[pd.DataFrame, pd.Index]:
    """The columns of data, and the row labels. These have no name if they only count the rows."""
    cells, names = grid.cells, list(grid.cells.columns)

    def text(k: int) -> pd.Series:
        return as_text(cells.iloc[:, k], grid.decimal)

    def holds_labels(k: int) -> bool:
        is_sample = isinstance(grid.samples, list) and names[k] in grid.samples
        return not is_sample and _holds_labels(names[k], text(k), grid.decimal)

    used = [k for k, name in enumerate(names) if name != "" or (text(k) != "").any()]
    at = grid.labels
    if at is None and len(used) > 1:
        first = text(used[0])
        is_count = names[used[0]] in UNNAMED and first.is_unique and first.str.isdigit().all()
        if is_count and len(used) > 2 and holds_labels(used[1]):
            at, used = used[1], used[1:]  # R and pandas number the rows beside their real labels.
        elif holds_labels(used[0]):
            at = used[0]
        else:
            named = [k for k in used if names_rows(names[k])]  # They may stand further right.
            if grid.variables != "rows" and grid.samples is None:
                genes = [k for k in named if names_variables(names[k]) and text(k).is_unique]
                named = [k for k in named if _names_samples(names[k])]
                if genes and not named and grid.variables is None:
                    raise _ambiguous(f"with the column {names[genes[0]]!r} among the others")
            at = next(filter(holds_labels, named), None)
    used = [k for k in used if k != at]
    for k in used:
        if names[k] == "":
            raise ValueError(f"column {k + 1} has values but no name.")
    if cells.empty or not used:
        raise ValueError("there is no table in it: a header and rows of numbers are needed.")
    if at is None:
        return cells.iloc[:, used], pd.RangeIndex(len(cells)) if grid.decimal else cells.index
    labels = pd.Index(text(at), dtype=str, name=names[at])
    if (labels == "").all():
        raise ValueError(f"the column {names[at]!r} should hold the row labels, but is empty.")
    return cells.iloc[:, used], labels


def _holds_labels(name: str, text: pd.Series, decimal: str | None) -> bool:
    numbers, is_text = text_numbers(text, decimal)
    filled = is_text.sum() + (~np.isnan(numbers)).sum()
    is_text &= ~text.str.fullmatch(r"[<>]?[+-]?[\d.,]+%?").to_numpy(bool)
    numbers = numbers[~np.isnan(numbers)]
    if name in UNNAMED or names_rows(name):
        if _named_orientation(name) is None and not is_text.any() and (numbers % 1 != 0).any():
            warn(f"Took the column {name!r} for row labels. If it is a measurement, rename it.")
        return True
    if 2 * is_text.sum() > filled:  # Words that mostly repeat are groups.
        return 2 * text[is_text].nunique() > is_text.sum() or _named_orientation(name) is not None
    if not (text.is_unique and text.str.isdigit().all()):
        return False
    if as_word(name) in ("index", "row", "no", "nr") or re.search(r"[\W_]NO$", name):
        # An index can be measured, and so can nitric oxide, so these must also count upwards.
        steps = np.diff(numbers)
        if (steps > 0).all() and (steps > 1).any():
            warn(f"Took the column {name!r} for row labels. If it is a measurement, rename it.")
        return bool((steps > 0).all())
    return re.search(r"(\b|_|[a-z](?=I))(?i:id|no|nr)$", name) is not None


def _matches(samples: Samples, names: pd.Index) -> np.ndarray:
    if isinstance(samples, str) and samples in names:
        samples = [samples]
    if isinstance(samples, list):
        return names.astype(str).isin(samples)
    try:
        return np.array([re.search(samples, str(name)) is not None for name in names], dtype=bool)
    except re.error as error:
        message = f"samples= (--samples) is neither a name nor a regular expression: {error}."
        raise ValueError(message) from None


def _chosen(samples: Samples, names: pd.Index, others: pd.Index | None = None) -> np.ndarray:
    found = _matches(samples, names)
    if isinstance(samples, list):
        absent = pd.Index(samples).difference(names.astype(str)).tolist()
    else:
        absent = [] if found.any() else [getattr(samples, "pattern", samples)]
    if absent:
        rows = f"rows {listing(names)}. The columns, taken as variables, are "
        among = f"columns {listing(names)}" if others is None else rows + listing(others)
        raise ValueError(f"samples= (--samples) finds no {listing(absent)} among the {among}.")
    return found


def _refuse_summary_rows(frame: pd.DataFrame, labels: pd.Index) -> None:
    """SD is also a gene and a state, so such a row must hold the spread of the rows above it."""
    for at in range(len(frame))[-8:]:
        word = as_word(labels[at])
        is_summary = CENTRE.fullmatch(word) is not None
        if SPREAD.fullmatch(word) and at > 1:
            numbers = frame.select_dtypes("number")
            ratios = numbers.iloc[at] / numbers.iloc[:at].std()
            is_summary = ratios.between(0.8, 1.1).mean() > 0.75
        if is_summary:
            raise ValueError(
                f"line {frame.index[at]} ({labels[at]!r}) is a summary row. Remove it."
            )


def _is_annotation(name: object) -> bool:
    word = as_word(name)
    return bool(ANNOTATION.fullmatch(word) or VARIABLE.fullmatch(word))


def _without_annotation(frame: pd.DataFrame, noted: np.ndarray, only_samples: bool) -> pd.DataFrame:
    notes = noted | np.array([dtype.kind not in "biuf" for dtype in frame.dtypes], dtype=bool)
    if not only_samples:
        notes |= [bool(CENTRE.fullmatch(x) or SPREAD.fullmatch(x)) for x in map(as_word, frame)]
    if notes.all():
        raise ValueError(f"none of the columns {listing(frame.columns)} is a sample of numbers.")
    if notes.any():
        warn(
            f"Left out the annotation columns {listing(frame.columns[notes])}. To choose the "
            "columns yourself, pass samples= (--samples)."
        )
        frame = frame.loc[:, ~notes]
    if not only_samples:
        check_alike(frame)
    return frame
