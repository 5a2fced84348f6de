"""The chains of a selection fit. They run in threads, and carry on from one run to the next.

``pm.sample`` would start them afresh for each run, and would copy the whole matrix between
processes at every draw. The step method is the one that it would use.
"""

import os
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import numpy as np
import pymc as pm
import xarray as xr
from pymc.blocking import PointType
from pymc.step_methods.compound import CompoundStep

from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assignment_of
from bayescorr.fitting.kept import Draw, Recorder, fit_of_draws
from bayescorr.fitting.sampling import Sampling
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.models.table_model import table_model
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.pair_draws import PairDraws
from bayescorr.progress import progress_bar
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.base import kept_compile_mode
from bayescorr.samplers.selection.precision.groups import edge_groups

# A chain that carries on has this many draws to adapt to its new effort.
RESTART_TUNE = 10


class Chain:
    """One chain: its step, its point, and what it keeps of each draw."""

    def __init__(self, model: pm.Model, start: PointType, seed: int, tune: int) -> None:
        ours = SelectionStep([rv for rv in model.free_RVs if assignment_of(rv)], model=model)
        ours.reports_pairs = False
        others = [rv for rv in model.free_RVs if not assignment_of(rv)]
        self.step = CompoundStep([ours, *([pm.NUTS(others, model=model)] if others else [])])
        self.step.setup_chain(np.random.default_rng(seed), tune, 0)
        (self.update,), self.point = ours.updates, start
        self.kept: list[dict[str, Draw]] = []
        self.steps, self.work = 0, 0.0
        self.recorder = Recorder(model, self.update)

    def run(self, tune: int, draws: int, stop: Event) -> None:
        """Warm up, and then add to the kept draws until there are ``draws``."""
        while len(self.kept) < draws and not stop.is_set():
            for method in self.step.methods:
                method.tune = self.steps < tune
            self.point, by_step = self.step.step(self.point)
            stats = dict(ChainMap(*by_step))
            self.steps += 1
            self.work += stats["work"]
            if self.steps > tune:
                self.kept.append(self.recorder(self.point, stats))

    def thin(self, count: int) -> None:
        """Keep so many of the draws, evenly spaced."""
        places = np.linspace(0, len(self.kept), count + 1)[1:]
        self.kept, self.steps = [self.kept[round(place) - 1] for place in places], 0


class Chains:
    """All chains of a selection model, from its initial point or from ``starts``."""

    @kept_compile_mode()
    def __init__(
        self,
        table: Table,
        prior: SelectionPrior,
        sampling: Sampling,
        starts: list[PointType] | None = None,
        salt: int = 0,
    ) -> None:
        self.table, self.prior, model = table, prior, table_model(table, prior)
        self.sampling, self.effort, self.interrupted = sampling, 0.0, False
        usual = SelectionStep.default_tune_steps
        self.first_tune = usual if sampling.tune is None else sampling.tune
        initial = model.initial_point(0)
        points = [
            initial | {k: x for k, x in start.items() if k in initial}
            for start in starts or [{}] * sampling.chains
        ]
        seeds = sampling.seeds(salt)
        self.chains = [Chain(model, *x, self.first_tune) for x in zip(points, seeds, strict=True)]

    def learn_edge_groups(self, links: PairDraws) -> None:
        """Let every chain flip together the edges that came and went together in these draws."""
        if self.prior.zeros == "W":
            groups = edge_groups(*links.by_pair())
            for chain in self.chains:
                chain.recorder.networks[""].edge_groups = groups

    @property
    def work(self) -> float:
        """The work of all chains so far, in about microseconds."""
        return sum(chain.work for chain in self.chains)

    def run(self, effort: float = 1.0) -> xr.DataTree:
        """The fit with ``effort`` times the usual work between draws.

        Earlier draws are thinned to that spacing, and new ones take the places that this frees.
        After an interrupt the fit holds the draws so far, if there are any.
        """
        sampling, stop = self.sampling, Event()
        old = int(sampling.draws * self.effort / effort)
        tune, title = (RESTART_TUNE, "Settling edges") if old else (self.first_tune, "Sampling")
        for chain in self.chains:
            chain.update.effort = self.effort = effort
            chain.thin(old)
        cores = min(sampling.cores or os.cpu_count() or 1, sampling.chains)
        total = sampling.chains * (tune + sampling.draws - old)
        bar = progress_bar(title, total, "draws", sampling.progressbar)
        with one_blas_thread(), bar, ThreadPoolExecutor(cores) as pool:
            running = {pool.submit(x.run, tune, sampling.draws, stop) for x in self.chains}
            try:
                while running:
                    done, running = wait(running, 0.1)
                    bar.update(sum(chain.steps for chain in self.chains) - bar.n)
                    for future in done:
                        future.result()
            except KeyboardInterrupt:
                if not any(chain.kept for chain in self.chains):
                    raise
                self.interrupted = True
            finally:
                stop.set()
        return self._fit()

    def _fit(self) -> xr.DataTree:
        """Of chains that were cut short, the length that keeps the most draws."""
        lengths = np.array([len(chain.kept) for chain in self.chains])
        length = max(lengths, key=lambda least: least * (lengths >= least).sum())
        whole = [chain for chain in self.chains if len(chain.kept) >= length]
        kept = [chain.kept[:length] for chain in whole]
        return fit_of_draws(self.table, self.prior, kept, [x.recorder for x in whole], self.effort)
