"""The keywords that say how long to sample, and the one call to ``pm.sample``."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayescorr.keywords import Keywords, Seed
from bayescorr.messages import require_count
from bayescorr.numerics.threads import SharedSetting, one_blas_thread
from bayescorr.progress import plain_interrupts, progress_bar
from bayescorr.samplers.base import kept_compile_mode


@dataclass(frozen=True)
class Sampling(Keywords):
    """The keywords that all fits share with ``pm.sample``."""

    draws: int = 500
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    random_seed: Seed = None
    progressbar: bool = True

    def __post_init__(self) -> None:
        require_count(1, draws=self.draws, chains=self.chains)
        require_count(1, cores=1 if self.cores is None else self.cores)
        require_count(0, tune=self.tune or 0)

    def seeds(self, salt: int = 0) -> list[int]:
        """One for each chain. A generator given as the seed moves on, so that fits differ."""
        entropy = [int(np.random.default_rng(self.random_seed).integers(2**63)), salt]
        return np.random.SeedSequence(entropy).generate_state(self.chains).tolist()

    def run(self, model: pm.Model, **keywords: Any) -> xr.DataTree:
        """Sample in this process: new ones would hang a plain script on Windows and macOS."""
        bar = progress_bar("Sampling", self.chains * self.draws, "draws", self.progressbar)
        with one_blas_thread(), kept_compile_mode(), _quiet_log(), plain_interrupts(), bar:
            trace = pm.sample(
                self.draws,
                tune=self.tune,
                chains=self.chains,
                cores=1,
                random_seed=self.seeds(),
                progressbar=False,
                callback=lambda trace, draw: bar.update(not draw.tuning),
                compute_convergence_checks=False,
                blas_cores=None,
                model=model,
                **keywords,
            )
        sizes = trace["posterior"].sizes
        if (sizes["chain"], sizes["draw"]) != (self.chains, self.draws):
            raise KeyboardInterrupt  # PyMC has swallowed it.
        return trace


@contextmanager
def _log_errors_only() -> Iterator[None]:
    log = logging.getLogger("pymc")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


_quiet_log = SharedSetting(_log_errors_only)
