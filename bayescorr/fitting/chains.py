"""The chains of a selection fit. They run in threads, and carry on from one run to the next.

``pm.sample`` would start them afresh for each run, and would copy the whole matrix between
processes at every draw. The step method is the one that it would use.
"""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from pymc.blocking import PointType
from pymc.step_methods.compound import CompoundStep
from scipy import sparse

from bayescorr.distributions.assignment import assignment_of
from bayescorr.fitting.sampling import Sampling
from bayescorr.numerics.sparse_roots import nonzero_entries
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.selection.matrices import Entries, stored_matrices
from bayescorr.progress import progress_bar
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.base import reader
from bayescorr.samplers.selection.table import TableUpdate

# A chain that carries on has this many draws to adapt to its new effort.
RESTART_TUNE = 10
DIMS = {"mu": ("term", "feature"), "sigma": ("feature",)}


class Draw(NamedTuple):
    """What a chain keeps of one draw."""

    posterior: dict[str, Any]
    sample_stats: dict[str, Any]
    matrix: Entries


class Chain:
    """One chain: its step, its point, and what it keeps of each draw."""

    def __init__(self, model: pm.Model, start: PointType, seed: int, tune: int) -> None:
        ours = SelectionStep([rv for rv in model.free_RVs if assignment_of(rv)], model=model)
        others = [rv for rv in model.free_RVs if not assignment_of(rv)]
        self.step = CompoundStep([ours, *([pm.NUTS(others, model=model)] if others else [])])
        self.step.setup_chain(np.random.default_rng(seed), tune, 0)
        (self.update,), self.point = ours.updates, start
        self.kept: list[Draw] = []
        self.steps, self.work = 0, 0.0
        self.read_psi = reader(model, [model["psi"]]) if "psi" in model.named_vars else None

    def run(self, tune: int, draws: int, stop: Event) -> None:
        """Warm up, and then add to the kept draws until there are ``draws``."""
        while len(self.kept) < draws and not stop.is_set():
            for method in self.step.methods:
                method.tune = self.steps < tune
            self.point, (stats, *_) = self.step.step(self.point)
            self.steps += 1
            self.work += stats["work"]
            if self.steps > tune:
                self._keep(stats)

    def thin(self, count: int) -> None:
        """Keep so many of the draws, evenly spaced."""
        places = np.linspace(0, len(self.kept), count + 1)[1:]
        self.kept, self.steps = [self.kept[round(place) - 1] for place in places], 0

    def _keep(self, stats: dict[str, Any]) -> None:
        update, values = self.update, {"links": stats.pop("links")}
        rows, columns, entries = nonzero_entries(self.point[update.prior.key])
        if self.read_psi:
            values["psi"] = float(self.read_psi(self.point)[0])
        if isinstance(update, TableUpdate) and not update.ranked:
            values |= {"mu": update.coefficients, "sigma": update.sd}
            if update.prior.symmetric:
                entries *= update.sd[rows] * update.sd[columns]
        kept = rows >= columns if update.prior.symmetric else slice(None)
        stats = {k: x for k, x in stats.items() if not k.startswith(f"{update.prior.key}_")}
        stats["lp"] = stats.pop("log_density")
        self.kept.append(Draw(values, stats, (rows[kept], columns[kept], entries[kept])))


class Chains:
    """All chains of a model from ``table_model``, from its initial point or from ``starts``."""

    def __init__(
        self,
        model: pm.Model,
        sampling: Sampling,
        starts: list[PointType] | None = None,
        salt: int = 0,
    ) -> None:
        self.model, self.sampling, self.effort, self.interrupted = model, sampling, 0.0, False
        usual = SelectionStep.default_tune_steps
        self.first_tune = usual if sampling.tune is None else sampling.tune
        initial = model.initial_point(0)
        points = [
            initial | {k: x for k, x in start.items() if k in initial}
            for start in starts or [{}] * sampling.chains
        ]
        seeds = sampling.seeds(salt)
        self.chains = [Chain(model, *x, self.first_tune) for x in zip(points, seeds, strict=True)]

    def learn(self, links: sparse.csr_array, pairs: np.ndarray) -> None:
        """Let every chain improve its proposals from all chains' links, given as pair x draw."""
        moves = [x.update.moves for x in self.chains if isinstance(x.update, TableUpdate)]
        lesson = moves[0].study(links, pairs) if moves else None
        for kernel in moves:
            kernel.lesson = lesson

    @property
    def work(self) -> float:
        """The work of all chains so far, in about microseconds."""
        return sum(chain.work for chain in self.chains)

    def run(self, effort: float = 1.0) -> xr.DataTree:
        """The trace with ``effort`` times the usual work between draws.

        Earlier draws are thinned to that spacing, and new ones take the places that this frees.
        After an interrupt the trace holds the draws so far, if there are any.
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
        return self._trace(effort)

    def _trace(self, effort: float) -> xr.DataTree:
        """Of chains that were cut short, the length that keeps the most draws."""
        lengths = np.array([len(chain.kept) for chain in self.chains])
        length = max(lengths, key=lambda least: least * (lengths >= least).sum())
        kept = [chain.kept[:length] for chain in self.chains if len(chain.kept) >= length]
        coords: dict[str, Any] = {"chain": np.arange(len(kept)), "draw": np.arange(length)}

        def dataset(group: str) -> xr.Dataset:
            arrays = {
                name: (
                    ("chain", "draw", *DIMS.get(name, ())),
                    [[getattr(x, group)[name] for x in c] for c in kept],
                )
                for name in getattr(kept[0][0], group)
            }
            labelled = {dim for name in arrays for dim in DIMS.get(name, ())}
            return xr.Dataset(arrays, coords | {x: list(self.model.coords[x]) for x in labelled})

        return xr.DataTree.from_dict(
            {
                "posterior": dataset("posterior"),
                "sample_stats": dataset("sample_stats"),
                "matrix": stored_matrices([[x.matrix for x in chain] for chain in kept]),
                "tuning": xr.Dataset({"effort": effort}),
            }
        )
