"""Adapters for the tables that well-known programs write, each known by its signature."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, dropwhile, islice

import numpy as np

from bayescorr.messages import listing, warn
from bayescorr.reading.delimited import Line, parse
from bayescorr.reading.grid import Grid, Orientation, Samples, as_text
from bayescorr.reading.orientation import as_word, names_variables

GEO_MARKER = re.compile(r'"?!(?:series_matrix|dataset)_table_(begin|end)', re.IGNORECASE)
STAR_TALLIES = "N_(unmapped|multimapping|noFeature|ambiguous)"
HTSEQ_TALLIES = (
    "(__)?(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|__[a-z_]+"
)
# MaxQuant gives each sample several quantities. The first kind that a file holds is read.
MAXQUANT_QUANTITIES = (
    r"^Reporter intensity corrected \d+ .",
    r"^Reporter intensity corrected \d+$",
    # With SILAC, the intensities are those of channels and of their sums.
    r"^Ratio H/L normalized .",
    r"^LFQ intensity .",
    r"^Intensity (?![LMH]$).",
)
MAXQUANT_FLAGS = (
    "Reverse",
    "Decoy",
    "Potential contaminant",
    "Contaminant",
    "Only identified by site",
)
MAXQUANT_NOTES = (
    r"Mol\. weight \[kDa\]|Score|Number of proteins|(Unique p|Razor \+ unique p|P)eptides"
    r"|.*equence coverage \[%\]|Sequence length|MS/MS count|Intensity"
)
QUALTRICS_RECORDS = (
    "(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \\(in seconds\\)|Finished"
    "|.+_(First Click|Last Click|Page Submit|Click Count)|Q_RecaptchaScore"
    "|Recipient.+|ExternalReference|Location(Lat|Long)itude|DistributionChannel|UserLanguage"
)
# Previews, tests and spam, by the words or the numbers of the column Status.
QUALTRICS_TRIALS = "(Offline )?Survey (Preview|Test).*|.*Spam|1|2|8|9|12|17|40"
OLINK_NOTES = (
    '"?(Panel|Uniprot ID|OlinkID|(Max |Plate ?)?LOD|Missing Data freq[.]?'
    '|Normalization|Assay warning)"?[,;\t]'
)


def text_grid(lines: Iterable[Line], sep: str | None, decimal: str | None) -> Grid:
    """Parse the table in a file's lines, which GEO and GCT wrap in other matter."""
    lines = dropwhile(lambda line: not line[1].strip(), lines)
    number, first = next(lines, (1, ""))
    lines, first = chain([(number, first)], lines), first.lstrip('"')
    if re.match(r"#1\.[23]\W*$", first):
        return _gct(lines, sep, decimal)
    if re.match(r"!Series_|!series_matrix|\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) *=", first):
        return _geo(list(lines), sep, decimal)
    head = list(islice(lines, 8))
    starts = [as_word(re.split("[,;\t]", text)[0]) for _, text in head]
    if "assay" in starts and "olinkid" in starts:
        return _olink(head[starts.index("assay") :] + list(lines), sep, decimal)
    return parse(chain(head, lines), sep, decimal)


def adapted(grid: Grid, variables: Orientation | None, samples: Samples | None) -> Grid:
    """The grid as its format means it. What the user says wins over the format."""
    grid = replace(grid, samples=samples)
    if grid.variables is None:
        adapters = [] if variables == "rows" else [_qualtrics, _qiime_metadata, _class_column]
        if variables != "columns":
            adapters += [_class_row, _feature_counts, _bed, _qiime, _metaphlan, _maxquant, _limma]
        grid = next(filter(None, (adapter(grid) for adapter in adapters)), grid)
    grid = replace(grid, variables=variables or grid.variables)
    return grid if grid.variables == "columns" else _without_tallies(grid)


def _geo(lines: list[Line], sep: str | None, decimal: str | None) -> Grid:
    """A series matrix, or a data set (GDS) in SOFT, has its table between two markers."""
    found = ((GEO_MARKER.match(text), at) for at, (_, text) in enumerate(lines))
    markers = {match[1].lower(): at for match, at in found if match}
    if not markers and any(re.match(r"\^(SAMPLE|PLATFORM)", text) for _, text in lines):
        raise ValueError(
            "this kind of SOFT file has no table of all samples. Download the series matrix from "
            "GEO instead."
        )
    if "end" not in markers:
        raise ValueError("it is truncated: GEO's end marker is missing. Download it again.")
    lines = [
        x
        for x in lines[markers.get("begin", 0) : markers["end"]]
        if x[1].lstrip('"')[:1] not in "!^"
    ]
    if len(lines) < 2:
        raise ValueError("GEO has no values in this matrix. See the series' supplementary files.")
    grid = replace(parse(lines, sep, decimal), variables="rows", labels=0, only_samples=True)
    is_sample = grid.cells.columns.str.fullmatch(r"GSM\d+|ID_REF")
    if "IDENTIFIER" in grid.cells and is_sample[1:].any():
        grid.cells = grid.cells.loc[:, is_sample]
    return grid


