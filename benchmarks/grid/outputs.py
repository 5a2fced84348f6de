"""Each output of a fit, judged by its own definition.

A function here takes one trial, and yields the name and the figures of each claim that it judges.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bayescorr as bc
from grid.asking import ask, fit_model
from grid.cells import Cell
from grid.designs import DESIGNS
from grid.missing import completely_at_random
from grid.scoring import Figures, calls, covers, directed_calls, intervals, share
from grid.tables import Table, draw_table
from grid.truths import TRUTHS, blocks, cut_loose, partial_correlations

Claims = Iterator[tuple[str, Figures]]

MIN_STRENGTH = {"correlation": 0.3, "partial": 0.1}
MIN_CHANGE = MIN_TRAIT_STRENGTH = 0.1
TRAIT_CORRELATION = 0.5
LEVEL = 0.05


class Trial:
    """One table of a cell, and the fits that its outputs share.

    Each random step has a stream of its own, so a figure does not depend on which outputs are run.
    """

    def __init__(self, cell: Cell, seed: list[int], keywords: dict[str, Any]) -> None:
        self.cell, self.seed, self.keywords = cell, seed, keywords
        self.table = self.drawn("first", TRUTHS[cell.truth](self.stream("truth"), cell.p))
        self.truth = self.table.truth

    def stream(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *purpose.encode()])

    def drawn(self, name: str, truth: np.ndarray) -> Table:
        return draw_table(self.stream(name), self.cell, truth, name)

    def fitted(self, table: Table) -> xr.DataTree:
        keywords = table.keywords | self.keywords
        return fit_model(self.stream("chains"), self.cell.model, table.data, keywords)

    @cached_property
    def fit(self) -> xr.DataTree:
        return self.fitted(self.table)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return ask(bc.pairs, self.fit)

    @cached_property
    def unchanged_fit(self) -> xr.DataTree:
        """A second group with the same truth."""
        return self.fitted(self.drawn("unchanged", self.truth))

    @cached_property
    def changed_fit(self) -> xr.DataTree:
        """A second group in which one variable has lost its links."""
        return self.fitted(self.drawn("changed", cut_loose(self.truth)))

    @property
    def strength(self) -> str:
        """The measure on which the fit calls edges."""
        partial = self.cell.model == "selection" or self.keywords.get("measure") == "partial"
        return "partial" if partial else "correlation"


def measured(correlation: np.ndarray, measure: str) -> np.ndarray:
    return {"correlation": correlation, "partial": partial_correlations(correlation)}[measure]


def of_pairs(matrix: np.ndarray, table: pd.DataFrame) -> np.ndarray:
    """The matrix's entry for each row of a table of pairs."""
    return matrix[table["source"].astype(int), table["target"].astype(int)]


def upper(matrix: np.ndarray) -> np.ndarray:
    return matrix[np.triu_indices(len(matrix), 1)]


def pairs(trial: Trial) -> Claims:
    table = trial.pairs
    for measure in table.columns.intersection(list(MIN_STRENGTH)):
        yield measure, intervals(table, measure, of_pairs(measured(trial.truth, measure), table))


def edges(trial: Trial) -> Claims:
    true, least = measured(trial.truth, trial.strength), MIN_STRENGTH[trial.strength]
    table = ask(bc.edges, trial.fit, min_strength=least, fdr=LEVEL)
    yield "", directed_calls(table[trial.strength], of_pairs(true, table), upper(true), least)


def lagged(trial: Trial) -> Claims:
    """Standardising leaves own lags as they are, and the zeros and the signs of the others."""
    table, design = ask(bc.lagged, trial.fit, fdr=None), DESIGNS[trial.cell.design]
    effects = np.pad(design.effects(trial.cell.p), ((0, table["lag"].max()), (0, 0), (0, 0)))
    source, target = (table[end].astype(int) for end in ("source", "target"))
    true, cross = effects[table["lag"] - 1, source, target], (source != target).to_numpy()
    called = cross & ((table["q_value"] <= LEVEL) & (table["probability"] > 0.5)).to_numpy()
    yield "cross", directed_calls(table["effect"][called], true[called], true[cross], 0)
    yield "own", intervals(table[~cross], "effect", true[~cross])
    for call, right in (("present", true != 0), ("absent", true == 0)):
        yield call, calls(right[(table["evidence"] == call).to_numpy()], right.sum())


