"""How far two default selection fits, with other seeds and column orders, differ on any edge.

    python benchmarks/mixing.py [FILE ...]

Without files it uses BDgraph's simulated graphs at p=100, n=700.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import peers
from selection import GRAPHS

import bayescorr as bc


def probabilities(fit) -> pd.Series:
    pairs = bc.pairs(fit)
    ends = np.sort(pairs[["source", "target"]].to_numpy(), axis=1)
    return pairs["probability"].set_axis(pd.MultiIndex.from_arrays(ends.T)).sort_index()


def two_fits(data: pd.DataFrame) -> dict:
    start = time.process_time()
    shuffled = {seed: data.sample(frac=1, axis=1, random_state=seed) for seed in (1, 2)}
    fits = [
        bc.fit_selection(x, random_seed=seed, cores=1, progressbar=False)
        for seed, x in shuffled.items()
    ]
    seconds = (time.process_time() - start) / 2
    return {
        "largest difference": (probabilities(fits[0]) - probabilities(fits[1]))
        .abs()
        .max()
        .round(3)
        .item(),
        "converged": [bc.check(fit).ok for fit in fits],
        "CPU s": round(seconds),
        "margins": fits[0].attrs["marginals"],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ConvergenceWarning)
    tables = {path: bc.read_table(path) for path in sys.argv[1:]} or {
        f"{graph} {edges}": pd.DataFrame(peers.simulate(graph, 100, 700, edges, 2)["data"])
        for graph, edges in [*GRAPHS.items(), ("random", 200)]
    }
    for name, data in tables.items():
        print(name, two_fits(data), flush=True)
