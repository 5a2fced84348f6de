"""Has the fit converged? ArviZ's checks where they mean something, and our own for the edges."""

from dataclasses import dataclass
from html import escape
from typing import Any

import arviz_stats as azs
import numpy as np
import pandas as pd
import xarray as xr

from bayescorr.messages import ConvergenceWarning, warn
from bayescorr.pairwise.blocks import Workers
from bayescorr.posteriors import Ranking, posterior_of
from bayescorr.results.tables import Query
from bayescorr.storage import settings_of

MAX_RHAT = 1.05
MIN_ESS = 100
MAX_EDGE_ERROR = 0.075
MIN_DRAWS = 20
WATCHED_PAIRS = 20_000


@dataclass(frozen=True, repr=False)
class Verdict:
    """What :func:`check` found.

    Attributes
    ----------
    problems : list of str
        Empty if the fit is ``ok``.
    chains : DataFrame
        R-hat and effective sample size of each monitored quantity; NaN for a constant one.
    edges : DataFrame
        The plausible pairs (at most the 20,000 nearest to the call): ``probability``, its Monte
        Carlo ``error``, the largest ``chain_gap``, whether it is an ``edge``, and whether the call
        ``could_flip`` within two errors.
    """

    title: str
    problems: list[str]
    advice: str
    chains: pd.DataFrame
    edges: pd.DataFrame

    @property
    def ok(self) -> bool:
        """Whether the chains can be trusted. The model may still not suit the data."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), "", self.chains.to_string(na_rep="-")])

    def _repr_html_(self) -> str:
        first, *rest = map(escape, self._lines())
        return f"<p><b>{first}</b><br>{'<br>'.join(rest)}</p>{self.chains.to_html(na_rep='-')}"

    def _lines(self) -> list[str]:
        flips = self.edges[self.edges["could_flip"]]
        examples = ", ".join(f"{a} ~ {b}" for a, b in flips[["source", "target"]].to_numpy()[:3])
        worst = self.edges["error"].max() if len(self.edges) else 0
        return [
            "Converged." if self.ok else "Not converged.",
            self.title,
            *(f"- {problem}" for problem in self.problems),
            f"The largest Monte Carlo error of an edge's probability is {worst:.3f}.",
            f"{len(flips):,} call(s) could flip within that error"
            + (f", such as {examples}." if examples else "."),
            self.advice,
        ]


def check(
    fit: xr.DataTree, *, min_strength: float | None = None, fdr: float = 0.05, client: Any = None
) -> Verdict:
    """Say whether the chains have converged, and what to do next.

    A fit passes if its hyperparameters, log posterior and number of links have an R-hat of at most
    1.05 and 100 effective draws, and no edge's probability has a Monte Carlo error above 0.075.

    Parameters
    ----------
    fit, min_strength, fdr, client
        As in :func:`bayescorr.edges`.
    """
    return verdict_of(Query(posterior_of(fit, Workers(client)), min_strength, fdr=fdr))


def verdict_of(query: Query, watched: int = WATCHED_PAIRS) -> Verdict:
    """:func:`check` for a query, looking at this many pairs."""
    monitored = query.posterior.monitored()
    chains = pd.DataFrame({name: _mixing(x.values) for name, x in monitored.items()}).T
    edges = _edge_errors(query, watched)
    count, length = monitored.sizes["chain"], monitored.sizes["draw"]
    problems = []
    if length < MIN_DRAWS:
        problems.append(f"{length} draw(s) in a chain are too few to judge.")
    for name, (rhat, ess) in chains.iterrows():
        if rhat > MAX_RHAT:
            problems.append(f"The chains disagree on {name} (R-hat {rhat:.2f}).")
        elif ess < MIN_ESS:
            problems.append(f"There are only {ess:.0f} effective draws of {name}.")
    if len(unsure := edges[edges["error"] > MAX_EDGE_ERROR]):
        worst = unsure.loc[unsure["error"].idxmax()]
        problems.append(
            f"{len(unsure):,} edge probabilities are not settled; the worst, {worst['source']} ~ "
            f"{worst['target']}, is {worst['probability']:.2f} +- {worst['error']:.2f}."
        )
    model = settings_of(query.posterior.fit)["model"]
    more = (
        f"fit = bayescorr.extend(fit, {3 * length})"
        if model == "selection"
        else f"draws={4 * length}"
    )
    advice = f"Next: take more draws ({more}; --draws {4 * length} on the command line)."
    if not problems:
        advice = "Next: see whether the model suits the data, with bayescorr.plots.parent(fit)."
    title = (
        f"{model.capitalize()} model, {count} chain(s) of {length} draws: {query.posterior.table}."
    )
    return Verdict(title, problems, advice, chains.round({"r_hat": 3, "ess": 0}), edges)


def warn_if_unconverged(verdict: Verdict) -> None:
    """One warning in plain words, if the verdict is bad."""
    if not verdict:
        message = f"The fit has not converged. {verdict.problems[-1]} {verdict.advice}"
        warn(f"{message} bayescorr.check(fit) has the details.", ConvergenceWarning)


def probability_errors(ranking: Ranking, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Rows of the Monte Carlo error of each pair's probability, and the gap between chains.

    The error is the larger of those from batch means and from the chains' means. Batches are more
    numerous, but only whole chains show a mode that none of them leaves.
    """
    found = np.zeros((2, len(source)))
    for start in range(0, len(source), WATCHED_PAIRS):
        part = slice(start, start + WATCHED_PAIRS)
        batches = ranking.probability_batches(source[part], target[part])
        chains = batches.mean(axis=1)
        means = [x for x in (batches.reshape(-1, batches.shape[-1]), chains) if len(x) > 1]
        errors = [x.std(axis=0, ddof=1) / np.sqrt(len(x)) for x in means]
        found[0, part] = np.max(errors, axis=0) if errors else np.nan
        found[1, part] = np.ptp(chains, axis=0)
    return found


def _mixing(draws: np.ndarray) -> dict[str, float]:
    if draws.shape[1] < 8 or np.ptp(draws) == 0:
        return {"r_hat": np.nan, "ess": np.nan}
    halves = draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.fmax(azs.rhat(halves, method="z_scale"), azs.rhat(halves, method="folded"))
        return {"r_hat": float(rhat), "ess": float(azs.ess(halves))}


def _edge_errors(query: Query, watched: int) -> pd.DataFrame:
    ranking = query.ranking
    before = np.append(0, np.cumsum(ranking.counts[ranking.probability > 0.02]))
    call = before[query.edge_classes]
    start = int(np.searchsorted(before, call - watched // 2))
    stop = int(np.searchsorted(before, before[start] + watched, side="right")) - 1
    source, target = ranking.members(start, stop)
    probability = ranking.probability_of(source, target)
    error, gap = probability_errors(ranking, source, target)
    names = query.posterior.table.variables
    low, high = (query.is_edge(np.clip(probability + k * error, 0, 1)) for k in (-2, 2))
    return pd.DataFrame(
        {
            "source": names[source],
            "target": names[target],
            "probability": probability,
            "error": error,
            "chain_gap": gap,
            "edge": query.is_edge(probability),
            "could_flip": low != high,
        }
    )
