"""Coverage, false share, power and MSE of both parents beside Pearson.

python benchmarks/calibration.py [--tables 10] [--part main|noise|sizes|partial|margins]

"false share" is the mean over tables, which is what an FDR bounds; "pooled" counts all their edges.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import bayescorr as bc
from bayescorr.simulation import GENERATORS

QUICK = {"progressbar": False, "draws": 250, "chains": 2}


def score(table: pd.DataFrame, found: np.ndarray, truth: np.ndarray, r: np.ndarray, cut: float):
    """One table's figures. ``table`` has the columns estimate, low and high."""
    estimate, low, high = table.to_numpy().T
    covered = (low <= truth) & (truth <= high)
    right = found & (np.sign(estimate) * truth > cut)
    strong = (np.abs(truth) > cut).sum()
    return {
        "coverage": covered.mean(),
        "top 1%": covered[np.abs(r) >= np.quantile(np.abs(r), 0.99)].mean(),
        "false share": 1 - right.sum() / found.sum() if found.any() else 0.0,
        "edges": found.sum(),
        "false": found.sum() - right.sum(),
        "power": right.sum() / strong if strong else np.nan,
        "any edge": found.any(),
        "MSE": np.mean((estimate - truth) ** 2),
    }


def pearson(r: np.ndarray, dof: int, truth: np.ndarray, cut: float):
    """Fisher intervals, and Benjamini-Hochberg tests of |rho| <= cut."""
    z, sd = np.arctanh(r), dof**-0.5
    table = pd.DataFrame(np.tanh([z, z - 1.96 * sd, z + 1.96 * sd]).T)
    p_values = stats.norm.sf((np.abs(z) - np.arctanh(cut)) / sd)
    return score(table, stats.false_discovery_control(p_values) <= 0.05, truth, r, cut)


def hierarchy(data: pd.DataFrame, truth: np.ndarray, r: np.ndarray, seed: int, **keywords):
    fit = bc.fit_hierarchy(data, random_seed=seed, **QUICK, **keywords)
    table = bc.pairs(fit)
    name, cut = ("partial", 0.1) if "partial" in table else ("correlation", 0.3)
    found = ((table["q_value"] <= 0.05) & (table["probability"] > 0.5)).to_numpy()
    return score(table[[name, f"{name}_low", f"{name}_high"]], found, truth, r, cut)


def partial(matrix: np.ndarray) -> np.ndarray:
    precision = np.linalg.inv(matrix)
    return -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))


def one_table(generator, n, p, seed, methods, measure="marginal", margins="as drawn"):
    data, truth = bc.simulate(generator, n, p, [seed, n, GENERATORS.index(generator)])
    data = MARGINS[margins](data, np.random.default_rng(seed))
    data = data.loc[:, data.nunique() > 1]
    truth, r = truth.loc[data.columns, data.columns].to_numpy(), data.corr().fillna(0).to_numpy()
    dof, cut = n - 3, 0.3
    if measure == "partial":
        truth, r, dof, cut = partial(truth), partial(r), n - p - 1, 0.1
    upper = np.triu_indices(len(r), 1)
    truth, r = truth[upper].round(12), r[upper].clip(-0.999999, 0.999999)
    for method in methods:
        if method == "pearson":
            figures = pearson(r, dof, truth, cut)
        else:
            keywords = {"marginals": "normal"} if method == "normal" else {}
            figures = hierarchy(data, truth, r, seed, parent=method, measure=measure, **keywords)
        yield {"data": generator, "margins": margins, "p": p, "N": n, "method": method} | figures


def one_wild_sample(data, rng):
    return data + 20.0 * (np.arange(len(data)) == 0)[:, None]


MARGINS = {
    "as drawn": lambda data, rng: data,
    "log-normal": lambda data, rng: np.exp(data),
    "one wild sample": one_wild_sample,
    "five levels": lambda data, rng: data.round().clip(-2, 2),
    "binary": lambda data, rng: 1.0 * (data > 0),
    "90% zeros": lambda data, rng: (data - 1.28).clip(lower=0),
    "30% missing": lambda data, rng: data.mask(rng.random(data.shape) < 0.3),
}
ALL = ("mixture", "normal", "pearson")
PARTS = {
    "main": [(g, n, 200, ALL) for g in GENERATORS for n in (6, 10, 20, 50)],
    "noise": [("identity", n, p, ALL[:1]) for p in (3, 10, 200) for n in (4, 5, 6, 10, 20, 50)],
    "sizes": [(g, 3000, 200, ALL[::2]) for g in ("modules", "factor", "ar1", "market")]
    + [(g, n, p, ALL[::2]) for g in ("factor", "ar1") for p in (3, 10) for n in (10, 50)],
    "partial": [(g, n, 50, ALL[::2], "partial") for g in GENERATORS for n in (70, 200, 1000)],
    "margins": [
        (g, n, 200, ALL[:1], "marginal", margins)
        for margins in list(MARGINS)[1:]
        for g, n in [
            ("identity", 10),
            ("identity", 20),
            ("identity", 50),
            ("modules", 50),
            ("factor", 200),
        ]
    ],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=10)
    parser.add_argument("--part", choices=PARTS, default="main")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bc.ConvergenceWarning)
    rows = [
        row
        for generator, n, p, *rest in PARTS[options.part]
        for seed in range(options.tables)
        for row in one_table(generator, n, p, seed, *rest)
    ]
    means = pd.DataFrame(rows).groupby(["margins", "data", "p", "N", "method"], sort=False).mean()
    means.insert(3, "pooled", means.pop("false") / means.pop("edges"))
    print(means.to_string(float_format="{:.3f}".format, formatters={"MSE": "{:.2e}".format}))
