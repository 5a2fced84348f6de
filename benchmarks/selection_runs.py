"""One Python method on one table, in a process of its own; the twin of ``peers.R``.

python selection_runs.py bayescorr DATA ZEROS DRAWS OUT
python selection_runs.py glasso DATA OUT
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.spatial.distance import squareform


def bayescorr(data: np.ndarray, zeros: str, draws: str) -> dict[str, np.ndarray]:
    import bayescorr as bc

    bc.edges(
        bc.fit_selection(data[:, :9], zeros="L" if zeros == "L" else "W", progressbar=False)
    )  # Loads the kernels.
    short = (
        {} if draws == "default" else {"draws": int(draws), "tune": int(draws) // 2, "chains": 2}
    )
    prior = {"factors": 0, "eta": 1} if zeros == "plain" else {"zeros": zeros}
    start = time.process_time()
    fit = bc.fit_selection(data, **prior, cores=1, random_seed=1, progressbar=False, **short)
    bc.edges(fit)
    seconds = time.process_time() - start
    pairs = bc.pairs(fit)
    called = (pairs["q_value"] <= 0.05) & (pairs["probability"] > 0.5)
    return {
        "seconds": seconds,
        "score": squareform(pairs["probability" if zeros == "L" else "p_link"]),
        "called": squareform(1.0 * called),
        "correlation": bc.correlation_matrix(fit),
        "converged": bc.check(fit).ok,
    }


def glasso(data: np.ndarray) -> dict[str, np.ndarray]:
    from sklearn.covariance import GraphicalLassoCV

    start = time.process_time()
    fit = GraphicalLassoCV().fit((data - data.mean(axis=0)) / data.std(axis=0))
    root = np.sqrt(np.diag(fit.precision_))
    return {
        "seconds": time.process_time() - start,
        "score": np.abs(fit.precision_ / np.outer(root, root)),
        "called": fit.precision_ != 0,
        "correlation": fit.covariance_,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    method, path, *settings, out = sys.argv[1:]
    found = {"bayescorr": bayescorr, "glasso": glasso}[method](
        np.loadtxt(path, delimiter=","), *settings
    )
    for name, values in found.items():
        np.savetxt(Path(out, f"{name}.csv"), np.atleast_2d(values), delimiter=",")
