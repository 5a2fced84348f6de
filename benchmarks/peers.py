"""Run other programs on one core, and keep their slow answers in ``benchmarks/results``."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RESULTS = HERE / "results"
ONE_CORE = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def has_r_package(name: str) -> bool:
    """Whether Rscript is installed and can load the package."""
    command = ["Rscript", "-e", f"library({name})"]
    found = shutil.which("Rscript") is not None
    return found and subprocess.run(command, capture_output=True).returncode == 0


def run(command: list[str], folder: Path, fresh: bool = False) -> dict[str, np.ndarray]:
    """Return the matrices that ``command + [folder]`` writes, and its peak memory in MB."""
    finished = folder / "megabytes.csv"
    if fresh or not finished.exists():
        folder.mkdir(parents=True, exist_ok=True)
        process = subprocess.Popen([*command, str(folder)], env=ONE_CORE, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{' '.join(command)} failed")
        finished.write_text(str(usage.ru_maxrss / 1024))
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