def where_true(hypothesis: str, correlation: np.ndarray) -> np.ndarray:
    """The pairs for which a hypothesis such as "partial != 0" or "|correlation| > 0.3" holds."""
    measure, least = re.fullmatch(r"\|?(\w+)\|? (?:!=|>) ([\d.]+)", hypothesis).groups()
    return np.abs(measured(correlation, measure)).round(10) > float(least)


def evidence(trial: Trial) -> Claims:
    table = ask(bc.evidence, trial.fit)
    (hypothesis,) = table["hypothesis"].unique()
    holds = where_true(hypothesis, trial.truth)
    for call, right in (("present", holds), ("absent", ~holds)):
        yield call, calls(of_pairs(right, table[table["evidence"] == call]), upper(right).sum())


def centrality(trial: Trial) -> Claims:
    p = len(trial.truth)
    community = blocks(p)
    kept = pd.unique(trial.pairs[["source", "target"]].to_numpy().ravel())  # A fit may drop some.
    communities = pd.Series(community[kept.astype(int)], kept)
    table = ask(bc.centrality, trial.fit, communities=communities)
    weights = measured(trial.truth, trial.strength) - np.eye(p)
    true = {
        "strength": np.abs(weights).sum(axis=1),
        "expected_influence": weights.sum(axis=1),
        "bridge_strength": np.abs(weights * (community[:, None] != community)).sum(axis=1),
        "predictability": 1 - 1 / np.diag(np.linalg.inv(trial.truth)),
    }
    for name, values in true.items():
        yield name, intervals(table, name, values[table.index.astype(int)])


def centrality_differences(trial: Trial) -> Claims:
    table = ask(bc.centrality_differences, trial.fit)
    strength = np.abs(measured(trial.truth, trial.strength)).sum(axis=1)
    yield "", intervals(table, "difference", of_pairs(strength[:, None] - strength, table))


def modules(trial: Trial) -> Claims:
    """A member is false if it is truly uncorrelated with all the others of its module."""
    found = ask(bc.modules, trial.fit, repeats=0)["module"]
    members, labels = found.index.astype(int), found.to_numpy()
    related = np.abs(trial.truth - np.eye(len(trial.truth))) > 1e-9
    right = (related[np.ix_(members, members)] & (labels[:, None] == labels)).any(axis=1)
    yield "", calls(right, related.any(axis=1).sum())


def prediction(trial: Trial) -> Claims:
    """Fill the fit's own missing cells or, if it has none, a fifth of the cells of new rows."""
    complete, hidden, rows = trial.table.complete, trial.table.data.isna(), None
    if not hidden.any(axis=None):
        complete = trial.drawn("new", trial.truth).complete
        rows = complete.mask(completely_at_random(trial.stream("hidden"), complete.to_numpy()))
        hidden = rows.isna()
    answer = ask(bc.predict, trial.fit, rows, ci_prob=1 - LEVEL)
    filled, low, high, true = (
        x.reindex_like(complete).to_numpy(float)[hidden] for x in (*answer, complete)
    )
    # A cell that was left empty has no interval, and counts as not covered.
    squared_error = share((filled - true) ** 2) / complete.to_numpy().var()
    yield "", {"coverage": share(covers(low, high, true)), "squared error": squared_error}


def eigengene_weights(trial: Trial) -> np.ndarray:
    """Variables by modules: the weights that give each module's true eigengene variance 1.

    An eigengene has a known truth only if its members are a real module and are measured exactly.
    Elsewhere each module is a single variable.
    """
    cell, block = trial.cell, blocks(trial.cell.p)
    exact = (cell.truth, cell.missing) == ("modules", "none") and cell.margin in (
        "normal",
        "skewed",
    )
    weights = np.zeros((cell.p, 3))
    for module in range(3):
        members = np.flatnonzero(block == module)[: None if exact and module < 2 else 1]
        values, vectors = np.linalg.eigh(trial.truth[np.ix_(members, members)])
        weights[members, module] = np.abs(vectors[:, -1]) / np.sqrt(values[-1])
    return weights


