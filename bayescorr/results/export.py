"""Tables as files, which are replaced whole or not at all."""

import shutil
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import xarray as xr

from bayescorr.data.pair_sets import Pairs
from bayescorr.keywords import Cluster, FilePath, Rule
from bayescorr.messages import require_choice
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors.query import Query
from bayescorr.registry import posterior_of
from bayescorr.writing import staged_file

MAX_STREAMED_EDGES = 1_000_000_000
BYTES_PER_EDGE = {".csv": 130, ".parquet": 40}
# Parquet gains by a dictionary only where values repeat, and to try one on the others is slow.
REPEATING = ["source", "target", "probability", "q_value", "q_among", "n"]


def write_edges(
    fit: xr.DataTree,
    path: FilePath,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    rule: Rule = "fdr",
    ci_prob: float = 0.95,
    client: Cluster = None,
    progressbar: bool = True,
    var_name: str | None = None,
) -> int:
    """Stream the table of :func:`edges` to a file without holding it.

    Parameters
    ----------
    fit, min_strength, fdr, rule, ci_prob
        As in :func:`edges`.
    path : path
        Ends in ``.csv`` or ``.parquet``. In a CSV file, a name that a spreadsheet would run as a
        formula gets a leading apostrophe.
    client : distributed.Client, optional
        With Parquet, the workers write the edges themselves, unsorted. ``path`` is then a folder
        of parts, on a disk that they all share. ``pandas.read_parquet`` reads either form.
    progressbar : bool
        Show the progress of long passes.
    var_name : str, optional
        As in :func:`bayescorr.as_fit`.

    Returns
    -------
    int
        The number of edges.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.write_edges(fit, "edges.csv")
    10
    """
    posterior = posterior_of(fit, var_name, workers=Workers(client, progressbar=progressbar))
    query = Query(posterior, min_strength, ci_prob, fdr, rule)
    with staged_file(path) as scratch:
        stream_edges(query, scratch, client)
    return query.edge_count


def stream_edges(query: Query, path: Path, client: Cluster = None) -> None:
    """Write a query's edges to a new file."""
    require_choice("The file's ending", path.suffix, *BYTES_PER_EDGE)
    size, free = query.edge_count * BYTES_PER_EDGE[path.suffix], shutil.disk_usage(path.parent).free
    in_parts = client is not None and path.suffix == ".parquet"
    if size > free or (query.edge_count > MAX_STREAMED_EDGES and not in_parts):
        raise ValueError(
            f"These {query.edge_count:,} edges would take about {size / 1e9:,.0f} GB. The disk has "
            f"{free / 1e9:,.0f} GB free, and one file takes up to {MAX_STREAMED_EDGES:,} edges. "
            "Raise min_strength or lower fdr."
        )
    if in_parts:
        path.mkdir()
        local = replace(query, posterior=posterior_of(query.posterior.fit))
        local.ranking.visit(local.edge_classes, _PartWriter(local, path.resolve()), Workers(client))
        return
    tables = (_arrow(frame, path.suffix) for frame in query.edge_frames())
    first = next(tables)
    writer = partial(pyarrow.parquet.ParquetWriter, use_dictionary=REPEATING)
    with (pyarrow.csv.CSVWriter if path.suffix == ".csv" else writer)(path, first.schema) as file:
        for table in chain([first], tables):
            file.write_table(table)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a small table as CSV, with its index if that has a name."""
    pyarrow.csv.write_csv(_arrow(table.reset_index(drop=not table.index.name), ".csv"), path)


@dataclass(frozen=True)
class _PartWriter:
    query: Query
    folder: Path

    def __call__(self, number: int, pairs: Pairs) -> None:
        """A part that is written again, after its worker died, replaces the broken one."""
        table = _arrow(self.query.frame(*pairs), ".parquet")
        pyarrow.parquet.write_table(table, self.folder / f"part-{number:07d}.parquet")


def _arrow(frame: pd.DataFrame, suffix: str) -> pa.Table:
    if suffix == ".csv":
        frame = frame.assign(**{k: _as_text(x) for k, x in frame.items() if x.dtype.kind == "O"})
    return pa.Table.from_pandas(frame, preserve_index=False)


def _as_text(names: pd.Series) -> pd.Series:
    names = names.astype("string")
    formula = names.str.match(r"\s*[=+\-@]|[\t\r]", na=False)
    return names.mask(formula, "'" + names) if formula.any() else names
