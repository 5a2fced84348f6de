"""Call every kernel again with arguments that it really got, after spoiling some of their numbers.

``test_kernels`` runs this file in a process in which numba checks every index.
"""

import contextlib
import copy
import faulthandler
import importlib
import pkgutil
from collections import defaultdict

import every_kernel
import numba
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher

import bayescorr
from bayescorr.samplers.selection.cholesky import moves as cholesky_moves

DEGENERATE = [np.nan, np.inf, -np.inf, 0.0, -1.0, 1.0, 1e-300, 1e300]
SAFE_REFUSALS = (ValueError, ZeroDivisionError)


def modules():
    found = pkgutil.walk_packages(bayescorr.__path__, "bayescorr.")
    return [importlib.import_module(module.name) for module in found]


def is_called_from_python(value):
    return isinstance(value, Dispatcher) and not value.targetoptions.get("no_cpython_wrapper")


def kernels():
    return {x for module in modules() for x in vars(module).values() if is_called_from_python(x)}


def recorded_calls():
    """The arguments of some calls of each kernel, from the start of a chain to its end."""
    calls, counts, wanted = defaultdict(list), defaultdict(int), kernels()

    def record(kernel, arguments):
        counts[kernel] += 1
        if counts[kernel] < 4 or counts[kernel] % 17 == 0:
            calls[kernel].append(copy.deepcopy(arguments))

    class Recording(type(next(iter(wanted)))):
        def __call__(self, *arguments):
            record(self, arguments)
            return super().__call__(*arguments)

    for kernel in wanted:
        kernel.__class__ = Recording
    for analysis in every_kernel.ANALYSES:
        every_kernel.run(analysis)
    cholesky_moves.DENSE_VARIABLES = 0  # Wide tables keep the covariance in another form.
    every_kernel.run(every_kernel.zeros_in_l)
    for kernel in wanted:
        kernel.__class__ = Recording.__base__
    missed = [kernel.__name__ for kernel in wanted - set(calls)]
    assert not missed, f"every_kernel.py does not call {missed}."
    return calls


def spoiled(rng, value, degenerate, share):
    """A copy, in which each float array has this chance to get degenerate entries.

    Single numbers stay. They are settings and counts of rows, which no value of the data changes.
    """
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        parts = []
        for name, part in zip(value._fields, value, strict=True):
            allowed = [np.nan] if name == "block_rates" else degenerate  # Not endless moves.
            parts.append(spoiled(rng, part, allowed, share))
        return type(value)(*parts)
    value = copy.deepcopy(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and rng.random() < share:
        chosen = rng.random(value.shape) < rng.choice([0.05, 0.3, 1])
        with np.errstate(over="ignore"):
            value[chosen] = rng.choice(degenerate, chosen.sum())
    return value


def main():
    assert numba.config.BOUNDSCHECK
    calls = recorded_calls()
    faulthandler.dump_traceback_later(60, exit=True)  # A kernel must not loop for ever either.

    @settings(
        max_examples=120,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        seed=st.integers(0, 2**32),
        degenerate=st.lists(st.sampled_from(DEGENERATE), min_size=1, max_size=3),
        share=st.sampled_from([0.05, 0.2, 0.6]),
    )
    def no_index_is_out_of_bounds(seed, degenerate, share):
        rng = np.random.default_rng(seed)
        for kernel, recorded in calls.items():
            given_arguments = recorded[rng.integers(len(recorded))]
            arguments = [spoiled(rng, x, degenerate, share) for x in given_arguments]
            # The second call starts from what the first has left behind.
            for _ in range(2):
                with contextlib.suppress(*SAFE_REFUSALS):
                    kernel(*arguments)

    no_index_is_out_of_bounds()


if __name__ == "__main__":
    main()
