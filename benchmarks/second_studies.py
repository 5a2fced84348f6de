"""``plan`` and ``difference_test`` on real samples, and ``preservation`` beside WGCNA.

python benchmarks/second_studies.py plan FOLDER      pilots of 12 and 24 leukaemias
python benchmarks/second_studies.py halves FOLDER    random halves, which do not differ
python benchmarks/second_studies.py livers FOLDER    the edges of one half in the other
python benchmarks/second_studies.py modules          planted and lost modules
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from real_tables import most_variable

import bayescorr as bc
from bayescorr.registry import posterior_of

SHORT = {"draws": 200, "tune": 150, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}


def forecasts(folder: Path, repeats: int = 12) -> pd.DataFrame:
    """Each study's samples are other ones than its pilot's."""
    leukaemia, rng, rows = bc.read_table(folder / "ALL.csv.gz"), np.random.default_rng(0), []
    for model, fit_of, count in (
        ("hierarchy", bc.fit_hierarchy, repeats),
        ("selection", bc.fit_selection, 4),
    ):
        for _ in range(count):
            some = leukaemia.sample(1000, axis=1, random_state=rng)
            data = (some if model == "hierarchy" else most_variable(some, 25)).sample(
                frac=1, random_state=rng
            )
            actual = {n: len(bc.edges(fit_of(data[-n:], **SHORT))) for n in (48, 96)}
            for pilot in (12, 24):
                fit, start = fit_of(data[:pilot], **SHORT), time.process_time()
                found = bc.plan(fit, list(actual), cores=1, progressbar=False).assign(actual=actual)
                found["holds"] = found["actual"].between(found["edges_low"], found["edges_high"])
                found["CPU s"] = time.process_time() - start
                rows.append(found.reset_index().assign(model=model, pilot=pilot))
    groups = pd.concat(rows).groupby(["model", "pilot", "n"])
    medians = groups[["actual", "edges", "edges_low", "edges_high", "CPU s"]].median()
    return groups[["holds", "informative"]].mean().join(medians).round(2)


def livers(folder: Path, repeats: int = 3) -> pd.DataFrame:
    """``replication`` of 250 genes in the other half of the mice, and in rows from the fit."""
    probes = pd.read_csv(folder / "mouse_liver.csv.gz", index_col=0).filter(regex="^F2").T
    data, rng, rows = most_variable(probes.dropna(axis=1), 250), np.random.default_rng(0), []
    for _ in range(repeats):
        mice = data.sample(frac=1, random_state=rng)
        first, second = mice[: len(mice) // 2], mice[len(mice) // 2 :]
        fit = bc.fit_selection(first, independent=True, **SHORT)
        truth = posterior_of(fit).correlation_draws(2)[-1]
        drawn = rng.multivariate_normal(np.zeros(len(truth)), truth, len(second))
        simulated = pd.DataFrame(drawn, columns=data.columns)
        for name, other in (("the other half", second), ("simulated", simulated)):
            found = bc.replication(fit, other)
            rows.append({"study": name} | found.attrs | {"differs": found["differs"].sum()})
    return pd.DataFrame(rows).round()


def halves(folder: Path, repeats: int = 20) -> dict[str, float]:
    """The share of tests that reject at 5%."""
    rng, items = np.random.default_rng(0), bc.read_table(folder / "bfi.csv").iloc[:, :10]
    leukaemia = bc.read_table(folder / "ALL.csv.gz").iloc[:, ::4]
    cases = {
        "3,157 probes": (bc.fit_hierarchy, leukaemia, lambda x: x),
        "items": (bc.fit_selection, items, lambda x: x),
        "items, one half with a floor": (bc.fit_selection, items, lambda x: x.clip(lower=3)),
    }
    found = {}
    for name, (fit_of, data, change) in cases.items():
        p_values = []
        for _ in range(repeats):
            rows = data.sample(min(len(data), 600), random_state=rng)
            fits = [
                fit_of(x, **SHORT | {"draws": 60, "tune": 40})
                for x in (rows[::2], change(rows[1::2]))
            ]
            p_values.append(bc.difference_test(*fits, shuffles=99)["p_value"])
        found[name] = float(np.mean(np.array(p_values) <= 0.05))
    return found


def two_cohorts(seed: int, sizes: list[int], n: int = 40) -> tuple[list[np.ndarray], np.ndarray]:
    """Every second module is lost in the second cohort, and the others are weakened."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes) + 1), [sum(sizes), *sizes])
    loadings, tables = rng.uniform(0.5, 0.9, len(labels)) * (labels > 0), []
    for kept in (1, rng.uniform(0.5, 1, len(sizes) + 1)[labels] * (labels % 2)):
        shared = rng.standard_normal((n, len(sizes) + 1))[:, labels] * loadings * kept
        noise = np.sqrt(1 - (loadings * kept) ** 2) * rng.standard_normal((n, len(labels)))
        tables.append(shared + noise + 0.3 * rng.standard_normal((n, 1)))
    return tables, labels


def modules(seeds: int = 2) -> pd.DataFrame:
    rows = []
    for seed in range(seeds):
        (first, second), labels = two_cohorts(seed, [100, 100, 60, 60, 30, 30, 15, 15, 10, 10])
        start, truth = time.process_time(), np.arange(1, labels.max() + 1) % 2 == 1
        sets = {k: np.flatnonzero(labels == k) for k in range(1, labels.max() + 1)}
        calls = {
            "ours": bc.preservation(bc.fit_hierarchy(first, **SHORT), second, sets)["preserved"]
        }
        seconds = {"ours": time.process_time() - start}
        run = peers.run_on(np.vstack([labels, first, second]), peers.R, "preservation", fresh=True)
        for cut in (2, 10):
            calls[f"WGCNA, Z > {cut}"], seconds[f"WGCNA, Z > {cut}"] = (
                run["z"] > cut,
                float(run["seconds"]),
            )
        for name, called in calls.items():
            found = {
                "kept": np.mean(np.asarray(called)[truth]),
                "lost": np.mean(np.asarray(called)[~truth]),
            }
            rows.append({"method": name, "CPU s": seconds[name]} | found)
    return pd.DataFrame(rows).groupby("method").mean().round(2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    bc.fit_hierarchy(bc.simulate("ar1", 50, 4, 0)[0], **SHORT)  # Loads the kernels.
    task, *where = sys.argv[1:]
    found = {"plan": forecasts, "halves": halves, "livers": livers, "modules": modules}[task](
        *map(Path, where)
    )
    print(found.to_string() if isinstance(found, pd.DataFrame) else found)
