"""How the work of a round is shared among the moves on W. It is learned in the warm-up.

Work is counted in microseconds of the machine of the benchmarks, by formulas and never by a clock,
so that a seed gives the same draws everywhere. None of these choices bears on exactness.
"""

import numpy as np

from bayescorr.samplers.selection.precision.kernels.column import EMPTY_SLOTS
from bayescorr.samplers.selection.precision.kernels.state import State
from bayescorr.samplers.selection.precision.kernels.sweep import Schedule

# A round is one sweep over the columns, within these bounds on its work.
LEAST_WORK, MOST_WORK = 300.0, 16_000.0
BLOCK_SIZES = (5, 12, 36)
SAMPLES_FOR_EACH_MEMBER = 3
# Beyond this many variables, most of the cost of a column move is in changing Sigma.
ALWAYS_REDRAWN = 300


class Plan:
    """Running means of the chain's states, and the schedule that suits them."""

    def __init__(self, effort: np.ndarray, free_pairs: int, learned_slab: bool) -> None:
        p, self.free_pairs, self.states_seen = len(effort), free_pairs, 0
        repeats = np.rint(effort / effort.min()).astype(int)
        times = np.concatenate([(np.arange(count) + 0.5) / count for count in repeats])
        self.turns = np.repeat(np.arange(p), repeats)[np.argsort(times, kind="stable")]
        self.degree, self.log_inflation = np.ones(p), np.zeros(p)
        self.learned_slab = learned_slab
        self.log_sd = np.zeros(p)
        self.affinity = np.full((p, p), 1e-6, np.float32)
        self.groups = np.empty((0, 1, 2), np.int64)

    def observe(self, state: State) -> None:
        """Learn the degrees, the conditional sds, their inflation and the sizes of the partials."""
        self.states_seen += 1
        rate, sd = self.states_seen**-0.7, state.conditional_sd
        self.degree += rate * (state.degree - self.degree)
        self.log_sd += rate * (np.log(sd) - self.log_sd)
        state.typical_sd[:] = np.exp(self.log_sd)
        inflation = np.maximum(state.covariance.diagonal / sd**2, 1)
        self.log_inflation += rate * (np.log(inflation) - self.log_inflation)
        self.affinity += rate * (np.abs(state.precision) * sd * sd[:, None] + 1e-6 - self.affinity)

    def schedule(self, dof: float, effort: float, least_work: float) -> tuple[Schedule, float]:
        """The schedule of ``effort`` rounds, each of at least this work, and their whole work."""
        p = len(self.degree)
        slot_draws = np.rint(self.degree).astype(np.int64) + EMPTY_SLOTS
        redraw_chance = min(ALWAYS_REDRAWN / p, 1.0)
        column_work = self._column_work(slot_draws, redraw_chance)
        seeds, sizes, shares = self._blocks(dof)
        rates = shares * column_work / self._block_work(sizes)
        with_its_blocks = column_work * (1 + shares.sum())
        sweep_work = min(p * with_its_blocks, MOST_WORK)
        work = effort * max(sweep_work, LEAST_WORK, least_work)
        schedule = Schedule(
            turns=self.turns,
            column_moves=int(np.ceil(work / with_its_blocks)),
            slot_draws=slot_draws,
            redraw_chance=redraw_chance,
            block_rates=rates,
            block_seeds=seeds,
            block_sizes=sizes,
            affinity=self.affinity,
            slides=2,
            flip_share=1.0,
            groups=self.groups,
            free_pairs=self.free_pairs,
        )
        return schedule, work

    def _blocks(self, dof: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each kind of block's seeds, its size, and its work as a share of that of the columns.

        The more collinear a variable, the less its column can move, and the more blocks it seeds.
        """
        p = len(self.degree)
        largest = min(p, max(int(dof / SAMPLES_FOR_EACH_MEMBER), 3))
        need = np.maximum(self.log_inflation - 1, 0) ** 2 / 2 + 0.03
        seeds = [[j] for j in range(p)] * len(BLOCK_SIZES)
        sizes = np.repeat(np.minimum(BLOCK_SIZES, largest), p)
        shares = np.tile(need / (p * len(BLOCK_SIZES)), len(BLOCK_SIZES))
        if len(self.groups):
            ends = [list(np.unique(group[group >= 0])) for group in self.groups]
            grown = np.array([max(len(x), min(len(x) + 6, largest)) for x in ends])
            seeds, sizes = seeds + ends, np.append(sizes, grown)
            shares = np.append(shares, np.full(len(ends), min(0.1, 0.5 / len(ends))))
        padded = np.full((len(seeds), max(map(len, seeds))), -1)
        for row, members in zip(padded, seeds, strict=True):
            row[: len(members)] = members
        return padded, sizes, shares

    def _column_work(self, slot_draws: np.ndarray, redraw_chance: float) -> float:
        """That of one column move: choosing its neighbours, and then changing Sigma."""
        p = len(self.degree)
        choosing = p * np.mean(0.005 * slot_draws + 3e-4 * self.degree**2)
        if self.learned_slab:
            choosing += 0.8 + (0.4 + 0.006 * p) * slot_draws.mean()
        chance_of_a_change = min(redraw_chance + self.degree.mean() / 8, 1)
        return 1.5 + choosing + 6e-5 * p**2 * chance_of_a_change

    def _block_work(self, sizes: np.ndarray) -> np.ndarray:
        p, degree = len(self.degree), self.degree.mean()
        entries = sizes * (1 + np.minimum(degree, sizes / 2) / 2)
        flips = sizes**2 / 2 + 20 * len(self.groups) * (sizes / p) ** 2
        return 8 + sizes * p * (0.01 + 6e-5 * p) + flips * (0.6 + 1e-4 * entries**2)