def traits(trial: Trial) -> Claims:
    """One trait follows the first module. Three are noise, and one of those has only four cases."""
    rows, weights = trial.table.rows, eigengene_weights(trial)
    noise = trial.stream("traits").standard_normal((rows.unit.max() + 1, 3))[rows.unit]
    # Undeclared subjects leave open which correlation is meant, unless it is zero at every level.
    rho = TRAIT_CORRELATION if DESIGNS[trial.cell.design].declared else 0.0
    related = rho * rows.target @ weights[:, 0] + np.sqrt(1 - rho**2) * noise[:, 0]
    given = pd.DataFrame(
        {"related": related, "a": noise[:, 1], "b": noise[:, 2], "rare": 1.0 * (rows.unit < 4)},
        trial.table.data.index,
    )
    modules = {k: np.flatnonzero(x).astype(str).tolist() for k, x in enumerate(weights.T)}
    table = ask(bc.module_traits, trial.fit, modules, given, min_strength=MIN_TRAIT_STRENGTH)
    of_modules = rho * weights.T @ trial.truth @ weights[:, 0]
    true = of_modules[table["source"].astype(int)] * (table["target"] == "related").to_numpy()
    called = ((table["q_value"] <= LEVEL) & (table["probability"] > 0.5)).to_numpy()
    listed = directed_calls(table["correlation"][called], true[called], true, MIN_TRAIT_STRENGTH)
    yield "", intervals(table, "correlation", true) | listed


def differences(trial: Trial) -> Claims:
    before = measured(trial.truth, trial.strength)
    for name, fit, truth in (
        ("unchanged", trial.unchanged_fit, trial.truth),
        ("changed", trial.changed_fit, cut_loose(trial.truth)),
    ):
        change = measured(truth, trial.strength) - before
        table = ask(bc.differences, trial.fit, fit, min_change=MIN_CHANGE, fdr=None)
        called = table[(table["q_value"] <= LEVEL) & (table["probability"] > 0.5)]
        listed = directed_calls(
            called["change"], of_pairs(change, called), upper(change), MIN_CHANGE
        )
        yield name, intervals(table, "change", of_pairs(change, table)) | listed


def paired(trial: Trial) -> Claims:
    """The same subjects again, whose latent rows correlate by 0.7 with their first."""
    again = draw_table(trial.stream("again"), trial.cell, trial.truth, "first", trial.table.rows)
    fits = trial.fit, trial.fitted(again)
    table = ask(bc.differences, *fits, paired=True, min_change=MIN_CHANGE, fdr=None)
    size = ask(bc.difference_test, *fits, paired=True, shuffles=199)["p_value"] <= LEVEL
    yield "", intervals(table, "change", np.zeros(len(table))) | {"size": float(size)}


def replication(trial: Trial) -> Claims:
    """Whether its forecast holds for another table of the same truth."""
    found = ask(bc.replication, trial.fit, trial.unchanged_fit)
    low, high, count = (found.attrs[x] for x in ("expected_low", "expected_high", "replicated"))
    yield "", {"coverage": float(low <= count <= high), "size": float(found["differs"].any())}


def plan(trial: Trial) -> Claims:
    """Likewise."""
    forecast = ask(bc.plan, trial.fit, trial.cell.n, cores=1, progressbar=False).iloc[0]
    count = len(bc.edges(trial.unchanged_fit))
    yield "", {"coverage": float(forecast["edges_low"] <= count <= forecast["edges_high"])}


def gene_sets(trial: Trial) -> Claims:
    """Sets that overlap, of which the first is a real module and the last is none."""
    block, names = blocks(trial.cell.p), trial.table.data.columns
    sets = {
        "real": names[block == 0],
        "mixed": names[:: trial.cell.p // 3],
        "noise": names[block == 2],
    }
    found = ask(bc.preservation, trial.fit, trial.unchanged_fit, sets)["preserved"]
    yield "", {"power": float(found["real"]), "size": float(found["noise"])}


def test(trial: Trial) -> Claims:
    """The size of ``difference_test``, and its power in the cells that have a changed group."""

    def rejects(other: xr.DataTree) -> pd.Series:
        return 1.0 * (ask(bc.difference_test, trial.fit, other, shuffles=199) <= LEVEL)

    unchanged = rejects(trial.unchanged_fit)
    figures = {"size": unchanged["p_value"]}
    if "differences" in trial.cell.outputs and trial.truth[0, 1:].any():
        figures["power"] = rejects(trial.changed_fit)["p_value"]
    yield "", figures
    yield "global strength", {"size": unchanged["strength_p_value"]}


OUTPUTS = {
    output.__name__: output
    for output in (
        pairs,
        edges,
        lagged,
        evidence,
        centrality,
        prediction,
        traits,
        differences,
        test,
        paired,
        replication,
        plan,
        modules,
        centrality_differences,
        gene_sets,
    )
}
