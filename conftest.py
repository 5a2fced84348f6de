"""Every test and every example runs in a folder of its own, and draws on no screen."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from bayescorr.fitting import sampling, settling


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _short_examples(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """The examples show how to call a fit, so two chains of a set length will do for them."""
    if isinstance(request.node, pytest.DoctestItem) or request.path.name == "test_docs.py":
        monkeypatch.setattr(settling, "AIMS", ())
        monkeypatch.setattr(
            sampling.Sampling, "__post_init__", lambda x: vars(x).update(chains=min(x.chains, 2))
        )
