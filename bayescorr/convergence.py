"""Has the fit converged? ArviZ's checks where they mean something, and our own for the edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape

import arviz_stats as azs
import numpy as np
import pandas as pd

from bayescorr.data.guards.cautions import cautions, sample_clusters
from bayescorr.data.table import Table
from bayescorr.messages import ConvergenceWarning, counted, printable, warn, with_intervals
from bayescorr.posteriors.base import HasGraph
from bayescorr.posteriors.query import Query
from bayescorr.posteriors.ranking import Ranking, probability_errors

MAX_RHAT = 1.05
MIN_ESS = 100
# Two fits that pass should not differ by 0.2, and their disagreement is itself estimated.
MAX_DISAGREEMENT = 0.17
# The worst of very many pairs is always unsettled, so a wide fit is judged by its list of edges.
WIDE_VARIABLES, MIN_OVERLAP = 200, 0.9
SIGN_FLIPS = 200
MIN_DRAWS = 20
WATCHED_PAIRS, SHOWN_EDGES = 20_000, 5
SLOW = (
    "The weak links mix more slowly ({}), so p_link, the centralities and the residual network are "
    "less sure than the edges."
)
NO_CAUTION = "Nothing stands out, but no check can see a confounder that was not measured."


@dataclass(frozen=True, repr=False)
class Verdict:
    """What :func:`check` found.

    Attributes
    ----------
    problems : list of str
        Empty if the fit is ``ok``.
    slow : list of str
        Quantities that mix slowly, but whose effect on the edges is judged by the edges themselves.
    chains : DataFrame
        R-hat and effective sample size of each monitored quantity; NaN for a constant one.
    edges : DataFrame
        The plausible pairs (at most the 20,000 nearest to the call): ``probability``, its Monte
        Carlo ``error``, the largest ``chain_gap``, whether it is an ``edge``, and whether the call
        ``could_flip`` within two errors.
    disagreement : float
        A second fit should be within this on every edge's probability, nineteen times in twenty.
    overlap : float
        The share of the edges that a second fit should have in common with this one (Jaccard's).
    factors : int
        The number of hidden factors in the fit.
    divergences : int
        The divergent transitions, where NUTS drew part of the model.
    cautions : list of str
        What in the data could mislead, such as a dominant factor. They do not bear on ``ok``.
    """

    title: str
    problems: list[str]
    slow: list[str]
    advice: str
    chains: pd.DataFrame
    edges: pd.DataFrame
    disagreement: float
    overlap: float
    factors: int
    divergences: int
    table: Table
    noted: list[str]  # cautions that the fit itself carries
    query: Query

    @cached_property
    def cautions(self) -> list[str]:
        """What in the data could mislead, whether or not the chains have converged."""
        return cautions(self.table) + self.noted

    @cached_property
    def clusters(self) -> pd.Series | None:
        """Each sample's cluster, for ``covariates=``, if the samples fall into distinct ones."""
        return sample_clusters(self.table)

    @property
    def ok(self) -> bool:
        """Whether the chains can be trusted. The model may still not suit the data."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.lines()))

    def _repr_html_(self) -> str:
        first, *rest, advice = (escape(printable(x)) for x in self.lines())
        query = self.query
        top = with_intervals(query.frame(*query.top(SHOWN_EDGES)))
        top = top[["source", "target", query.posterior.strength, "probability"]]
        edges = query.posterior.titled(top).to_html(index=False, float_format="{:.2f}".format)
        return (
            f'<div style="border-left: 4px solid {"#009E73" if self.ok else "#D55E00"}; '
            f'padding-left: 1em"><p><b>{first}</b><br>{"<br>".join(rest)}</p>'
            f"{edges if query.edge_count else ''}<p>{advice}</p><details><summary>The chains"
            f"</summary>{self.chains.to_html(na_rep='-')}</details></div>"
        )

    def lines(self) -> list[str]:
        """The verdict in words."""
        flips, gap = self.edges[self.edges["could_flip"]], max(self.disagreement, 0.01)
        examples = ", ".join(f"{a} ~ {b}" for a, b in flips[["source", "target"]].to_numpy()[:3])
        slow = [SLOW.format(", ".join(self.slow))] if self.slow else []
        return [
            ("Converged." if self.ok else "Not converged.") + " This is about the chains alone.",
            self.title,
            f"Found {counted(self.query.edge_count, 'edge')} beyond {self.query.strength:g} among "
            f"{counted(self.query.posterior.pair_count, 'pair')}, at an FDR of {self.query.fdr:g}.",
            *(f"- {problem}" for problem in self.problems),
            f"A second fit should share {self.overlap:.0%} of the edges, and be within {gap:.2f} "
            "on every edge's probability.",
            f"{counted(len(flips), 'call')} could flip within that error"
            + (f", such as {examples}." if examples else "."),
            *slow,
            f"The data: {self.table}.",
            *(f"- {caution}" for caution in self.cautions or [NO_CAUTION]),
            self.advice,
        ]


def verdict_of(query: Query, watched: int = WATCHED_PAIRS) -> Verdict:
    """:func:`check` for a query, looking at this many pairs."""
    posterior, monitored = query.posterior, query.posterior.monitored()
    chains = pd.DataFrame({name: _mixing(x.values) for name, x in monitored.items()}).T
    graph = posterior if isinstance(posterior, HasGraph) else None
    others = graph.watched() if graph else []
    own = query.ranking, posterior.variables
    watches = [_watch(query, *x, watched) for x in (own, *others)]
    count, length = monitored.sizes["chain"], monitored.sizes["draw"]
    problems = []
    if length < MIN_DRAWS:
        problems.append(f"Chains of {counted(length, 'draw')} are too short to judge.")
    if graph and graph.is_stuck():
        problems.append("The graph never moved: every draw has the same links.")
    slow = chains.index[(chains["r_hat"] > MAX_RHAT) | (chains["ess"] < MIN_ESS)]
    advisory = [str(name) for name in slow if name in monitored.attrs.get("advisory", ())]
    for name, (rhat, ess) in chains.loc[slow.drop(advisory)].iterrows():
        if rhat > MAX_RHAT:
            problems.append(f"The chains disagree on {name} (R-hat {rhat:.2f}).")
        else:
            problems.append(f"There are only {ess:.0f} effective draws of {name}.")
    stats = posterior.fit["sample_stats"]
    divergences = int(stats["diverging"].sum()) if "diverging" in stats else 0
    if divergences:
        problems.append(
            f"{counted(divergences, 'transition')} diverged; raise NUTS's target_accept."
        )
    second_fits = [list(_second_fits(batches)) for _, batches in watches]
    disagreement = max(map(_disagreement, second_fits))
    overlap = _overlap(query, watches[0][0], second_fits[0])
    wide = len(posterior.variables) > WIDE_VARIABLES
    if disagreement > MAX_DISAGREEMENT and wide and overlap < MIN_OVERLAP:
        problems.append(f"The edges are not settled: a second fit would share only {overlap:.0%}.")
    elif disagreement > MAX_DISAGREEMENT and not wide:
        worst = pd.concat([table for table, _ in watches]).nlargest(1, "error").iloc[0]
        problems.append(
            f"The edges are not settled: a second fit could differ by {disagreement:.2f}. The "
            f"worst, {worst['source']} ~ {worst['target']}, has a probability of "
            f"{worst['probability']:.2f} +- {worst['error']:.2f}."
        )
    extends = "tuning" in posterior.fit.children and not posterior.settings["own_priors"]
    more = f"fit = bayescorr.extend(fit, {3 * length})" if extends else f"draws={4 * length}"
    advice = f"Next: take more draws ({more}; --draws {4 * length} on the command line)."
    if not problems:
        advice = (
            "Next: list them with bayescorr.edges(fit), draw them with plots.network(fit), and see "
            "whether the model suits the data with plots.parent(fit)."
        )
    factors, hidden = posterior.factor_count, ""
    if factors:
        hidden = f" with {counted(factors, 'hidden factor')}"
    elif posterior.settings.get("zeros") == "W":
        hidden = " with no hidden factors"
    title = f"{posterior.title} model{hidden}, {counted(count, 'chain')} of {length} draws."
    draws = posterior.fit["posterior"]
    if "enrichment" in draws:
        title += " " + _enrichment_in_words(np.asarray(draws["enrichment"]))
    chains = chains.round({"r_hat": 3, "ess": 0})
    return Verdict(
        title=title,
        problems=problems,
        slow=advisory,
        advice=advice,
        chains=chains,
        edges=watches[0][0],
        disagreement=disagreement,
        overlap=overlap,
        factors=factors,
        divergences=divergences,
        table=posterior.table,
        query=query,
        noted=posterior.settings.get("cautions", []),
    )


def warn_if_unconverged(verdict: Verdict) -> None:
    """One warning in plain words, if the verdict is bad."""
    if not verdict:
        message = printable(f"The fit has not converged. {verdict.problems[-1]} {verdict.advice}")
        warn(f"{message} bayescorr.check(fit) has the details.", ConvergenceWarning)


def _second_fits(batches: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    """How second fits could differ from this one, as fit x pair: by batches, and then by chains.

    The batches' deviations from their mean, with random signs, have the law of the errors of all
    edges together. Unlike the largest of many estimated errors, that is not inflated by their
    noise. The flag is true for chains.
    """
    rng = np.random.default_rng(0)
    for means, by_chain in ((np.concatenate(batches), False), (batches.mean(axis=1), True)):
        count = len(means)
        if count > 1:
            signs = rng.permuted(np.tile(np.resize([1, -1], count), (SIGN_FLIPS, 1)), axis=1)
            yield signs @ (means - means.mean(axis=0)) * np.sqrt(2) / count, by_chain


def _disagreement(second_fits: list[tuple[np.ndarray, bool]]) -> float:
    """How far a second fit could be on its worst edge. Chains are too few for a quantile."""
    gaps = [(np.abs(x).max(axis=1, initial=0), by_chain) for x, by_chain in second_fits]
    return float(max((x.mean() if few else np.quantile(x, 0.95) for x, few in gaps), default=0))


def _overlap(
    query: Query, watched: pd.DataFrame, second_fits: list[tuple[np.ndarray, bool]]
) -> float:
    """The expected Jaccard index of two fits' edges. Those that are not watched stay."""
    probability, edge = watched["probability"].to_numpy(), watched["edge"].to_numpy()
    cut, found = probability[edge].min(initial=1 - query.fdr), 1.0
    for differences, _ in second_fits:
        again = (probability + differences).clip(max=1) >= cut - 1e-9
        lost, gained = (edge & ~again).sum(axis=1), (again & ~edge).sum(axis=1)
        changed = (lost + gained) / np.maximum(query.edge_count + gained, 1)
        found = min(found, 1 - changed.mean())
    return float(found)


def _mixing(draws: np.ndarray) -> dict[str, float]:
    if draws.shape[1] < 8 or np.ptp(draws) == 0:
        return {"r_hat": np.nan, "ess": np.nan}
    halves = draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.fmax(azs.rhat(halves, method="z_scale"), azs.rhat(halves, method="folded"))
        return {"r_hat": float(rhat), "ess": float(azs.ess(halves))}


def _watch(
    query: Query, ranking: Ranking, names: pd.Index, watched: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of the pairs nearest to the call, and their probabilities by chain and batch."""
    before = np.append(0, np.cumsum(ranking.counts[ranking.probability > 0.02]))
    call = before[min(query.edge_classes, len(before) - 1)]
    start = int(np.searchsorted(before, call - watched // 2))
    stop = int(np.searchsorted(before, before[start] + watched, side="right")) - 1
    source, target = ranking.members(start, stop)
    probability = ranking.probability_of(source, target)
    batches = ranking.probability_batches(source, target)
    error, gap = probability_errors(batches), np.ptp(batches.mean(axis=1), axis=0)
    table = pd.DataFrame(
        {
            "source": names[source],
            "target": names[target],
            "probability": probability,
            "error": error,
            "chain_gap": gap,
            "edge": query.is_edge(probability),
            "could_flip": query.could_flip(probability, error),
        }
    )
    return table, batches


def _enrichment_in_words(enrichment: np.ndarray) -> str:
    worthless = np.mean(enrichment == 1)
    if worthless > 0.5:
        return f"With probability {worthless:.2f}, the listed pairs are like all others."
    low, middle, high = np.quantile(enrichment, [0.025, 0.5, 0.975])
    return f"A listed pair has {middle:.3g} times the odds of a link ({low:.3g} to {high:.3g})."
