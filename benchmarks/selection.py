"""The selection model beside BDgraph, corpcor and the graphical lasso, on one core each.

    python benchmarks/selection.py [--seeds 2] [--part p100|p1000|real] [--data FOLDER] [--fresh]

Answers are kept in benchmarks/results, so that a stopped run carries on. BDgraph's G-Wishart chains
take minutes for each table; --wishart-seeds limits them to the first seeds.
"""

import argparse
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peers
from sklearn.metrics import average_precision_score, f1_score

PYTHON = [sys.executable, str(peers.HERE / "selection_runs.py")]
GRAPHS = {"random": 100, "cluster": 150, "scale-free": 99, "circle": 100}
P100 = [(graph, 100, n, edges) for n in (700, 200, 40) for graph, edges in GRAPHS.items()]
P100 += [("random", 100, 200, 300)]


def methods(p: int, near: float, wishart: bool) -> dict[str, tuple]:
    """Each method's program and settings. ``near`` is an edge prior near the truth."""
    ours = {"bayescorr": (PYTHON, "bayescorr", "W", "default")}
    if p > 100:
        return ours | {
            "mpl 16k, true prior": (peers.R, "mpl", 16000, near),
            "corpcor": (peers.R, "corpcor"),
        }
    found = ours | {
        "bayescorr 2x100": (PYTHON, "bayescorr", "W", 100),
        "bayescorr, plain graph": (PYTHON, "bayescorr", "plain", "default"),
        "bayescorr, zeros in L": (PYTHON, "bayescorr", "L", "default"),
        "mpl 5k, default prior": (peers.R, "mpl", 5000, 0.2),
        "mpl 20k, true prior": (peers.R, "mpl", 20000, near),
        "corpcor": (peers.R, "corpcor"),
        "glasso": (PYTHON, "glasso"),
    }
    slow = {
        "G-Wishart 5k, default prior": (peers.R, "bdgraph", 5000, 0.2),
        "G-Wishart 20k, true prior": (peers.R, "bdgraph", 20000, near),
    }
    return found | slow if wishart else found


def bayesian_fdr(probability: np.ndarray) -> np.ndarray:
    """Our rule for a nominal 5%, applied to a peer's edge probabilities."""
    order = np.argsort(-probability, kind="stable")
    false_share = np.cumsum(1 - probability[order]) / np.arange(1, len(order) + 1)
    return (false_share[np.argsort(order)] <= 0.05) & (probability > 0.5)


def figures(method: str, found: dict, table: dict) -> dict:
    upper = np.triu_indices(len(table["graph"]), 1)
    truth, score = table["graph"][upper] > 0, found["score"][upper]
    row = {"AP": average_precision_score(truth, score)}
    if method != "corpcor":
        called = found["called"][upper] > 0 if "called" in found else bayesian_fdr(score)
        row |= {
            "F1": f1_score(truth, called),
            "false share": (called & ~truth).sum() / max(called.sum(), 1),
        }
    if "correlation" in found and "covariance" in table:
        sd = np.sqrt(np.diag(table["covariance"]))
        ratio = np.linalg.solve(found["correlation"], table["covariance"] / np.outer(sd, sd))
        row["KL"] = (np.trace(ratio) - len(sd) - np.linalg.slogdet(ratio)[1]) / 2
    costs = {"CPU s": "seconds", "MB": "megabytes", "converged": "converged"}
    return row | {name: float(found.get(key, np.nan)) for name, key in costs.items()}


def real_table(folder: Path, name: str, edges: str) -> dict:
    data = pd.read_csv(folder / f"{name}.csv", index_col=0)
    graph = pd.DataFrame(0, data.columns, data.columns)
    for source, target in pd.read_csv(folder / f"{edges}.edges.csv").to_numpy():
        graph.loc[source, target] = graph.loc[target, source] = 1
    return {
        "data": np.log(data.to_numpy()) if edges == "sachs" else data.to_numpy(),
        "graph": graph.to_numpy(),
    }


def tables(options: argparse.Namespace):
    if options.part == "real":
        for name, edges in [("dream4_mf1",) * 2, ("dream4_mf2",) * 2, ("sachs_853", "sachs")]:
            yield name, 1, real_table(options.data, name, edges)
        return
    for seed in range(1, options.seeds + 1):
        for graph, p, n, edges in P100 if options.part == "p100" else [("random", 1000, 400, 1000)]:
            yield f"{graph} {edges}, n={n}", seed, peers.simulate(graph, p, n, edges, seed)


def precision_against_time(means: pd.DataFrame, path: Path) -> None:
    figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, row in means.iterrows():
        ours = name.startswith("bayescorr")
        ax.plot(
            row["CPU s"], row["AP"], "^" if ours else "o", color="#D55E00" if ours else "#0072B2"
        )
        ax.annotate(
            name,
            (row["CPU s"], row["AP"]),
            (0, 6 if ours else -12),
            textcoords="offset points",
            size=7,
            ha="center",
        )
    ax.set(xscale="log", xlabel="CPU seconds", ylabel="mean average precision")
    ax.margins(0.15)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["p100", "p1000", "real"], default="p100")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--wishart-seeds", type=int, default=sys.maxsize)
    parser.add_argument("--data", type=Path, help="holds dream4_mf1.csv, sachs_853.csv and so on")
    parser.add_argument("--fresh", action="store_true", help="run everything again")
    options = parser.parse_args()
    absent = [name for name in ("BDgraph", "corpcor") if not peers.has_r_package(name)]
    if absent:
        print(
            f"Absent, and left out: {', '.join(absent)} (Debian: r-cran-bdgraph, r-cran-corpcor)."
        )
    if options.data is None and (options.part == "real" or "BDgraph" in absent):
        sys.exit("Simulated tables come from BDgraph, and --part real needs --data.")

    rows = []
    for name, seed, table in tables(options):
        p = len(table["graph"])
        near = round(table["graph"].sum() / (p * (p - 1)), 3)
        for label, (program, method, *settings) in methods(
            p, near, seed <= options.wishart_seeds
        ).items():
            if {"bdgraph": "BDgraph", "mpl": "BDgraph"}.get(method, method) in absent:
                continue
            try:
                found = peers.run_on(table["data"], program, method, *settings, fresh=options.fresh)
            except RuntimeError:
                print(f"{label} failed on {name}, seed {seed}.")
                continue
            rows.append(
                {"table": name, "seed": seed, "method": label} | figures(method, found, table)
            )
    results = pd.DataFrame(rows)
    results.to_csv(peers.RESULTS / f"selection-{options.part}.csv", index=False)
    print(
        results.groupby(["table", "method"], sort=False)
        .mean()
        .drop(columns="seed")
        .round(3)
        .to_string()
    )
    shared = results[results["seed"] <= options.wishart_seeds]
    for title, part in (("All seeds", results), ("Seeds that every method ran", shared)):
        means = part.drop(columns=["table", "seed"]).groupby("method", sort=False).mean()
        print(f"\n{title}\n{means.round(3).to_string()}")
    precision_against_time(means, peers.RESULTS / f"selection-{options.part}.png")


if __name__ == "__main__":
    main()
