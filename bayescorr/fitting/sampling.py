"""The one call to ``pm.sample``."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
import xarray as xr
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Sampling:
    """The keywords that all fits pass on to PyMC."""

    draws: int = 500
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    random_seed: Any = None
    progressbar: Any = True

    def __post_init__(self) -> None:
        for name, least in (("draws", 1), ("tune", 0), ("chains", 1), ("cores", 1)):
            value = getattr(self, name)
            optional = value is None and name in ("tune", "cores")
            if not optional and not (isinstance(value, int | np.integer) and value >= least):
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")

    def reseeded(self, salt: int) -> Self:
        """For chains that carry on, and must not repeat the random numbers of their first run."""
        seed = int(np.random.default_rng(self.random_seed).integers(2**32))
        return replace(self, random_seed=[seed, salt])

    def completed(self, trace: xr.DataTree) -> bool:
        """Whether a run was left to finish."""
        sizes = trace["posterior"].sizes
        return (sizes["chain"], sizes["draw"]) == (self.chains, self.draws)

    def run(self, model: pm.Model, *, slow: bool, **keywords: Any) -> xr.DataTree:
        """Sample. Unless ``cores`` is set, only ``slow`` chains are worth a process each."""
        cores = self.cores or (min(self.chains, os.cpu_count() or 1) if slow else 1)
        # Forked chains inherit this limit; contending BLAS threads slow them down fifty times.
        with threadpool_limits(1):
            return pm.sample(
                self.draws,
                tune=self.tune,
                chains=self.chains,
                cores=cores,
                random_seed=self.random_seed,
                progressbar=self.progressbar,
                quiet=not self.progressbar,
                compute_convergence_checks=False,
                model=model,
                **keywords,
            )
