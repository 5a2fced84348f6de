"""A default selection fit carries on, with more effort, while its edges are unsettled."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_mean, chain, selection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bayescorr as bc
from bayescorr.diagnostics import exact_selection
from bayescorr.diagnostics.convergence import Verdict
from bayescorr.fitting import stages
from bayescorr.samplers import SelectionStep

DEFAULT = {"draws": 500, "tune": None}
SMALL = chain(9, 4, rho=0.8)


@pytest.fixture
def unsettled(monkeypatch):
    monkeypatch.setattr(stages, "SETTLED_ERROR", 0.0)
    monkeypatch.setattr(stages, "WANTED_ERROR", 0.007)


@pytest.fixture(scope="module")
def long_chain():
    return selection(chain(200, 14), draws=20)


def verdict_with(errors):
    names = [f"v{k}" for k in range(14)]
    edges = {"source": names[:-1], "target": names[1:], "probability": 0.9, "error": errors}
    return Verdict("", [], "", pd.DataFrame({"r_hat": [1.0], "ess": [900]}), pd.DataFrame(edges))


def test_an_easy_table_takes_one_stage():
    assert (selection(SMALL, **DEFAULT)["tuning"]["effort"] == 1).all()


def test_later_stages_are_exact_repeatable_and_carried_on(unsettled):
    fit, again = (selection(SMALL, marginals="normal", **DEFAULT) for _ in range(2))
    assert fit["tuning"]["effort"].min() > 2 and fit.posterior["psi"].shape == (2, 500)
    assert fit.posterior["psi"].equals(again.posterior["psi"])
    partial = bc.pair_draws(fit, bc.pairs(fit)).posterior["partial"]
    assert_mean(partial, np.asarray(exact_selection(SMALL)["partial"]), 0.002)
    work = bc.extend(fit, 20, cores=1, progressbar=False).sample_stats["work"]
    assert work[:, -1].mean() == pytest.approx(work[:, 0].mean(), rel=0.5)


@pytest.mark.parametrize("keywords", [{"tune": 100}, {"draws": 100}])
def test_a_run_of_a_set_length_is_left_alone(unsettled, keywords):
    assert (selection(SMALL, **DEFAULT | keywords)["tuning"]["effort"] == 1).all()


@pytest.mark.parametrize("steps", [10, 200])
def test_an_interrupted_stage_leaves_the_one_before(unsettled, monkeypatch, steps):
    step = SelectionStep.step

    def interrupted(self, point):
        if self.effort.max() > 1 and self.steps_taken == steps:
            raise KeyboardInterrupt
        return step(self, point)

    monkeypatch.setattr(SelectionStep, "step", interrupted)
    fit = selection(SMALL, **DEFAULT)
    assert fit.posterior["psi"].shape == (2, 500) and (fit["tuning"]["effort"] == 1).all()


def test_effort_goes_to_the_slow_edge_and_those_around_it(long_chain):
    effort = stages.more_effort(long_chain, verdict_with([0.16] + 12 * [0.01]), 0)
    assert effort[0] == effort[1] == pytest.approx(16)
    assert (np.diff(effort[1:7]) < 0).all() and (effort[6:] == 1).all()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.lists(st.floats(0, 0.5), min_size=13, max_size=13), st.floats(0.95, 1.01))
def test_effort_only_grows_and_keeps_to_the_budget(long_chain, errors, share):
    spent = share * stages.BUDGET
    effort = stages.more_effort(long_chain, verdict_with(errors), spent)
    if effort is not None:
        assert max(errors) > stages.SETTLED_ERROR and effort.min() >= 1
        assert spent + effort.mean() * long_chain.sample_stats["work"].mean() <= stages.BUDGET + 1


@pytest.mark.parametrize("effort", [0, np.nan, [1, 2], 1e6])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(ValueError, match="effort must be"):
        SelectionStep(model=bc.models.selection_model(SMALL), effort=effort)
