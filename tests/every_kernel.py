"""Small analyses that between them call every compiled kernel.

``make setup`` runs this file, so that the first real fit need not wait for the compiler. The test
of degenerate states takes each kernel's arguments from the same analyses.
"""

import logging
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor

import bayescorr as bc

BRIEF = {"draws": 4, "tune": 12, "chains": 1, "cores": 1, "random_seed": 0, "progressbar": False}
DATA = bc.simulate("ar1", 48, 5, 0)[0]
WITH_GAPS = DATA.mask(np.eye(48, 5, dtype=bool))
ITEMS = DATA.round()
SUBJECT = np.arange(48) // 6


def zeros_in_w():
    bc.pairs(bc.fit_selection(DATA, marginals="copula", factors=1, **BRIEF))
    bc.pairs(bc.fit_selection(WITH_GAPS, marginals="normal", factors=0, **BRIEF))
    bc.replication(bc.fit_selection(DATA, factors=0, **BRIEF), bc.simulate("ar1", 48, 5, 1)[0])
    for time in (None, True):
        bc.fit_selection(ITEMS, marginals="copula", groups=SUBJECT, time=time, factors=0, **BRIEF)
    with pm.Model() as model:
        logs = pm.MvNormal("logs", 0, tau=bc.models.SparsePrecision("W", 5), shape=DATA.shape)
        pm.Poisson("counts", pm.math.exp(logs), observed=np.exp(DATA).round())
        bc.samplers.SelectionStep(rng=0).step(model.initial_point(0))
    pm.draw(bc.models.SparsePrecision.dist(4, eta="learned"), random_seed=0)


def zeros_in_l():
    bc.evidence(bc.fit_selection(DATA, zeros="L", marginals="normal", **BRIEF), min_strength=0.1)
    bc.fit_selection(DATA, scale="unit", **BRIEF)
    with pm.Model() as model:
        factor = bc.models.SparseInverseCorrelation("L", 3)
        pm.Laplace("y", bc.models.correlation(factor)[0, 1], 1, observed=0.5)
        bc.samplers.SelectionStep(rng=0).step(model.initial_point(0))


def hierarchy():
    fit = bc.fit_hierarchy(ITEMS, marginals="copula", covariates=SUBJECT % 2, **BRIEF)
    bc.hubs(fit)
    bc.pair_draws(fit, bc.edges(fit))
    bc.covariance_matrix(fit)
    bc.plots.network(fit, max_edges=2)
    bc.pairs(bc.fit_hierarchy(WITH_GAPS, groups=SUBJECT, **BRIEF))
    bc.pairs(bc.load(Path(__file__).parent / "saved_fits/format-1-ties.nc"))


ANALYSES = [zeros_in_w, zeros_in_l, hierarchy]


def run(analysis):
    logging.getLogger("bayescorr").setLevel(logging.ERROR)
    pytensor.config.mode = "FAST_COMPILE"  # What PyTensor compiles would serve only these models.
    with warnings.catch_warnings(action="ignore"):  # Such short chains have not converged.
        analysis()


if __name__ == "__main__":
    print("Compiling the kernels, once.", flush=True)
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(run, ANALYSES))
