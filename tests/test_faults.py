"""Nothing is lost when things go wrong, and wrong arguments are named."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pandas as pd
import pytensor
import pytest
from helpers import hierarchy
from threadpoolctl import threadpool_info, threadpool_limits

import bayescorr as bc
from bayescorr import writing
from bayescorr.numerics.compiled import kernel
from bayescorr.progress import plain_interrupts


def test_a_loaded_fit_can_be_saved_over_its_file(fit):
    bc.save(fit, "fit.nc")
    loaded = bc.load("fit.nc")
    bc.save(loaded, "fit.nc")
    again = bc.load("fit.nc")
    Path("fit.nc").write_bytes(Path("fit.nc").read_bytes()[:5000])
    pd.testing.assert_frame_equal(bc.pairs(again), bc.pairs(fit))
    with pytest.raises(ValueError, match="cut short"):
        bc.load("fit.nc")


def test_a_full_disk_leaves_the_earlier_fit(hierarchy_fit, tmp_path):
    resource = pytest.importorskip("resource")
    Path("fit.nc").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            bc.save(hierarchy_fit, "fit.nc")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_what_a_killed_run_left_is_visible_and_goes_with_the_next(tmp_path):
    dead, alive = (tmp_path / f"{writing.UNFINISHED}{x}-a" for x in (2**22 + 1, os.getppid()))
    dead.mkdir()
    alive.mkdir()
    with writing.staged(tmp_path):
        assert not any(path.name.startswith(".") for path in tmp_path.iterdir())
    assert list(tmp_path.iterdir()) == [alive]


def test_a_plain_script_works_where_processes_are_spawned():
    Path("script.py").write_text(
        "import multiprocessing; multiprocessing.set_start_method('spawn')\n"
        "import bayescorr as bc\n"
        "print('started')\n"
        "data = bc.simulate('ar1', 50, 4, 0)[0]\n"
        "for fit_of in (bc.fit_hierarchy, bc.fit_selection):\n"
        "    assert len(bc.edges(fit_of(data, cores=2, draws=50)))\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, timeout=600)
    assert (done.returncode, done.stdout.split()) == (0, [b"started"])


def test_kernels_work_without_a_folder_for_their_cache(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert kernel(lambda x: x + 1)(1) == 2


def test_fits_in_threads_leave_blas_the_log_and_pytensor_as_they_were(data):
    def state():
        threads = [x["num_threads"] for x in threadpool_info()]
        return logging.getLogger("pymc").level, threads, pytensor.config.mode

    hierarchy(data, draws=20)
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = state()
        list(pool.map(lambda draws: hierarchy(data, draws=draws), (20, 200, 60)))
        assert state() == before


def test_an_interrupt_that_numba_has_wrapped_is_an_interrupt():
    with pytest.raises(KeyboardInterrupt), plain_interrupts():
        raise SystemError from KeyboardInterrupt()


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (bc.edges, {"fdr": None}),
        (bc.edges, {"min_strength": "0.3"}),
        (bc.hubs, {"top": -1}),
        (bc.hubs, {"by": "size"}),
        (bc.modules, {"repeats": -1}),
        (bc.modules, {"min_size": 0}),
        (bc.evidence, {"threshold": None}),
        (bc.centrality, {"ci_prob": 95}),
        (bc.held_out, {"folds": -2}),
        (bc.plots.network, {"max_edges": -1}),
        (bc.plots.network, {"labels": -1}),
        (bc.plots.centrality, {"top": 0}),
        (bc.diagnostics.posterior_predictive, {"draws": -1}),
        (lambda fit, **x: bc.bagged_ranks(fit, "v0", **x), {"repeats": -1}),
        (lambda fit, **x: bc.plots.intervals(fit, "v0", **x), {"top": -1}),
    ],
)
def test_a_wrong_argument_is_named(hierarchy_fit, function, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        function(hierarchy_fit, **keywords)


def test_one_variable_has_no_pairs(fit):
    for function in (bc.pairs, bc.edges, bc.evidence):
        assert function(fit, variables=["v0"]).empty
