"""What holds for every test and every example."""

import gc
from collections.abc import Iterator
from functools import partialmethod
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pymc as pm
import pytensor
import pytest

from bayescorr.fitting import sampling, settling

SHALLOW_TREES = {"max_treedepth": 3, "early_max_treedepth": 3}


def pytest_collection_finish() -> None:
    """The garbage collector would search all that has been imported, again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--long", action="store_true", help="run the calibrations at full length")
    parser.addoption("--references", action="store_true", help="store the NUTS references anew")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """``--long`` runs the long tests, and those whose replicates it multiplies."""

    def is_wanted(item: pytest.Item) -> bool:
        is_long = item.get_closest_marker("long") is not None
        if config.getoption("--long"):
            return is_long or "replicates" in getattr(item, "fixturenames", ())
        return not is_long

    items[:] = filter(is_wanted, items)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Run in an empty folder, and draw on no screen."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _interpreted_graphs(request: pytest.FixtureRequest) -> Iterator[None]:
    """PyTensor takes longer to compile a graph than most tests take to interpret it."""
    compiled = request.node.get_closest_marker("compiled")
    with pytensor.config.change_flags(mode="NUMBA" if compiled else "FAST_COMPILE"):
        yield


@pytest.fixture(autouse=True)
def _short_examples(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """The examples show how to call a fit, so short chains will do for them.

    Those in docstrings print results, and so get more draws than the manual and the notebooks.
    """
    if isinstance(request.node, pytest.DoctestItem):
        most_draws = 100
    elif request.path.name == "test_docs.py":
        most_draws = 25
    else:
        return

    def shorten(self: sampling.Sampling) -> None:
        vars(self).update(draws=min(self.draws, most_draws), chains=min(self.chains, 2))
        vars(self).update(tune=min(self.tune or 100, most_draws))

    def sample_briefly(draws: int = most_draws, **keywords: Any) -> Any:
        tune = min(keywords.get("tune") or 100, most_draws)
        return sample(min(draws, most_draws), **keywords | {"tune": tune, "cores": 1})

    sample = pm.sample
    monkeypatch.setattr(settling, "AIMS", ())
    monkeypatch.setattr(sampling.Sampling, "__post_init__", shorten)
    monkeypatch.setattr(pm, "sample", sample_briefly)
    monkeypatch.setattr(pm.NUTS, "__init__", partialmethod(pm.NUTS.__init__, **SHALLOW_TREES))
