"""How often ``check`` is wrong, on selection fits whose real error is known from a long run.

    python benchmarks/verdicts.py

A fit is good if every edge's probability is within 0.1 of the long run's, and bad if one is more
than 0.2 away.
"""

import warnings

import pandas as pd

import bayescorr as bc

TABLES = [
    ("modules", 30, 20),
    ("modules", 300, 20),
    ("factor", 40, 15),
    ("factor", 400, 15),
    ("ar1", 50, 20),
    ("market", 200, 15),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore", bc.ConvergenceWarning)
    rows = []
    for generator, n, p in TABLES:
        data, _ = bc.simulate(generator, n, p, 0)
        reference = bc.pairs(bc.fit_selection(data, draws=2000, random_seed=99, progressbar=False))
        for seed, draws in enumerate([5, 10, 20, 20, 30, 50, 50, 100, 200, 500]):
            fit = bc.fit_selection(
                data, draws=draws, tune=draws // 2, random_seed=seed, progressbar=False
            )
            error = (bc.pairs(fit)["probability"] - reference["probability"]).abs().max()
            rows.append({"error": error, "passed": bc.check(fit).ok})
    results = pd.DataFrame(rows)
    quality = pd.cut(results["error"], [0, 0.1, 0.2, 1], labels=["good", "between", "bad"])
    print(pd.crosstab(quality, results["passed"]))
