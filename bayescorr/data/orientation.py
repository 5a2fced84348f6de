"""Which way round a table is, and which of its columns are labels or annotation."""

import re

import pandas as pd

from bayescorr.messages import listing, warn

_ID = "s?(id|ids|name|names|no|number|code|symbol|ref)?"
SAMPLE = re.compile(f"(sample|subject|participant|patient|respondent|individual|barcode){_ID}")
VARIABLE = re.compile(
    f"(gene|probe|probeset|transcript|entrez|entrezgene|ensembl|ensemblgene|symbol|hgnc){_ID}|idref"
)
# These also name measurements, so they head labels only where the cells are text.
LOOSE_SAMPLE = re.compile(f"(cell|case|observation|obs|animal|mouse|person){_ID}")
LOOSE_VARIABLE = re.compile(f"(variable|feature|protein|peptide|metabolite|otu|asv|cpg){_ID}")
NEUTRAL = re.compile(r"|id|index|row|rowname|rownames|name|unnamed0|responseid|recordid")
ANNOTATION = re.compile(
    "chr|chrom|chromosome|start|end|stop|strand|length|genelength|width|position|pos|description"
    "|gccontent|biotype|genebiotype|genetype"
)


def is_label_column(column: pd.Series) -> bool:
    """Whether a table's first column names its rows."""
    word = _word(column.name)
    unnamed = column.name == "" or word != ""
    if (unnamed and NEUTRAL.fullmatch(word)) or SAMPLE.fullmatch(word):
        return True
    text = column.astype(str).str.strip()
    numbers = pd.to_numeric(
        text.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-"), errors="coerce"
    )
    is_text = numbers.isna() & column.notna() & ~text.str.casefold().isin(["", "na", "nan"])
    if is_text.sum() > numbers.notna().sum():
        return True
    loose = LOOSE_SAMPLE.fullmatch(word) or LOOSE_VARIABLE.fullmatch(word)
    named = VARIABLE.fullmatch(word) or (loose and word.endswith("id"))
    return bool(named) or (len(column) > 3 and word in {"no", "nr"} and numbers.is_unique)


def is_annotation(name: object) -> bool:
    """Whether a column of a table with variables in rows describes them."""
    word = _word(name)
    return bool(ANNOTATION.fullmatch(word) or VARIABLE.fullmatch(word))


def samples_in_rows(frame: pd.DataFrame, variables: str | None) -> pd.DataFrame:
    """Turn the table if its variables are in rows, leaving their annotation behind."""
    if (variables or _where_variables_are(frame)) == "columns":
        return frame
    notes = [
        dtype.kind not in "biuf" or is_annotation(name) for name, dtype in frame.dtypes.items()
    ]
    if any(notes):
        warn(f"Left out the annotation columns {listing(frame.columns[notes])}.")
    return frame.loc[:, [not note for note in notes]].T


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
