"""What a list of pairs, and a second and third group, add to the edges of a small study.

python benchmarks/prior_knowledge.py [lists | groups]
"""

import sys
import warnings

import numpy as np
import pandas as pd
import pymc as pm
from grid.truths import TRUTHS
from sklearn.metrics import average_precision_score

import bayescorr as bc

QUIET = {"cores": 1, "chains": 2, "random_seed": 0, "progressbar": False}
TABLES = {"lists": 30, "groups": 6}


def graph_and_rows(rng: np.random.Generator, n: int, p: int) -> tuple[np.ndarray, pd.DataFrame]:
    correlation = TRUTHS["sparse"](rng, p)
    true = np.abs(np.linalg.inv(correlation))[np.triu_indices(p, 1)] > 1e-8
    return true, pd.DataFrame(rng.multivariate_normal(np.zeros(p), correlation, n))


def score(fit, true: np.ndarray) -> dict[str, float]:
    pairs = bc.pairs(fit)
    listed = pairs.merge(bc.edges(fit)[["source", "target"]], how="left", indicator=True)
    called = (listed["_merge"] == "both").to_numpy()
    return {
        "average precision": average_precision_score(true, pairs["p_link"]),
        "true edges": (called & true).sum(),
        "false edges": (called & ~true).sum(),
    }


def lists(rng: np.random.Generator, n: int = 40, p: int = 40) -> dict:
    """A half-right list has half or all of the true pairs, and as many others."""
    true, rows = graph_and_rows(rng, n, p)
    pairs, half = np.transpose(np.triu_indices(p, 1)).astype(str), true.sum() // 2
    given = {
        "no list": None,
        "half right": np.vstack([rng.permutation(pairs[x])[:half] for x in (true, ~true)]),
        "half right, and whole": np.vstack(
            [pairs[true], rng.permutation(pairs[~true])[: true.sum()]]
        ),
        "150 at random": rng.permutation(pairs)[:150],
    }
    frames = {k: x if x is None else pd.DataFrame(x) for k, x in given.items()}
    frames["half right, with its true probability"] = frames["half right"].assign(probability=0.5)
    return {
        k: score(bc.fit_selection(rows, prior_edges=x, **QUIET), true) for k, x in frames.items()
    }


def shared_structure(tables: list[pd.DataFrame]) -> pm.Model:
    """The manual's model: a pair has the same odds of a link in every group."""
    p = tables[0].shape[1]
    with pm.Model() as model:
        liking = pm.Normal("liking", shape=p * (p - 1) // 2)
        log_odds = pm.Normal("a", -4, 2) + 4 * liking
        upper = pm.math.zeros((p, p))[np.triu_indices(p, 1)].set(pm.math.sigmoid(log_odds))
        for k, table in enumerate(tables):
            matrix = bc.models.SparsePrecision(f"W{k}", p, upper + upper.T)
            pm.MvNormal(f"y{k}", pm.Normal(f"mean{k}", 0, 5, shape=p), tau=matrix, observed=table)
    return model


def groups(rng: np.random.Generator, n: int = 40, p: int = 15) -> dict:
    true, rows = graph_and_rows(rng, 3 * n, p)
    tables = [rows[k::3] for k in range(3)]
    trace = pm.sample(500, tune=300, model=shared_structure(tables), quiet=True, **QUIET)
    return {
        "alone": score(bc.fit_selection(tables[0], factors=0, **QUIET), true),
        "with two more groups": score(bc.as_fit(trace, "W0"), true),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in [globals()[name] for name in sys.argv[1:]] or [lists, groups]:
        runs = [
            pd.DataFrame(part(np.random.default_rng(seed))).T
            for seed in range(TABLES[part.__name__])
        ]
        print(pd.concat(runs).groupby(level=0, sort=False).mean().round(3).to_string(), flush=True)
        gains = pd.DataFrame(
            [x["average precision"] - x["average precision"].iloc[0] for x in runs]
        )
        print("The gain in average precision:", gains.agg(["mean", "sem"]).T.round(3), sep="\n")
