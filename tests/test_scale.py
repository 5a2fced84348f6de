"""Passes over all pairs: in blocks, to files, and on a cluster."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import checked, hierarchy, noise
from hypothesis import given
from hypothesis import strategies as st

import bayescorr as bc
from bayescorr.cli import main
from bayescorr.pairwise import blocks
from bayescorr.pairwise.scores import Scores

# distributed leaves sockets for the garbage collector to close.
ON_CLUSTER = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def wide():
    data = noise(30, 1300)
    data.iloc[:, ::20] += 2 * noise(30, 1, 1).to_numpy()
    return data


@pytest.fixture(scope="module")
def wide_fit(wide):
    return hierarchy(wide)


@pytest.fixture
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


@given(st.integers(1, 30), st.booleans(), st.booleans())
def test_results_do_not_depend_on_the_block_size(block, holes, ties):
    data = noise(20, 23).round(0 if ties else 9).mask(noise(20, 23, 1) > (1 if holes else 9))
    scores = Scores.of(checked(data))
    source, target = np.triu_indices(23, 1)
    cells, workers = scores.cells(*scores.pairs(source, target)), blocks.Workers(block=block)
    counts = blocks.histogram(scores, workers).ravel()
    np.testing.assert_array_equal(counts, np.bincount(cells, minlength=len(counts)))
    found = blocks.find(scores, counts > 0, workers)
    np.testing.assert_array_equal(found[:, np.lexsort(found[1::-1])], [source, target, cells])
    assert (blocks.variable_sums(scores, np.ones(len(counts)), workers) == 22).all()


def test_pairwise_correlations_are_those_of_the_shared_samples():
    data = noise(20, 6).mask(noise(20, 6, 1) > 0.6) + 100
    r, _ = Scores.of(checked(data, marginals="normal")).tile(slice(None), slice(None))
    np.testing.assert_allclose(r, data.corr(), atol=1e-10)


def test_nothing_holds_all_pairs_and_what_would_is_refused():
    data = noise(10, 15_000)
    tracemalloc.start()
    fit = hierarchy(data)
    assert bc.edges(fit).empty and len(bc.neighbors(fit, "v0")) == 14_999
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15_000**2
    with pytest.raises(ValueError, match=r"112,492,500 rows.*edges\(fit\)"):
        bc.pairs(fit)


@pytest.mark.parametrize("name", ["edges.csv", "edges.parquet"])
def test_edges_stream_in_order(wide_fit, name, tmp_path, monkeypatch):
    expected = bc.edges(wide_fit)
    monkeypatch.setattr("bayescorr.posteriors.ranking.BATCH_ROWS", 500)
    assert bc.write_edges(wide_fit, tmp_path / name) == len(expected) > 2000
    read = pd.read_csv if name.endswith("csv") else pd.read_parquet
    pd.testing.assert_frame_equal(read(tmp_path / name), expected)
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_too_many_edges_are_refused_and_the_old_file_stays(wide_fit, tmp_path, monkeypatch):
    (tmp_path / "edges.csv").write_text("old")
    monkeypatch.setattr("bayescorr.results.export.MAX_STREAMED_EDGES", 10)
    with pytest.raises(ValueError, match="Raise min_strength"):
        bc.write_edges(wide_fit, tmp_path / "edges.csv")
    assert (tmp_path / "edges.csv").read_text() == "old"


@ON_CLUSTER
def test_a_cluster_gives_the_same_result(wide, wide_fit, client, tmp_path):
    fit, expected = hierarchy(wide, client=client), bc.edges(wide_fit)
    pd.testing.assert_frame_equal(bc.edges(fit, client=client), expected)
    for _ in range(2):
        bc.write_edges(fit, tmp_path / "edges.parquet", client=client)
    assert len(list((tmp_path / "edges.parquet").iterdir())) == 3
    tables = pd.read_parquet(tmp_path / "edges.parquet"), expected
    pd.testing.assert_frame_equal(
        *(x.sort_values(["source", "target"], ignore_index=True) for x in tables)
    )


@ON_CLUSTER
def test_the_command_takes_a_scheduler(wide, client, tmp_path):
    wide.iloc[:, :100].to_csv(tmp_path / "wide.csv")
    command = ["hierarchy", str(tmp_path / "wide.csv"), "--seed", "1", "--draws", "100", "--out"]
    assert not main([*command, str(tmp_path / "here")])
    assert not main([*command, str(tmp_path / "there"), "--scheduler", client.scheduler.address])
    here, there = (pd.read_csv(tmp_path / out / "edges.csv") for out in ("here", "there"))
    assert len(here) and any(
        client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    )
    pd.testing.assert_frame_equal(here, there)


@ON_CLUSTER
def test_a_worker_that_dies_midway_loses_nothing(wide, client, tmp_path):
    def count_or_die(scores, stripe, marker):
        if stripe.start == 640 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return blocks.stripe_pairs(scores, stripe, np.arange(2 * 65_499) % 1000 == 0)

    scores, marker = Scores.of(checked(wide)), tmp_path / "died"
    remote = list(blocks.Workers(client, block=128).map(count_or_die, scores, marker))
    assert marker.exists()
    np.testing.assert_equal(
        remote, list(blocks.Workers(block=128).map(count_or_die, scores, marker))
    )