def _gct(lines: Iterable[Line], sep: str | None, decimal: str | None) -> Grid:
    """The second line counts the rows and columns of data and, in version 1.3, of annotation."""
    lines = (line for line in lines if line[1].strip())
    head = list(islice(lines, 3))
    sizes = [int(size) for size in re.findall(r"\d+", head[1][1])] if len(head) == 3 else []
    if len(sizes) not in (2, 4):
        raise ValueError("line 2 of a GCT file must count its rows and columns.")
    genes, samples, row_notes, column_notes = (*sizes, 1, 0)[:4]
    grid = parse(chain(head[2:], islice(lines, column_notes, None)), sep, decimal)
    if grid.cells.shape[1] < 1 + row_notes + samples:
        raise ValueError(f"line 2 promises {samples} samples, but the header has fewer.")
    if len(grid.cells) != genes:
        raise ValueError(f"line 2 promises {genes} rows, but there are {len(grid.cells)}.")
    cells = grid.cells.iloc[:, [0, *range(1 + row_notes, grid.cells.shape[1])]]
    return Grid(cells, grid.decimal, "rows", missing=["-666"], labels=0, only_samples=True)


def _olink(lines: list[Line], sep: str | None, decimal: str | None) -> Grid:
    """The wide export has notes on each assay above and below the samples, and on plates beside."""
    grid = parse((x for x in lines if not re.match(OLINK_NOTES, x[1], re.IGNORECASE)), sep, decimal)
    notes = grid.cells.columns.str.match("Plate ID|QC |(Inc|Det|Ext|Amp) Ctrl", case=False)
    return replace(_without_columns(grid, notes), variables="columns", labels=0)


def _feature_counts(grid: Grid) -> Grid | None:
    if _header(grid, 6) != ["geneid", "chr", "start", "end", "strand", "length"]:
        return None
    # Any --extraAttributes stand between the length and the first alignment file.
    files = np.flatnonzero(grid.cells.columns.str.contains(r"\.(?:bam|sam|cram)$", case=False))
    places = np.arange(grid.cells.shape[1])
    grid = _without_columns(grid, (places > 0) & (places < (files[0] if len(files) else 6)))
    return replace(grid, variables="rows", labels=0, only_samples=len(files) > 0)


def _bed(grid: Grid) -> Grid | None:
    """GTEx and tensorQTL give a position and a name. QTLtools adds a group and a strand."""
    header = _header(grid, 6)
    if header[:3] not in (["chr", "start", "end"], ["chrom", "start", "end"]) or len(header) < 5:
        return None
    if not (header[3].endswith(("id", "name")) or names_variables(header[3])):
        return None
    first_sample = 6 if header[-1] == "strand" else 4
    cells = grid.cells.iloc[:, [3, *range(first_sample, grid.cells.shape[1])]]
    return replace(grid, cells=cells, variables="rows", labels=0, only_samples=True)


def _qiime(grid: Grid) -> Grid | None:
    """A feature table as ``biom convert --to-tsv`` writes it."""
    if _header(grid, 1) not in (["otuid"], ["featureid"]) or grid.cells.columns[0][0] != "#":
        return None
    return replace(grid, variables="rows", labels=0, only_samples=True)


def _qiime_metadata(grid: Grid) -> Grid | None:
    if _first_label(grid) != "#q2:types":
        return None
    return replace(grid, cells=grid.cells.iloc[1:], variables="columns", labels=0)


def _metaphlan(grid: Grid) -> Grid | None:
    """Merged profiles list every rank, so that each clade is the sum of the clades within it."""
    clades = as_text(grid.cells.iloc[:, 0]).str.replace(
        r"; ?(?=[a-z]__)", "|", regex=True
    )  # GTDB's
    if _header(grid, 1) != ["cladename"] and not clades.str.match(r"[kd]__\w+\|p__").any():
        return None
    grid = _without_columns(grid, grid.cells.columns.isin(["NCBI_tax_id", "clade_taxid"]))
    if (
        clades.str.replace(r"\|[^|]*$", "", regex=True)[clades.str.contains(r"\|")]
        .isin(clades)
        .any()
    ):
        depth = clades.str.count(r"\|").to_numpy(int)
        rank = min(depth.max(), 6)  # Species come six steps below kingdoms.
        what = "the clades of ranks other than " + ("species" if rank == 6 else "the lowest")
        grid = _without_rows(grid, depth != rank, what)
    return replace(grid, variables="rows", labels=0, only_samples=True)


