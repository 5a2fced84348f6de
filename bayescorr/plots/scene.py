"""What a picture of the network holds: variables and their edges, or modules and their ties."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from bayescorr.keywords import Modules, Names
from bayescorr.messages import counted, require_choice, require_count
from bayescorr.plots.placement import Positions, given_layout, packed_layout
from bayescorr.posteriors.query import Query, chosen_columns
from bayescorr.results.gene_sets import module_labels
from bayescorr.results.network import strength_of

# Up to so many variables, those without an edge are drawn too.
ALL_DRAWN = 50
# More variables than this, with more edges than are drawn, cannot be read one by one.
READABLE_VARIABLES = 300
MOST_MODULES, TIES_OF_A_MODULE = 40, 3

type Nodes = Literal["auto", "variables", "modules"]


def module_names(labels: pd.Series, variables: pd.Index) -> pd.Series:
    """A numbered module is named after its first two members, which are its most central."""
    return pd.Series(
        {
            k: k
            if isinstance(k, str)
            else f"{k}: {', '.join(x.split(' (')[0] for x in variables[at[:2]])}"
            for k, at in labels.groupby(labels.astype(object)).groups.items()
        },
        dtype=object,
    )


@dataclass(frozen=True)
class Scene:
    """Nodes with a ``size`` and a ``group``, and the edges that are drawn, with their weights."""

    nodes: pd.DataFrame
    edges: pd.DataFrame
    weights: np.ndarray
    of_modules: bool
    caption: str
    directed: bool = False
    of_evidence: bool = False  # whether the lines show the evidence, rather than sign and strength

    @classmethod
    def of(
        cls, query: Query, groups: Modules, variables: Names | None, nodes: Nodes, max_edges: int
    ) -> Self:
        """The scene that the keywords of ``plots.network`` ask for."""
        require_choice("nodes", nodes, "auto", "variables", "modules")
        require_count(1, max_edges=max_edges)
        names = query.posterior.variables
        chosen, labels = chosen_columns(query.posterior, variables), module_labels(groups, names)
        inside = np.isin(np.arange(len(names)), chosen)
        labels, degrees = labels[inside[labels.index]], np.zeros(len(names), int)
        for ends in query.edge_batches(chosen):
            degrees += np.bincount(np.concatenate(ends), minlength=len(names))
        count, joined = degrees.sum() // 2, (degrees > 0).sum()
        crowded = count > max_edges and joined > READABLE_VARIABLES and labels.nunique() > 2
        caption = f"{counted(count, 'edge')}, joining {joined:,} of {len(chosen):,} variables"
        caption = ": ".join(filter(None, [query.posterior.rows.level_title, caption]))
        if nodes == "modules" or (nodes == "auto" and crowded):
            return cls._of_modules(query, labels, caption)
        ends = query.thinned(query.edge_batches(chosen), max_edges)
        drawn = np.sort(chosen) if len(chosen) <= ALL_DRAWN else np.unique(ends)
        found = {"size": degrees[drawn], "group": labels.astype(object).reindex(drawn).to_numpy()}
        table, edges = pd.DataFrame(found, names[drawn]), query.frame(*ends)
        if len(edges) < count:
            caption += f"; {len(edges):,} are shown, each variable's most probable"
        return cls(table, edges, strength_of(edges).to_numpy(), False, caption)

    @classmethod
    def of_pairs(cls, query: Query, pairs: pd.DataFrame, groups: Modules, caption: str) -> Self:
        """From any table of pairs, with all variables drawn."""
        names = query.posterior.variables
        sizes = (
            pairs[["source", "target"]].melt()["value"].value_counts().reindex(names, fill_value=0)
        )
        labels = module_labels(groups, names).astype(object).reindex(range(len(names)))
        nodes = pd.DataFrame({"size": sizes, "group": labels.to_numpy()}, names)
        return cls(nodes, pairs, strength_of(pairs).to_numpy(), False, caption)

    @classmethod
    def of_lags(
        cls, effects: pd.DataFrame, names: pd.Index, groups: Modules, max_edges: int
    ) -> Self:
        """From the table of ``lagged``. Of a pair's several lags, the strongest is drawn."""
        require_count(1, max_edges=max_edges)
        strongest = effects.sort_values("effect", key=abs, ascending=False)
        edges = strongest.drop_duplicates(["source", "target"]).sort_index().head(max_edges)
        between = edges.loc[edges["source"] != edges["target"], ["source", "target"]]
        sizes = between.melt()["value"].value_counts().reindex(names, fill_value=0)
        labels = module_labels(groups, names).astype(object).reindex(range(len(names)))
        nodes = pd.DataFrame({"size": sizes, "group": labels.to_numpy()}, names)
        nodes = nodes if len(names) <= ALL_DRAWN else nodes[sizes > 0]
        edges = edges[edges["source"].isin(nodes.index)]
        caption = (
            f"{counted(len(between), 'lagged effect')} between variables; a ring is an own lag"
        )
        return cls(nodes, edges, edges["effect"].to_numpy(), False, caption, directed=True)

    @classmethod
    def _of_modules(cls, query: Query, labels: pd.Series, caption: str) -> Self:
        """A tie is the share of two modules' pairs that are positive edges, less the negative."""
        sizes = labels.astype(object).value_counts()
        kept, count = sizes.head(MOST_MODULES), min(len(sizes), MOST_MODULES)
        number, net = np.full(query.ranking.size, -1), np.zeros(count**2)
        number[labels.index] = kept.index.get_indexer(labels)
        for source, target in query.edge_batches(np.flatnonzero(number >= 0)):
            signs = 2.0 * query.ranking.is_positive(source, target) - 1
            net += np.bincount(number[source] * count + number[target], signs, count**2)
        square = net.reshape(count, count) * (1 - np.eye(count))
        ties = (square + square.T) / np.outer(kept, kept)
        strongest = np.argsort(np.argsort(-np.abs(ties))) < TIES_OF_A_MODULE
        first, second = np.nonzero(np.triu((strongest | strongest.T) & (ties != 0)))
        names = kept.index.astype(str)
        edges = pd.DataFrame({"source": names[first], "target": names[second]})
        edges["net_share"] = ties[first, second]
        table = pd.DataFrame({"size": kept.to_numpy(), "group": kept.index}, names)
        table["name"] = module_names(labels, query.posterior.variables)[kept.index].to_numpy()
        which = f"the {count} largest of " if count < len(sizes) else ""
        caption += f", drawn as {which}{len(sizes)} modules"
        return cls(table, edges, ties[first, second], True, caption)

    def places(self, pos: Positions | None) -> pd.DataFrame:
        """The user's positions, or a layout that keeps related nodes together."""
        if pos is None:  # Distances follow the positive ties, which make the modules.
            strength = np.where(self.of_modules & (self.weights < 0), 0, self.weights)
            return packed_layout(self.edges, strength, self.nodes.index)
        return given_layout(pos, pd.Index(np.unique(self.edges[["source", "target"]])))
