"""Everything that the command finds out about one fit, each part when it is first needed."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

import bayescorr as bc
from bayescorr.convergence import Verdict, verdict_of
from bayescorr.messages import counted
from bayescorr.posteriors.query import Query, passes_fdr
from bayescorr.posteriors.selection.assembly import levels_of
from bayescorr.posteriors.selection.lagged import LAGGED
from bayescorr.registry import posterior_of
from bayescorr.results.differences import PARENT_VARIABLES
from bayescorr.results.factors import factor_traits, factors_of
from bayescorr.results.modules import modules_or_default
from bayescorr.results.network import node_table

STABILITY_REPEATS = 20
COMPARED_HUBS = 500
SHUFFLES = 199
EXPLAINING = 0.5  # a quarter of the variance


class Comparison(NamedTuple):
    """The groups' sizes by name, the overall test, and the changes by pair and by module."""

    sizes: dict[str, int]
    test: pd.Series
    pairs: pd.DataFrame
    changed: pd.DataFrame
    modules: pd.DataFrame | None  # only for two groups


@dataclass(frozen=True)
class Study:
    """A query, and what else the user gave. ``facts`` are sentences on how the table was made."""

    query: Query
    name: str
    facts: list[str] = field(default_factory=list)
    traits: pd.DataFrame | None = None
    groups: dict[str, xr.DataTree] = field(default_factory=dict)
    annotations: pd.DataFrame | None = None
    paired: bool = False
    second_study: pd.DataFrame | None = None
    planned: list[int] | None = None
    grouping: pd.Series | None = None  # what to draw the eigengenes by
    normalised: str | None = None  # "counts" or "intensities"
    command: str = ""

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict of ``check``."""
        return verdict_of(self.query)

    @cached_property
    def problems(self) -> list[str]:
        """Why any of the run's fits has not converged."""
        of_groups = [
            f"In the group {name}: {x}"
            for name, fit in self.groups.items()
            for x in bc.check(fit).problems
        ]
        return self.verdict.problems + of_groups

    @cached_property
    def explained(self) -> list[str]:
        """A caution for each trait that accounts for much of some modules or hidden factors."""
        found = []
        for kind, table in (("module", self.module_traits), ("hidden factor", self.factor_traits)):
            if table is None:
                continue
            sure = table["correlation_low"] * table["correlation_high"] > 0
            strong = table[sure & (table["correlation"].abs() > EXPLAINING)]
            for trait, rows in strong.groupby(
                strong["target"].str.replace(r"\[.*\]$", "", regex=True)
            ):
                *first, last = map(str, sorted(set(rows["source"])))
                which = (
                    f"{kind}s {', '.join(first)} and {last} track"
                    if first
                    else f"{kind} {last} tracks"
                )
                found.append(
                    f"{which.capitalize()} {trait!r} (|r| up to "
                    f"{rows['correlation'].abs().max():.2f})."
                )
        advice = (
            "Their edges may only reflect that difference between samples. If a trait is "
            "technical, or not of interest, remove it with --covariate-columns."
        )
        return [" ".join([*found, advice])] if found else []

    @cached_property
    def findings(self) -> list[str]:
        """A sentence on each result beyond the edges themselves."""
        modules = self.modules["module"]
        lines = [
            f"{counted(modules.nunique(), 'module')}, with {len(modules):,} of the "
            f"{len(self.nodes):,} variables."
        ]
        other = self.other_level
        if other:
            lines.append(
                f"{other.posterior.rows.level_title}: {counted(other.edge_count, 'edge')}."
            )
        lagged = self.lagged
        if lagged is not None:
            count = (lagged["source"] != lagged["target"]).sum()
            lines.append(
                f"From one occasion to a later one: {counted(count, 'effect')} between variables."
            )
        both = self.comparison
        if both:
            lines.append(
                f"Between {' and '.join(both.sizes)}, a change was found in {len(both.changed):,} "
                f"of {len(both.pairs):,} pairs. The test of any difference gives p = "
                f"{both.test['p_value']:.3f}."
            )
        if self.replication is not None:
            lines.append(
                "{replicated:,} of {edges:,} edges replicate, where {expected_low:,} to "
                "{expected_high:,} should if nothing differs.".format(**self.replication.attrs)
            )
        for size, row in () if self.plan is None else self.plan.iterrows():
            lines.append(
                f"A new study of {size:,} samples would list {row['edges_low']:,.0f} to "
                f"{row['edges_high']:,.0f} edges."
            )
        return lines

    @cached_property
    def other_level(self) -> Query | None:
        """The second network of a selection fit with groups."""
        fit, query = self.query.posterior.fit, self.query
        others = (
            Query(posterior_of(fit, x), query.min_strength, fdr=query.fdr)
            for x in levels_of(fit)[1:]
        )
        return next(others, None)

    @cached_property
    def lagged(self) -> pd.DataFrame | None:
        """The table of ``lagged``, if the fit has that network."""
        fit = self.query.posterior.fit
        return bc.lagged(fit, fdr=self.query.fdr) if f"{LAGGED}matrix" in fit.children else None

    @cached_property
    def modules(self) -> pd.DataFrame:
        """The table of ``modules``."""
        return modules_or_default(self.query, repeats=STABILITY_REPEATS)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """All that is known of each variable."""
        return node_table(self.query, self.modules, self.annotations)

    @cached_property
    def hubs(self) -> pd.DataFrame:
        """The same, with the most connected first."""
        return self.nodes.sort_values(["expected_degree", "degree"], ascending=False)

    @cached_property
    def module_traits(self) -> pd.DataFrame | None:
        """The table of ``module_traits``, if there are both traits and modules."""
        if self.traits is None or self.modules.empty:
            return None
        return bc.module_traits(self.query.posterior.fit, self.modules, self.traits)

    @cached_property
    def factors(self) -> xr.Dataset:
        """The result of ``factors``."""
        return factors_of(self.query.posterior)

    @cached_property
    def factor_traits(self) -> pd.DataFrame | None:
        """The factors' scores against the traits, if there are both."""
        if self.traits is None or not self.verdict.factors:
            return None
        return factor_traits(self.query.posterior, self.factors, self.traits)

    @cached_property
    def comparison(self) -> Comparison | None:
        """The groups side by side. Of a large table, only the pairs of its hubs are listed."""
        if not self.groups:
            return None
        fits = list(self.groups.values())
        posteriors = {name: posterior_of(fit) for name, fit in self.groups.items()}
        common = self.hubs.index
        for posterior in posteriors.values():
            common = common[common.isin(posterior.variables)]
        listed = common[:COMPARED_HUBS] if len(common) > PARENT_VARIABLES else None
        pairs = bc.differences(self.groups, paired=self.paired, fdr=None, variables=listed)
        modules = self.modules[self.modules.index.isin(common)]
        return Comparison(
            {name: x.rows.sample_count for name, x in posteriors.items()},
            bc.difference_test(self.groups, paired=self.paired, shuffles=SHUFFLES),
            pairs,
            pairs[passes_fdr(pairs["probability"], pairs["q_value"], self.query.fdr)],
            bc.module_differences(fits[0], fits[1], modules, paired=self.paired, shuffles=SHUFFLES)
            if len(fits) == 2
            else None,
        )

    @cached_property
    def replication(self) -> pd.DataFrame | None:
        """The table of ``replication``, if there is a second study."""
        other = self.second_study
        if other is None:
            return None
        query = self.query
        return bc.replication(
            query.posterior.fit, other, min_strength=query.min_strength, fdr=query.fdr
        )

    @cached_property
    def preservation(self) -> pd.DataFrame | None:
        """The table of ``preservation``, if there are both a second study and modules."""
        if self.second_study is None or self.modules.empty:
            return None
        return bc.preservation(
            self.query.posterior.fit, self.second_study, self.modules, fdr=self.query.fdr
        )

    @cached_property
    def plan(self) -> pd.DataFrame | None:
        """The table of ``plan``, if sizes were given."""
        if not self.planned:
            return None
        query = self.query
        chosen: dict[str, Any] = {
            "min_strength": query.min_strength,
            "fdr": query.fdr,
            "cores": query.posterior.workers.cores,
        }
        return bc.plan(query.posterior.fit, self.planned, **chosen, progressbar=False)
