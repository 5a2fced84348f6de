"""Posterior means from long runs of NUTS, which are stored so that the gate need not repeat them.

Each test holds the recipe of its reference, and ``make references`` follows the recipes again.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytensor
import pytest
from helpers import assert_mean, mcse

FOLDER = Path(__file__).parent / "nuts_references"
LONG_RUN = {"draws": 5000, "tune": 1000, "chains": 4, "random_seed": 2009}


@dataclass
class NutsReference:
    means: dict
    errors: dict

    @classmethod
    def of(cls, request, model, recipe):
        """``recipe`` passes its keywords to ``sample``, and returns draws by name.

        The model's log density at one point is stored too, so that a changed model is noticed.
        """
        name = re.sub(r"\W+", "-", f"{request.path.stem} {request.node.name}".replace("test_", ""))
        path = FOLDER / f"{name.strip('-')}.json"
        log_density = _log_density_near_the_start(model)
        if request.config.getoption("--references"):
            with pytensor.config.change_flags(mode="NUMBA"):
                draws = {k: np.asarray(x, float) for k, x in recipe(**LONG_RUN).items()}
            stored = {
                "log_density": log_density,
                "means": {k: _rounded(x.mean(axis=(0, 1))) for k, x in draws.items()},
                "errors": {k: _rounded(mcse(x)) for k, x in draws.items()},
            }
            path.write_text(json.dumps(stored) + "\n")
        stored = json.loads(path.read_text())
        assert log_density == pytest.approx(stored["log_density"]), "The model has changed."
        return cls(stored["means"], stored["errors"])

    def assert_matches(self, draws):
        assert set(draws) == set(self.means)
        for name, values in draws.items():
            assert_mean(values, np.array(self.means[name]), np.array(self.errors[name]))


def _log_density_near_the_start(model):
    point = model.initial_point(0)
    for name, value in point.items():
        if value.ndim < 2 or value.shape[0] != value.shape[1]:  # A square matrix has constraints.
            point[name] = value + 0.1 * np.cos(np.arange(value.size)).reshape(value.shape)
    log_density = float(model.compile_logp()(point))
    assert np.isfinite(log_density)
    return log_density


def _rounded(values):
    return np.vectorize(lambda x: float(f"{x:.6g}"))(values).tolist()
