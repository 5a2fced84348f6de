"""The chains of a selection fit. They run in threads, and carry on from one run to the next.

``pm.sample`` would start them afresh for each run, and would copy the whole matrix between
processes at every draw. The step method is the one that it would use.
"""

import os
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr
from pymc.blocking import PointType
from pymc.step_methods.compound import CompoundStep

from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assignment_of
from bayescorr.fitting.sampling import Sampling
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.models.table_model import table_model
from bayescorr.numerics.sparse_roots import nonzero_entries
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.posteriors.pair_draws import PairDraws
from bayescorr.posteriors.selection.assembly import matrix_fit
from bayescorr.posteriors.selection.matrices import Entries, stored_matrices
from bayescorr.progress import progress_bar
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.base import kept_compile_mode, reader
from bayescorr.samplers.selection.precision.groups import edge_groups
from bayescorr.samplers.selection.precision.moves import PrecisionMoves
from bayescorr.samplers.selection.table import TableUpdate

# A chain that carries on has this many draws to adapt to its new effort.
RESTART_TUNE = 10


class Draw(NamedTuple):
    """What a chain keeps of one draw."""

    posterior: dict[str, Any]
    sample_stats: dict[str, Any]
    matrix: Entries
    loadings: np.ndarray | None


class Chain:
    """One chain: its step, its point, and what it keeps of each draw."""

    def __init__(self, model: pm.Model, start: PointType, seed: int, tune: int) -> None:
        ours = SelectionStep([rv for rv in model.free_RVs if assignment_of(rv)], model=model)
        ours.reports_pairs = False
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
            self.point, by_step = self.step.step(self.point)
            stats = dict(ChainMap(*by_step))
            self.steps += 1
            self.work += stats["work"]
            if self.steps > tune:
                self._keep(stats)

    def thin(self, count: int) -> None:
        """Keep so many of the draws, evenly spaced."""
        places = np.linspace(0, len(self.kept), count + 1)[1:]
        self.kept, self.steps = [self.kept[round(place) - 1] for place in places], 0

    def _keep(self, stats: dict[str, Any]) -> None:
        update, values = self.update, dict[str, Any]()
        rows, columns, entries = nonzero_entries(self.point[update.prior.key])
        if self.read_psi:
            values["psi"] = float(self.read_psi(self.point)[0])
        if np.isfinite(stats.get("W_slab_sd", np.nan)):
            values |= {name: stats[f"W_{name}"] for name in ("slab_sd", "slab_wide")}
        loadings = self.point.get("loadings")
        if isinstance(update, TableUpdate):
            values |= {} if update.ranked else {"mu": update.coefficients, "sigma": update.sd}
            sd = update.sd  # A fit holds W and the loadings in units of the residual sds.
            if loadings is not None:
                sd = np.sqrt(sd**2 - (loadings**2).sum(axis=0))
                loadings = (loadings / sd).astype(np.float32)
            entries *= sd[rows] * sd[columns] if update.prior.symmetric else 1
        kept = rows >= columns if update.prior.symmetric else slice(None)
        unkept = f"{update.prior.key}_", "links", "warning"
        stats = {name: x for name, x in stats.items() if not name.startswith(unkept)}
        stats["lp"] = stats.pop("log_density")
        self.kept.append(Draw(values, stats, (rows[kept], columns[kept], entries[kept]), loadings))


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
        if all_moves := self._precision_moves:
            groups = edge_groups(*links.by_pair())
            for moves in all_moves:
                moves.edge_groups = groups

    @property
    def _precision_moves(self) -> list[PrecisionMoves]:
        moves = [getattr(chain.update, "moves", None) for chain in self.chains]
        return [x for x in moves if isinstance(x, PrecisionMoves)]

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
        kept = [chain.kept[:length] for chain in self.chains if len(chain.kept) >= length]

        def arrays(group: str) -> dict[str, Any]:
            names = getattr(kept[0][0], group)
            return {k: [[getattr(x, group)[k] for x in chain] for chain in kept] for k in names}

        loadings = [[x.loadings for x in chain] for chain in kept] if self.prior.factors else None
        matrices = stored_matrices([[x.matrix for x in chain] for chain in kept], loadings)
        links = [
            x.link_probabilities()
            for x, k in zip(self._precision_moves, lengths, strict=False)
            if k >= length
        ]
        posterior = arrays("posterior")
        if self.prior.normal_scores:  # Ranks have no means or scales.
            del posterior["mu"], posterior["sigma"]
        draws = posterior, arrays("sample_stats"), matrices
        return matrix_fit(self.table, self.prior.settings(), *draws, self.effort, links)