def _maxquant(grid: Grid) -> Grid | None:
    """proteinGroups.txt, or a table cut from it."""
    names = grid.cells.columns
    if not names.isin(["Majority protein IDs", "Mol. weight [kDa]"]).any():
        return None
    flagged = (grid.cells.loc[:, names.isin(MAXQUANT_FLAGS)] == "+").any(axis=1).to_numpy(bool)
    grid = _without_rows(replace(grid, variables="rows"), flagged, "MaxQuant's flagged proteins")
    for quantity in MAXQUANT_QUANTITIES if grid.samples is None else ():
        found = names.str.contains(quantity)
        if found.any():
            warn(
                f"Read MaxQuant's columns {listing(names[found], 2)} as the samples. To read "
                "another quantity, pass samples= (--samples)."
            )
            return replace(grid, samples=quantity)
    return _without_columns(grid, names.str.fullmatch(MAXQUANT_NOTES) & (names != names[0]))


def _limma(grid: Grid) -> Grid | None:
    """Beside the rest of ``topTable``'s columns, t, B and F are statistics."""
    names = grid.cells.columns
    if "P.Value" not in names or not names.isin(["logFC", "AveExpr"]).any():
        return None
    statistics = ["logFC", "CI.L", "CI.R", "AveExpr", "t", "F", "B", "P.Value", "adj.P.Val"]
    return replace(_without_columns(grid, names.isin(statistics)), variables="rows")


def _class_row(grid: Grid) -> Grid | None:
    """MetaboAnalyst with samples in columns has their classes straight below their names."""
    if as_word(_first_label(grid)) not in ("label", "class", "group"):
        return None
    first = _row(grid, 0)
    classes = as_text(first[1:]).astype(str).set_axis(grid.cells.columns[1:]).rename(first[0])
    grid = replace(grid, cells=grid.cells.iloc[1:], classes=classes.mask(classes == ""))
    return replace(grid, variables="rows", labels=0)


def _class_column(grid: Grid) -> Grid | None:
    """MetaboAnalyst with samples in rows has their classes straight after their names."""
    if _header(grid, 2)[1:] != ["label"] or names_variables(grid.cells.columns[0]):
        return None
    if grid.cells.iloc[:, 1].is_unique:
        return None
    return replace(grid, class_column=grid.cells.columns[1])


def _qualtrics(grid: Grid) -> Grid | None:
    """The questions stand below the header, and in text exports their import codes below those."""
    names = grid.cells.columns
    has_codes = _first_label(grid, 1).startswith('{"ImportId"')
    if not has_codes and not ("ResponseId" in names and "Response ID" in _row(grid, 0)):
        return None
    is_record = names.str.fullmatch(QUALTRICS_RECORDS)
    if is_record.any():
        warn(f"Left out Qualtrics' records of each response: {listing(names[is_record], 20)}.")
    grid = replace(grid, cells=grid.cells.iloc[1 + has_codes :])
    if "Status" in names:
        trials = as_text(grid.cells["Status"]).str.fullmatch(QUALTRICS_TRIALS).to_numpy(bool)
        grid = _without_rows(grid, trials, "Qualtrics' previews, tests and spam")
    cells = grid.cells.loc[:, ~is_record]
    labels = list(cells.columns).index("ResponseId") if "ResponseId" in names else None
    return replace(grid, cells=cells, variables="columns", labels=labels)


def _without_tallies(grid: Grid) -> Grid:
    """STAR and HTSeq count the reads that belong to no gene in rows among the genes."""
    first = as_text(grid.cells.iloc[:, 0])
    is_tally = first.str.fullmatch(f"({STAR_TALLIES}|{HTSEQ_TALLIES})").to_numpy(bool)
    if not first[is_tally].str.contains("_").any():
        return grid
    return replace(_without_rows(grid, is_tally, "the tallies of reads"), variables="rows")


def _header(grid: Grid, count: int) -> list[str]:
    return [as_word(name) for name in grid.cells.columns[:count]]


def _first_label(grid: Grid, row: int = 0) -> str:
    return "".join(as_text(grid.cells.iloc[row : row + 1, 0]))


def _row(grid: Grid, row: int) -> list[str]:
    return as_text(grid.cells.iloc[row : row + 1].to_numpy(object).ravel()).tolist()


def _without_rows(grid: Grid, unwanted: np.ndarray, what: str) -> Grid:
    if unwanted.any():
        warn(f"Left out {what}: {listing(grid.cells.iloc[unwanted, 0], 5)}.")
    return replace(grid, cells=grid.cells[~unwanted])


def _without_columns(grid: Grid, unwanted: np.ndarray) -> Grid:
    if grid.samples is not None or not unwanted.any():
        return grid
    warn(f"Left out the annotation columns {listing(grid.cells.columns[unwanted])}.")
    return replace(grid, cells=grid.cells.loc[:, ~unwanted])
