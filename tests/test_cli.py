"""The command, from file to files."""

import subprocess
import sys

import arviz as az
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import chain, edge_set, noise

import bayescorr as bc
from bayescorr.cli import main

FILES = {"edges.csv", "fit.nc", "network.png", "network.graphml"}
NAMES = ["=SUM(A1)", "<b>&", "$x$", "NA", "a\x07b"]
pytestmark = pytest.mark.filterwarnings("default::bayescorr.messages.DataWarning")


def run(command, path, out, *options):
    return main([command, str(path), "--out", str(out), "--seed", "1", "--draws", "200", *options])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def table(tmp_path):
    chain(100, 5).set_axis(NAMES, axis=1).to_csv(tmp_path / "table.csv", index_label="sample")
    return tmp_path / "table.csv"


def test_help_does_not_import_pymc():
    command = [sys.executable, "-X", "importtime", "-m", "bayescorr", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "hierarchy" in done.stdout and "pymc" not in done.stderr and "numpy" not in done.stderr


@pytest.mark.parametrize("command", ["hierarchy", "selection"])
def test_a_run_writes_four_files_in_which_names_stay_text(command, table, tmp_path, capsys):
    assert run(command, table, tmp_path / "out") == 0
    said = capsys.readouterr().out
    assert "100 samples x 5 variables" in said and "Converged." in said and "normal margins" in said
    assert set(contents(tmp_path / "out")) == FILES
    written = pd.read_csv(tmp_path / "out/edges.csv", keep_default_na=False)
    assert {*written["source"], *written["target"]} == {"'=SUM(A1)", *NAMES[1:]}
    edges = bc.edges(az.from_netcdf(tmp_path / "out/fit.nc"))
    assert edge_set(written.replace("'=SUM(A1)", NAMES[0])) == edge_set(edges)
    graph = nx.read_graphml(tmp_path / "out/network.graphml")
    assert set(graph) == {*NAMES[:4], r"a\x07b"} and len(graph.edges) == len(edges)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sample,a,b,c\nx,1,2,3\ny,2,3,5\n", [], "At least 4 samples"),
        (None, ["--fdr", "5"], "fdr"),
        (None, ["--exclude", "nothing"], "no variable 'nothing'"),
        (None, ["--covariates", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_old_results(
    text, options, message, table, tmp_path, capsys
):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/edges.csv").write_text("old")
    if text:
        table.write_text(text)
    assert run("hierarchy", table, tmp_path / "out", *options) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert contents(tmp_path / "out") == {"edges.csv": b"old"}


def test_a_failure_while_writing_replaces_nothing(table, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    (tmp_path / "out").mkdir()
    (tmp_path / "out/edges.csv").write_text("old")
    monkeypatch.setattr("bayescorr.cli.analysis.write_graphml", full_disk)
    assert run("hierarchy", table, tmp_path / "out") == 1
    assert contents(tmp_path / "out") == {"edges.csv": b"old"}


def test_covariates_and_prior_edges_from_files(tmp_path):
    batch = np.arange(40) % 2
    data = noise(40, 6) + 5 * batch[:, None]
    data.T.to_csv(tmp_path / "table.csv", index_label="gene")
    pd.DataFrame({"batch": np.array(["a", "b"])[batch]}, data.index)[::-1].to_csv(
        tmp_path / "batch.csv"
    )
    (tmp_path / "prior.csv").write_text("source,target,probability\nv0,v1,1\n")
    options = [
        "--covariates",
        str(tmp_path / "batch.csv"),
        "--prior-edges",
        str(tmp_path / "prior.csv"),
    ]
    assert (
        run(
            "selection", tmp_path / "table.csv", tmp_path / "out", *options, "--min-strength", "0.4"
        )
        == 0
    )
    assert pd.read_csv(tmp_path / "out/edges.csv").empty
    assert bc.pairs(az.from_netcdf(tmp_path / "out/fit.nc"))["p_link"][0] == 1


def test_the_demo_recovers_the_pathway(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "Hierarchy (converged)" in said and "Selection (converged): found 7 of 7" in said
    assert {path.name for path in tmp_path.iterdir()} >= FILES
