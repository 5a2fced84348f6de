"""Time and peak memory as tables grow, each case in a process of its own.

python benchmarks/scaling.py hierarchy|selection|samples|lkj
"""

import os
import subprocess
import sys
import time
import warnings

import numpy as np
import peers
import psutil

CASES = {
    "hierarchy": [("hierarchy", 20, 200), ("hierarchy", 20, 997), ("corrcoef", 100, 20_000)]
    + [("hierarchy", 100, p) for p in (20_000, 40_000, 60_000)],
    "selection": [("selection", 400, p) for p in (100, 300, 1000, 3000)],
    "samples": [("sweep", n, 100) for n in (200, 2000, 20_000)],
    "lkj": [("ess_selection", 100, 20), ("ess_lkj", 100, 20), ("ess_plain_lkj", 100, 20)],
}


def modular(n: int, p: int) -> np.ndarray:
    """Half of the variables are in modules of 50."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, p))
    values[:, : p // 2] += 1.5 * rng.normal(size=(n, p // 100 + 1))[:, np.arange(p // 2) // 50]
    return values


def sparse(n: int, p: int) -> np.ndarray:
    """A random network with as many edges as variables."""
    rng = np.random.default_rng(0)
    precision = np.zeros((p, p))
    precision[*rng.integers(p, size=(2, p))] = rng.choice([-1, 1], p) * rng.uniform(0.5, 1, p)
    precision += precision.T
    np.fill_diagonal(precision, np.abs(precision).sum(axis=1) + 0.5)
    return np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=(p, n))).T


def plain_lkj(data: np.ndarray) -> tuple:
    """``LKJCorr`` and ``MvNormal`` as a user would write them: the correlations, and seconds."""
    import pymc as pm

    p = data.shape[1]
    with pm.Model():
        root = pm.HalfNormal("sigma", 2, shape=p)[:, None] * pm.LKJCorr("root", n=p, eta=1)
        pm.MvNormal("x", pm.Normal("mu", 0, 5, shape=p), chol=root, observed=data)
        trace = pm.sample(500, chains=4, cores=1, random_seed=1, quiet=True)
    roots = trace["posterior"]["root"].values
    return (roots @ roots.mT)[..., *np.triu_indices(p, 1)], trace.posterior.attrs["sampling_time"]


def ess_rates(draws: np.ndarray, seconds: float) -> str:
    import arviz as az

    rates = [az.ess(draws[..., pair]) / seconds for pair in range(draws.shape[-1])]
    return f"effective draws a second: least {min(rates):.1f}, median {np.median(rates):.1f}"


def timed(kind: str, n: int, p: int) -> str:
    if kind == "corrcoef":
        data, start = modular(n, p), time.perf_counter()
        np.corrcoef(data.T)
        return f"{time.perf_counter() - start:.1f} s"

    if kind == "ess_plain_lkj":
        return ess_rates(*plain_lkj(sparse(n, p)))

    import bayescorr as bc

    warnings.simplefilter("ignore")
    fit_of = {"hierarchy": bc.fit_hierarchy, "ess_lkj": bc.fit_lkj}.get(kind, bc.fit_selection)
    data = modular(n, p) if kind == "hierarchy" else sparse(n, p)
    keywords = {"random_seed": 1, "progressbar": False}
    if kind not in ("hierarchy", "selection"):
        keywords["cores"] = 1
    bc.edges(fit_of(data[:, :20], draws=20, tune=20, chains=1, **keywords))  # Loads the kernels.
    if kind in ("sweep", "ess_selection"):
        keywords["tune"] = 150  # One stage, since a fit records the time of its last alone.
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    fit = fit_of(data, **keywords)
    sampling = (
        fit["posterior"].attrs.get("sampling_time") or fit["sample_stats"].attrs["sampling_time"]
    )
    if kind == "sweep":
        return f"{sampling / 2.6:.2f} ms a draw"  # 4 chains of 150 + 500
    if kind.startswith("ess"):
        draws = bc.pair_draws(fit, bc.pairs(fit))["posterior"]["correlation"]
        return ess_rates(draws.values, sampling)
    count = len(bc.edges(fit))
    seconds = f"{time.perf_counter() - start:.1f} s ({sum(os.times()[:4]) - cpu:.0f} CPU s)"
    return f"{seconds}, {count:,} edges, converged: {bc.check(fit).ok}"


def watched(case: tuple) -> str:
    command = [sys.executable, __file__, *map(str, case)]
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    peak = peers.watch(process)
    return f"{process.stdout.read().strip()}; {peak / 1000:.2f} GB"


if __name__ == "__main__":
    if len(sys.argv) == 4:
        print(timed(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
    else:
        for case in CASES[sys.argv[1]]:
            print("{} n={} p={}:".format(*case), watched(case), flush=True)
