"""The network as a graph, in memory or in a file."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.data.labels import as_labels
from bayescorr.keywords import FilePath, Modules, Names, Rule
from bayescorr.messages import listing, require_count
from bayescorr.posteriors.query import Query, chosen_columns
from bayescorr.registry import posterior_of
from bayescorr.results.centrality import centrality_of, hubs_of, within_modules
from bayescorr.results.gene_sets import module_labels
from bayescorr.results.graphml import write_tables
from bayescorr.results.modules import modules_or_default
from bayescorr.writing import staged_file

MAX_GRAPH_EDGES = 3_000_000
GRAPHML_EDGES = 200_000


def to_networkx(
    fit: xr.DataTree,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    rule: Rule = "fdr",
    ci_prob: float = 0.95,
    variables: Names | None = None,
    modules: Modules | None = None,
    annotations: pd.DataFrame | None = None,
    var_name: str | None = None,
) -> nx.Graph:
    """The network as a graph, with a node for every variable.

    Parameters
    ----------
    fit, min_strength, fdr, rule, ci_prob, variables, var_name
        As in :func:`edges`.
    modules : DataFrame, Series or dict, optional
        As in :func:`eigengenes`; by default those of :func:`modules`.
    annotations : DataFrame, optional
        Columns for the nodes to carry, such as gene symbols, with the variables as its index.

    Returns
    -------
    networkx.Graph
        Each edge has the columns of :func:`edges`, a ``weight`` (the size of its strength) and an
        ``interaction`` (``"positive"`` or ``"negative"``), as Cytoscape expects. Each node has its
        ``name``, its degrees in the whole network as in :func:`hubs`, and its module if it has
        one. Selection adds the columns of :func:`centrality`.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.to_networkx(fit).edges["x1", "x2"]["interaction"]
    'positive'
    """
    query = Query(posterior_of(fit, var_name), min_strength, ci_prob, fdr, rule)
    if variables is None and query.edge_count > MAX_GRAPH_EDGES:
        raise ValueError(
            f"A graph takes up to {MAX_GRAPH_EDGES:,} edges, and there are {query.edge_count:,}. "
            "Raise min_strength, choose some variables, or use write_graphml."
        )
    nodes = node_table(query, modules_or_default(query, modules), annotations)
    nodes = nodes.iloc[chosen_columns(query.posterior, variables)].assign(name=lambda x: x.index)
    table, graph = _with_weights(query.edges(variables)), nx.Graph()
    for name, cells in nodes.to_dict("index").items():
        graph.add_nodes_from([(name, {key: x for key, x in cells.items() if pd.notna(x)})])
    attributes = table.drop(columns=["source", "target"]).to_dict("records")
    graph.add_edges_from(zip(table["source"], table["target"], attributes, strict=True))
    return graph


def write_graphml(
    fit: xr.DataTree,
    path: FilePath,
    *,
    min_strength: float | None = None,
    fdr: float = 0.05,
    max_edges: int = GRAPHML_EDGES,
    modules: Modules | None = None,
    annotations: pd.DataFrame | None = None,
    var_name: str | None = None,
) -> int:
    """Write the graph of :func:`to_networkx` for Cytoscape or Gephi.

    Parameters
    ----------
    fit, min_strength, fdr, modules, annotations, var_name
        As in :func:`to_networkx`.
    path : path
        By custom it ends in ``.graphml``.
    max_edges : int
        Of more edges than this, the file has each variable's most probable few, with positive and
        negative ones in the proportion that the whole network has.

    Returns
    -------
    int
        The number of edges in the file.

    Examples
    --------
    >>> import bayescorr as bc
    >>> fit = bc.fit_hierarchy(bc.simulate("ar1", 60, 5, 0)[0])
    >>> bc.write_graphml(fit, "network.graphml", max_edges=6)
    6
    """
    require_count(1, max_edges=max_edges)
    query = Query(posterior_of(fit, var_name), min_strength, fdr=fdr)
    nodes = node_table(query, modules_or_default(query, modules), annotations)
    with staged_file(path) as scratch:
        return stream_graphml(query, nodes, scratch, max_edges)


def stream_graphml(
    query: Query, nodes: pd.DataFrame, path: Path, max_edges: int = GRAPHML_EDGES
) -> int:
    """Write a query's graph to a new file, and return its number of edges."""
    edges = _with_weights(query.frame(*query.thinned(query.edge_batches(), max_edges)))
    write_tables(nodes.assign(name=nodes.index), edges, path)
    return len(edges)


def node_table(query: Query, modules: Modules, annotations: pd.DataFrame | None) -> pd.DataFrame:
    """What is known of each variable, in the order of the table."""
    first = module_labels(modules, query.posterior.variables)
    first.index = query.posterior.variables[first.index]
    nodes = hubs_of(query).join(within_modules(query, first).convert_dtypes())
    if isinstance(modules, pd.DataFrame):
        nodes = nodes.join(modules.filter(["membership", "stability"]).astype(float))
    if "p_top" in nodes:  # A model with joint draws of all pairs gives these at no cost.
        nodes = nodes.join(centrality_of(query.posterior, first, query.ci_prob))
    if annotations is None:
        return nodes
    notes = checked_annotations(annotations, nodes.index)
    taken = {name: f"{name} (annotation)" for name in [*nodes, "name"]}
    return nodes.join(notes.rename(columns=taken))


def checked_annotations(annotations: pd.DataFrame, variables: pd.Index) -> pd.DataFrame:
    """A row for each variable, which is empty if the annotations do not name it."""
    notes = pd.DataFrame(annotations).convert_dtypes()
    notes = notes.set_axis(as_labels(notes.index)).set_axis(as_labels(notes.columns), axis=1)
    known = notes.index.isin(variables)
    if not known.any():
        raise ValueError(
            f"Annotations are labelled by variable, such as {listing(variables[:3])}, but these "
            f"are labelled {listing(notes.index[:3])}."
        )
    repeated = notes.index[known & notes.index.duplicated()].unique()
    if len(repeated):
        raise ValueError(f"The annotations have several rows for {listing(repeated)}.")
    return notes[known].reindex(variables)


def strength_of(table: pd.DataFrame) -> pd.Series:
    """The column on which a table's edges were called."""
    return table["partial" if "partial" in table else "correlation"]


def _with_weights(edges: pd.DataFrame) -> pd.DataFrame:
    strength = strength_of(edges)
    signs = np.where(strength < 0, "negative", "positive")
    return edges.assign(weight=strength.abs(), interaction=signs)
