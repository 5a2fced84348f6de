"""The command's files, of which it writes all or none."""

from pathlib import Path

import pandas as pd

from bayescorr.cli.figures import pictures
from bayescorr.cli.report import report
from bayescorr.cli.study import Study
from bayescorr.keywords import Cluster
from bayescorr.results.export import stream_edges, write_table
from bayescorr.results.network import stream_graphml
from bayescorr.results.saving import netcdf_bytes
from bayescorr.writing import staged

SPREADSHEET_ROWS = 2**20 - 1
ALWAYS = ("report.html", "modules.csv", "hubs.csv", "fit.nc", "network.png", "network.graphml")
# Left by an earlier run, these would be taken for results of this one.
OPTIONAL = (
    *("edges.csv", "edges.parquet", "within_edges.csv", "between_edges.csv", "lagged.csv"),
    *("module_traits.csv", "differences.csv", "module_differences.csv", "factors.csv"),
    *("replication.csv", "replication.parquet", "preservation.csv", "plan.csv"),
)


def write_results(
    study: Study, out: Path, table_format: str | None = None, client: Cluster = None
) -> list[str]:
    """Write the files, and return some sentences on them."""
    query, said = study.query, []
    if table_format is None and query.edge_count > SPREADSHEET_ROWS:
        table_format = "parquet"
        said.append(
            "The edges are too many for a spreadsheet, so they are in Parquet. Raise "
            "--min-strength for fewer, or ask for --format csv."
        )
    tables = {"modules": study.modules, "hubs": study.hubs, "module_traits": study.module_traits}
    tables |= {"lagged": study.lagged, "preservation": study.preservation, "plan": study.plan}
    other = study.other_level
    if other:
        tables[f"{other.posterior.network}_edges"] = other.edges()
    if study.verdict.factors:
        tables["factors"] = pd.DataFrame(study.factors["loadings"].to_pandas()).add_prefix(
            "factor "
        )
    both = study.comparison
    if both:
        tables |= {"differences": both.changed, "module_differences": both.modules}
    drawn = pictures(study)
    with staged(out, OPTIONAL if (out / "fit.nc").exists() else ()) as folder:
        stream_edges(query, folder / f"edges.{table_format or 'csv'}", client)
        for name, table in tables.items():
            if table is not None:
                write_table(table, folder / f"{name}.csv")
        if study.replication is not None and table_format == "parquet":
            study.replication.to_parquet(folder / "replication.parquet")
        elif study.replication is not None:
            write_table(study.replication, folder / "replication.csv")
        (folder / "fit.nc").write_bytes(netcdf_bytes(query.posterior.fit))
        (folder / "network.png").write_bytes(drawn["network"].png)
        count = stream_graphml(query, study.nodes, folder / "network.graphml")
        files = sorted(path.name for path in folder.iterdir())
        (folder / "report.html").write_text(report(study, drawn, files), encoding="utf-8")
    if count < query.edge_count:
        said.append(f"The GraphML has {count:,} edges, each variable's most probable.")
    return [f"Wrote {out / 'report.html'}, and beside it {', '.join(files)}.", *said]
