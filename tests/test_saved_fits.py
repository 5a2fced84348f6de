"""Fits of every released format open whole, and keep their answers."""

import gc
from pathlib import Path

import arviz as az
import pandas as pd
import pytest
from helpers import chain, hierarchy

import bayescorr as bc
from bayescorr.pairwise.scores import Scores
from bayescorr.storage.groups import FORMAT

SAVED = Path(__file__).parent / "saved_fits"


def saved(pattern):
    return pytest.mark.parametrize("path", sorted(SAVED.glob(pattern)), ids=lambda path: path.stem)


@saved("*.nc")
def test_a_fit_keeps_its_answers_when_it_is_opened_and_saved_again(path):
    old, answers = az.from_netcdf(path), pd.read_csv(path.with_suffix(".csv"))
    bc.save(bc.as_fit(bc.load(path)), "again.nc")
    assert bc.load("again.nc").attrs["bayescorr_format"] == FORMAT
    for fit in old, bc.load("again.nc"):
        pd.testing.assert_frame_equal(bc.pairs(fit)[list(answers)], answers, atol=1e-3)
        assert set(bc.hubs(fit).index) == {*answers["source"], *answers["target"]}
        assert bc.check(fit).title
    if "against" not in path.name and "trace" not in path.name:
        assert set(bc.correlation_matrix(old)) == {*answers["source"], *answers["target"]}


@saved("*selection.nc")
def test_a_selection_fit_can_be_extended(path):
    fit = bc.extend(az.from_netcdf(path), 5, cores=1, random_seed=1, progressbar=False)
    assert fit.posterior.sizes["draw"] == 25


def test_ranks_of_format_1_are_not_fitted_again_by_another_method():
    fit = bc.load(SAVED / "format-1-given.nc")
    assert "Fit again" in bc.check(fit).cautions[-1]
    with pytest.raises(ValueError, match="older method"):
        bc.sensitivity(fit)
    assert "changes" in bc.sensitivity(bc.load(SAVED / "format-1-normal.nc"), progressbar=False)


@pytest.mark.parametrize("keywords", [{}, {"measure": "partial", "given": ["v0"]}])
def test_a_fit_does_not_score_its_table_again(keywords, monkeypatch):
    fit = hierarchy(chain(40, 5).round(), **keywords)
    answers = bc.pairs(fit)
    bc.save(fit, "fit.nc")
    monkeypatch.delattr(Scores, "of")
    pd.testing.assert_frame_equal(bc.pairs(bc.load("fit.nc")), answers)


# h5netcdf tries to close a file that it could not open.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("share", [0.05, 0.2, 0.5, 0.9])
def test_a_file_whose_end_is_zeros_was_cut_short(fit, share):
    bc.save(fit, "fit.nc")
    whole = Path("fit.nc").read_bytes().rstrip(b"\0")
    with Path("fit.nc").open("r+b") as file:
        file.seek(len(whole) - int(share * len(whole)))
        file.write(bytes(int(share * len(whole))))
    with pytest.raises(ValueError, match="cut short"):
        bc.load("fit.nc")
    gc.collect()
