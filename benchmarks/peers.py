"""Run other programs on one core, and keep their slow answers in ``benchmarks/results``."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil

HERE = Path(__file__).parent
RESULTS = HERE / "results"
ONE_CORE = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def has_r_package(name: str) -> bool:
    """Whether Rscript is installed and can load the package."""
    command = ["Rscript", "-e", f"library({name})"]
    found = shutil.which("Rscript") is not None
    return found and subprocess.run(command, capture_output=True).returncode == 0


def watch(process: psutil.Popen) -> float:
    """Wait for a process. Return the peak MB of it and its children, shared pages counted once."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(x.memory_full_info().pss for x in [process, *process.children()]))
        time.sleep(0.25)
    if process.returncode:
        raise RuntimeError(f"{' '.join(process.args)} failed")
    return peak / 1e6


def run(command: list[str], folder: Path, fresh: bool = False) -> dict[str, np.ndarray]:
    """Return the matrices that ``command + [folder]`` writes, and its peak memory."""
    finished = folder / "megabytes.csv"
    if fresh or not finished.exists():
        folder.mkdir(parents=True, exist_ok=True)
        process = psutil.Popen([*command, str(folder)], env=ONE_CORE, stdout=subprocess.DEVNULL)
        finished.write_text(str(watch(process)))
    return {path.stem: np.loadtxt(path, delimiter=",") for path in folder.glob("*.csv")}


def run_on(
    data: np.ndarray, program: list[str], method: str, *settings: object, fresh: bool = False
) -> dict[str, np.ndarray]:
    """Run one method of ``program`` on a table."""
    folder = RESULTS / "runs" / hashlib.sha256(data.tobytes()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "data.csv").exists():
        np.savetxt(folder / "data.csv", data, delimiter=",")
    words = [str(setting) for setting in settings]
    command = [*program, method, str(folder / "data.csv"), *words]
    return run(command, folder / "-".join([method, *words]), fresh)


R = ["Rscript", str(HERE / "peers.R")]


def simulate(graph: str, p: int, n: int, edges: int, seed: int) -> dict[str, np.ndarray]:
    """A ``bdgraph.sim`` table with shuffled columns: its data, graph and covariance."""
    words = [str(word) for word in (graph, p, n, edges, seed)]
    return run([*R, "simulate", *words], RESULTS / "tables" / "-".join(words))
