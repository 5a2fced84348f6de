"""Keywords mean the same everywhere, and a fit can hold several networks."""

import inspect
from dataclasses import fields

import pandas as pd
import pymc as pm
import pytest
from helpers import SHORT, chain, hierarchy, selection

import bayescorr as bc
from bayescorr.data.design import Design
from bayescorr.fitting.sampling import Sampling
from bayescorr.models.hierarchy import HierarchyPrior
from bayescorr.models.selection_prior import SelectionPrior

TAKING_A_TABLE = {
    bc.fit_hierarchy: HierarchyPrior,
    bc.models.hierarchy_model: HierarchyPrior,
    bc.fit_selection: SelectionPrior,
    bc.models.selection_model: SelectionPrior,
    bc.fit_independence: Design,
    bc.fit_lkj: Design,
}


@pytest.mark.parametrize("function", TAKING_A_TABLE, ids=lambda function: function.__name__)
def test_keywords_are_explicit_and_have_the_shared_defaults(function):
    parameters = inspect.signature(function).parameters
    assert all(x.kind != x.VAR_KEYWORD and x.annotation != x.empty for x in parameters.values())
    assert {x.name for x in fields(Design)} - set(parameters) <= {"against", "depth", "causes"}
    for field in (x for kind in (Design, Sampling, TAKING_A_TABLE[function]) for x in fields(kind)):
        assert field.name not in parameters or parameters[field.name].default == field.default


def test_a_keyword_of_another_model_is_refused(data):
    with pytest.raises(TypeError, match="against"):
        bc.models.selection_model(data.iloc[:, :4], against=data.iloc[:, 4:])


def test_the_baseline_takes_the_keywords_of_selection_and_can_be_extended(data):
    fit = bc.fit_independence(data, causes=[], **SHORT)
    sigma = bc.extend(fit, 200, random_seed=SHORT["random_seed"]).posterior["sigma"].values
    assert (sigma[:, :200] == fit.posterior["sigma"].values).all()
    assert (sigma[:, 200:] != sigma[:, :200]).all()
    assert sigma[:, 200:].mean() == pytest.approx(sigma[:, :200].mean(), rel=0.01)


def test_the_statistics_of_every_step_are_kept(monkeypatch):
    step = pm.NUTS.step

    def diverging(self, point):
        point, (stats,) = step(self, point)
        return point, [stats | {"diverging": True}]

    monkeypatch.setattr(pm.NUTS, "step", diverging)
    fit = selection(chain(30, 3), psi=pm.Beta.dist(2, 2), draws=20, tune=20)
    assert bc.check(fit).divergences == 40 and not bc.check(fit).ok
    bc.save(fit, "fit.nc")


def test_var_name_chooses_among_the_networks_of_a_fit(data, hierarchy_fit):
    both = hierarchy(data, measure="partial")
    marginal = bc.pairs(both, var_name="marginal")
    pd.testing.assert_frame_equal(marginal, bc.pairs(hierarchy_fit))
    pd.testing.assert_frame_equal(marginal, bc.pairs(bc.as_fit(both, "marginal")))
    pd.testing.assert_frame_equal(bc.pairs(both, var_name="partial"), bc.pairs(both))
    assert bc.check(both, var_name="marginal").chains.equals(bc.check(hierarchy_fit).chains)
    with pytest.raises(ValueError, match="'partial', 'marginal'"):
        bc.edges(both, var_name="between")
