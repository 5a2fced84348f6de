"""The silent ways to get a step method wrong."""

import copy

import cloudpickle
import numpy as np
import pytest
from helpers import chain, sample

from bayescorr import models, samplers

DATA = chain(20, 4)
MODELS = {
    "normal parent": lambda: models.hierarchy_model(DATA, parent="normal", explicit=True),
    "mixture parent": lambda: models.hierarchy_model(DATA),
    "selection": lambda: models.selection_model(DATA, marginals="normal"),
    "copula": lambda: models.selection_model(DATA, marginals="copula"),
    "zeros in L": lambda: models.selection_model(DATA, marginals="copula", zeros="L"),
    "unit scale": lambda: models.selection_model(DATA, scale="unit"),
}
STEPS = {"normal parent": samplers.BetaGridStep, "mixture parent": samplers.ParentWeightsStep}


@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
@pytest.mark.parametrize("name", MODELS)
def test_one_seed_gives_the_same_draws_on_one_core_and_in_other_processes(name):
    """Spawned processes get a pickled step. They are slow to start, so most steps are forked."""
    model = MODELS[name]()
    step = STEPS.get(name, samplers.SelectionStep)(model=model)
    model, copied = cloudpickle.loads(cloudpickle.dumps((model, step)))
    ways = [{"cores": 1}, {"cores": 2, "mp_ctx": "fork", "step": copied}]
    if name == "copula":
        ways.append({"cores": 2, "mp_ctx": "spawn"})
    first, *others = (sample(model, 20, tune=20, **way).posterior.to_dataset() for way in ways)
    assert all(first.equals(other) for other in others)
    assert not any(x[0].drop_vars("chain").equals(x[1].drop_vars("chain")) for x in first.values())


@pytest.mark.parametrize("name", MODELS)
def test_a_step_leaves_its_point_alone_and_keeps_its_form(name):
    model = MODELS[name]()
    step = STEPS.get(name, samplers.SelectionStep)(model=model, rng=0)
    point = model.initial_point()
    for _ in range(3):
        before = copy.deepcopy(point)
        new, _ = step.step(point)
        np.testing.assert_equal(point, before)
        assert [(k, x.shape, x.dtype) for k, x in new.items()] == [
            (k, x.shape, x.dtype) for k, x in before.items()
        ]
        point = new
