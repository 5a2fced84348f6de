"""Which way round a table is, and which of its columns are labels or annotation."""

import re

import numpy as np
import pandas as pd

from bayescorr.messages import listing, warn

_ID = "s?(id|ids|name|names|no|number|code|symbol|ref)?"
SAMPLE = re.compile(f"(sample|subject|subj|participant|patient|respondent|individual|barcode){_ID}")
VARIABLE = re.compile(
    f"(ncbi|official)?(gene|probe|probeset|transcript|entrez|entrezgene|ensembl|ensemblgene|symbol|hgnc){_ID}|idref"
)
# These also name measurements, so they head labels only where the cells are text.
LOOSE_SAMPLE = re.compile(f"(cell|case|observation|obs|animal|mouse|person){_ID}")
LOOSE_VARIABLE = re.compile(f"(variable|feature|protein|peptide|metabolite|otu|asv|cpg){_ID}")
NEUTRAL = re.compile("id|index|row|rowname|rownames|name")
ANNOTATION = re.compile(
    "chr|chrom|chromosome(name)?|(gene|tx|transcript|effective|eff)?(start|end|stop|length)(position|bp)?"
    "|strand|width|position|pos|description|gccontent|(gene)?(bio)?type"
    "|basemean|log2?(fc|foldchange)|lfcse|stat|pvalue|padj|adjpval|qvalue|fdr|aveexpr|logcpm"
)
SUMMARY = re.compile("(grand)?totals?|sum|mean|average|median|sd|std|stdev|stddev")
UNNAMED = ("", "Unnamed: 0", "...1")
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]


def is_label_column(column: pd.Series) -> bool:
    """Whether a table's first column names its rows."""
    word = _word(column.name)
    if column.name in UNNAMED:
        return True
    if NEUTRAL.fullmatch(word) or SAMPLE.fullmatch(word) or VARIABLE.fullmatch(word):
        return True
    text = column.dropna().astype(str).str.strip()
    text = text[~text.str.casefold().isin(MISSING)]
    numeric = text.str.fullmatch("[-+\N{MINUS SIGN}]?[\\d.,]+([eE][-+]?\\d+)?")
    if numeric.mean() < 0.5:  # Words that mostly repeat are groups, not names.
        return text.nunique() > len(text) / 2 or bool(
            LOOSE_VARIABLE.fullmatch(word) or LOOSE_SAMPLE.fullmatch(word)
        )
    identifier = re.search(r"(\b|_|[a-z](?=I))(?i:id|no|nr)$", str(column.name))
    return bool(identifier) and text.is_unique and bool(text.str.isdigit().all())


def names_samples(name: str) -> bool:
    """Whether a header cell can only stand over the samples' labels."""
    return _word(name) == "id" or SAMPLE.fullmatch(_word(name)) is not None


def is_row_count(column: pd.Series) -> bool:
    """Whether a column has no name and holds only row numbers."""
    return column.name in UNNAMED and column.is_unique and bool(column.str.isdigit().all())


def is_summary(label: object) -> bool:
    """Whether a label names a total or an average of the others."""
    return SUMMARY.fullmatch(_word(label)) is not None


def is_annotation(name: object) -> bool:
    """Whether a column of a table with variables in rows describes them."""
    word = _word(name)
    return bool(ANNOTATION.fullmatch(word) or VARIABLE.fullmatch(word))


def samples_in_rows(frame: pd.DataFrame, variables: str | None) -> pd.DataFrame:
    """Turn the table if its variables are in rows, leaving their annotation behind."""
    if (variables or _where_variables_are(frame)) == "columns":
        return frame
    notes = np.array([dtype.kind not in "biuf" for dtype in frame.dtypes], dtype=bool)
    notes |= np.array([is_annotation(name) or is_summary(name) for name in frame], dtype=bool)
    if notes.all():
        raise ValueError(f"none of the columns {listing(frame.columns)} is a sample of numbers.")
    if notes.any():
        warn(f"Left out the annotation columns {listing(frame.columns[notes])}.")
    if (tallies := frame.index.astype(str).str.fullmatch("__[a-z_]+(aQual)?")).any():
        warn(f"Left out HTSeq's tallies {listing(frame.index[tallies])}.")
    return frame.loc[~tallies, ~notes].T


def _where_variables_are(frame: pd.DataFrame) -> str:
    word = _word(frame.index.name or "")
    if VARIABLE.fullmatch(word) or LOOSE_VARIABLE.fullmatch(word):
        return "rows"
    if SAMPLE.fullmatch(word) or LOOSE_SAMPLE.fullmatch(word):
        return "columns"
    if len(frame) > frame.shape[1] and not isinstance(frame.index, pd.RangeIndex):
        raise ValueError(
            f"with {len(frame):,} labelled rows and {frame.shape[1]:,} columns, the table's "
            'orientation is ambiguous. Say where the variables are: variables="rows" or '
            'variables="columns" (--variables on the command line).'
        )
    return "columns"


def _word(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())
