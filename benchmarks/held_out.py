"""How much better the default selection prior predicts new rows than the plain graph does.

    python benchmarks/held_out.py FOLDER [NAME ...]

Each real table is fitted on two thirds of its complete rows, and on at most 400. The score is the
mean log density of the other rows' normal scores under the fit's correlation matrix.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from real_tables import panel
from scipy import special, stats

import bayescorr as bc

PLAIN = {"factors": 0, "eta": 1}
SHORT = {"draws": 400, "chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}


def gain(table: pd.DataFrame) -> float:
    """In log density for each held-out row."""
    table = table.dropna().sample(frac=1, random_state=0)
    scores, n = special.ndtri(table.rank() / (len(table) + 1)), min(2 * len(table) // 3, 400)

    def log_density(**prior) -> float:
        fit = bc.fit_selection(scores[:n], marginals="normal", independent=True, **SHORT, **prior)
        matrix = bc.correlation_matrix(fit)
        return stats.multivariate_normal(cov=matrix).logpdf(scores[n:][matrix.columns]).mean()

    return log_density() - log_density(**PLAIN)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = panel(Path(sys.argv[1]))
    for name in sys.argv[2:] or tables:
        print(name, np.round(gain(tables[name]()), 2), flush=True)
