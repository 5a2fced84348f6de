"""A default selection fit carries on while its edges are unsettled."""

from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import assert_mean, chain, selection
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bayescorr as bc
from bayescorr.convergence import MAX_DISAGREEMENT, _disagreement, _second_fits
from bayescorr.diagnostics import exact_precision, exact_selection
from bayescorr.fitting import settling
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.selection.precision.groups import edge_groups

DEFAULT = {"draws": 500, "tune": None}
SMALL = chain(9, 4, rho=0.8)


@pytest.fixture
def unsettled(monkeypatch):
    monkeypatch.setattr(settling, "AIMS", ((0.001, 1e6),))
    monkeypatch.setattr(settling, "_patience", lambda chains: 1.0)


def test_an_easy_table_takes_one_run():
    assert selection(chain(200, 4), **DEFAULT)["tuning"]["effort"] == 1


@pytest.mark.parametrize(
    ("zeros", "exact"), [("W", partial(exact_precision, eta=None)), ("L", exact_selection)]
)
def test_longer_chains_are_exact_repeatable_and_carried_on(unsettled, zeros, exact):
    fit, again = (
        selection(SMALL, marginals="normal", zeros=zeros, cores=k, **DEFAULT) for k in (1, 2)
    )
    assert fit["tuning"]["effort"] > 2 and fit.posterior["psi"].shape == (2, 500)
    assert fit.posterior["psi"].equals(again.posterior["psi"])
    draws = bc.pair_draws(fit, bc.pairs(fit)).posterior["partial"]
    assert_mean(draws, np.asarray(exact(SMALL)["partial"]), 0.002)
    work = bc.extend(fit, 20, cores=1, progressbar=False).sample_stats["work"]
    assert work[:, -1].mean() == pytest.approx(work[:, 499].mean(), rel=0.5)


@pytest.mark.parametrize("keywords", [{"tune": 100}, {"draws": 100}])
def test_a_run_of_a_set_length_is_left_alone(unsettled, keywords):
    assert selection(SMALL, **DEFAULT | keywords)["tuning"]["effort"] == 1


@pytest.mark.parametrize("steps", [605, 700])
def test_an_interrupted_run_leaves_the_one_before(unsettled, monkeypatch, steps):
    step = SelectionStep.step

    def interrupted(self, point):
        if self.steps_taken == steps:
            raise KeyboardInterrupt
        return step(self, point)

    monkeypatch.setattr(SelectionStep, "step", interrupted)
    fit = selection(SMALL, **DEFAULT)
    assert fit.posterior["psi"].shape == (2, 500) and fit["tuning"]["effort"] == 1
    assert fit.attrs["interrupted"]
    assert bc.extend(fit, 5, cores=1, progressbar=False).attrs["interrupted"]


def test_an_interrupted_extension_says_so(selection_fit, monkeypatch):
    step, steps = SelectionStep.step, count()

    def interrupted(self, point):
        if next(steps) == 130:
            raise KeyboardInterrupt
        return step(self, point)

    assert not bc.extend(selection_fit, 5, progressbar=False).attrs["interrupted"]
    monkeypatch.setattr(SelectionStep, "step", interrupted)
    longer = bc.extend(selection_fit.sel(chain=[0]), 200, progressbar=False)
    assert longer.attrs["interrupted"] and longer.posterior.sizes["draw"] == 480


@given(st.floats(0, 1), st.booleans(), st.floats(1e5, 1e8))
def test_the_chains_grow_until_they_are_settled_or_the_budget_is_spent(disagreement, ok, spent):
    growth = settling.next_growth(SimpleNamespace(disagreement=disagreement, ok=ok), spent)
    (aim, budget), least = settling.AIMS[-1], settling.LEAST_GROWTH
    if ok and disagreement > MAX_DISAGREEMENT:  # Only a wide fit with a settled list is both.
        assert growth is None
    elif (disagreement > aim or not ok) and least * spent < budget:
        assert growth >= least
    if ok and disagreement <= settling.AIMS[0][0]:
        assert growth is None
    assert growth is None or growth * spent <= budget * 1.001


@pytest.mark.parametrize("edges", [1, 30, 5000])
def test_the_disagreement_bounds_that_of_two_fits_at_any_size(edges):
    batches = np.random.default_rng(0).normal(0, 0.1, (120, 4, 5, edges))
    stated = np.median([_disagreement(list(_second_fits(x))) for x in batches[:15]])
    actual = np.abs(np.diff(batches.mean(axis=(1, 2)), axis=0)).max(axis=1)
    assert stated == pytest.approx(np.quantile(actual, 0.95), rel=0.2)


def test_edges_that_flip_together_are_grouped_if_they_touch():
    first, second = np.random.default_rng(0).random((2, 400)) < 0.5
    links = sparse.csr_array(np.array([first, ~first, first, second]))
    (group,) = edge_groups(links, np.array([[0, 1], [0, 2], [5, 6], [1, 2]]))
    assert group[group[:, 0] >= 0].tolist() in ([[0, 1], [0, 2]], [[0, 2], [0, 1]])


@pytest.mark.parametrize("effort", [0, np.nan, [1, 2], 1e6])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(ValueError, match="effort must be"):
        SelectionStep(model=bc.models.selection_model(SMALL), effort=effort)
