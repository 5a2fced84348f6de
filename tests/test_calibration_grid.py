"""The calibration grid: a slice of the cells that hold, and proof that its scoring can fail."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from grid import command, real_rows, scoring
from grid.cells import FACTORS, NETWORK, Cell, covering
from grid.designs import DESIGNS, normal_rows
from grid.margins import MARGINS
from grid.missing import MISSING
from grid.outputs import where_true
from grid.running import Settings, run_cell
from grid.truths import TRUTHS, partial_correlations

import bayescorr as bc

SPARSE = TRUTHS["sparse"](np.random.default_rng(1), 10)
SMALL = Cell("selection", p=6, tables=1, outputs=("pairs",))
HOLDING = [
    Cell("hierarchy", "modules", p=30, outputs=(*NETWORK, "prediction"), tables=3),
    Cell("hierarchy", "small modules", n=50, p=45, outputs=NETWORK, tables=3),
    Cell("hierarchy", "strong pairs", "skewed", design="covariates", outputs=NETWORK, tables=3),
    Cell("hierarchy", "modules", outputs=("traits",), tables=1),
    Cell("selection"),
    Cell("selection", "none", p=10, outputs=("pairs", "differences"), tables=2),
    Cell("selection", margin="five levels", outputs=NETWORK),
    pytest.param(Cell("selection", design="panel", outputs=NETWORK), marks=pytest.mark.long),
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("cell", HOLDING, ids=lambda x: f"{x.model}, {x.truth}, {x.design}")
def test_a_cell_that_holds_still_does(cell):
    for row in run_cell(cell, Settings()):
        assert row["tables"] == cell.tables, row["message"]
        assert not row["misses"], row
        if row["output"] == "edges":
            assert row["power"] > 0.5


def test_every_pair_of_levels_meets():
    cells = covering()
    assert len(cells) < 70
    for one, other in combinations(FACTORS, 2):
        met = {(getattr(cell, one), getattr(cell, other)) for cell in cells}
        assert met == set(product(FACTORS[one], FACTORS[other]))


def test_narrow_intervals_are_flagged(monkeypatch):
    pairs = bc.pairs
    monkeypatch.setattr(bc, "pairs", lambda fit: pairs(fit, ci_prob=0.3))
    correlation, _ = run_cell(replace(SMALL, tables=3), Settings())
    assert correlation["clear misses"] == "coverage, non-zero coverage"


def test_a_weak_or_reversed_edge_is_false():
    true = np.array([0.5, 0.2, -0.5, -0.5, 0.6])
    figures = scoring.directed_calls(pd.Series([0.5, 0.5, 0.5, -0.5]), true[:4], true, 0.3)
    assert figures == {"false share": 0.5, "power": 0.5}


def test_a_miss_is_clear_only_beyond_two_errors():
    unsure, sure = (scoring.averaged([{"size": 1}] * k + [{"size": 0}] * (10 - k)) for k in (1, 6))
    assert unsure["size error"] == pytest.approx(0.1)
    assert scoring.misses(unsure) == scoring.misses(sure, errors=2) == ["size"]
    assert scoring.misses(unsure, errors=2) == []


def test_evidence_is_judged_by_its_own_hypothesis():
    chain = 0.5 ** np.abs(np.arange(3)[:, None] - np.arange(3))
    assert where_true("partial != 0", chain)[0, 1:].tolist() == [True, False]
    assert where_true("|partial| > 0.5", chain)[0, 1:].tolist() == [False, False]
    assert where_true("|correlation| > 0.2", chain)[0, 1:].tolist() == [True, True]


@pytest.mark.parametrize(
    ("error", "outcome", "message"),
    [
        (ValueError, "refused", "No."),
        (KeyError, "crashed", "KeyError: 'No."),
        (np.linalg.LinAlgError, "crashed", "LinAlgError: No."),
    ],
)
def test_only_a_value_error_is_a_refusal(monkeypatch, error, outcome, message):
    def fail(*arguments, **keywords):
        raise error("No. Here is why.")

    monkeypatch.setattr(bc, "fit_selection", fail)
    (row,) = run_cell(SMALL, Settings())
    assert (row[outcome], row["refused"] + row["crashed"], row["message"]) == (1, 1, message)


def test_the_command_runs_a_part_and_passes_keywords_on(capsys):
    part = ["--part", "named", "--model", "selection", "--truth", "none", "--design", "indep"]
    part += ["--output", "edges", "--tables", "1", "--csv", "grid.csv"]
    command.main(part)
    assert pd.read_csv("grid.csv")[["output", "tables"]].to_numpy().tolist() == [["edges", 1]]
    command.main([*part, "--selection", '{"marginals": "counts"}'])
    assert "edges: refused on 1 tables" in capsys.readouterr().out


def test_the_truths_are_what_they_are_called(rng):
    truths = {name: make(rng, 30) for name, make in TRUTHS.items()}
    for truth in truths.values():
        assert np.allclose(np.diag(truth), 1) and np.linalg.eigvalsh(truth)[0] > 0.01
    sizes = {x: np.abs(partial_correlations(truths[x])[np.triu_indices(30, 1)]) for x in truths}
    assert not sizes["none"].any()
    assert np.count_nonzero(sizes["sparse"]) == (sizes["sparse"] > 0.15).sum() == 29 + 6
    assert np.count_nonzero(sizes["modules"]) == 2 * 66 and sizes["modules"].max() < 0.1
    assert sizes["factors"].all()


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_has_the_truth_at_the_level_that_it_asks_about(rng, name):
    design = replace(DESIGNS[name], declared=True)
    if design.subjects == 1:
        design = replace(design, visits=(8000, 8000))
    else:
        design = replace(
            design, subjects=20_000 if design.visit_sd > 1 or design.weighted else 4000
        )
    latent, keywords, *_ = design.draw(rng, 0, SPARSE)
    if design.weighted:
        weights = keywords["weights"]
        rows = rng.choice(len(latent), 50_000, p=weights / weights.sum())
        latent, keywords = latent[rows], {k: x.take(rows) for k, x in keywords.items()}
    if design.covariates:
        terms = pd.get_dummies(keywords["covariates"]).to_numpy(float)
        latent = latent - terms @ np.linalg.lstsq(terms, latent)[0]
    groups = keywords.get("groups", np.zeros(len(latent)))
    same = np.diff(groups) == 0
    if design.lags:
        # The differences of successive innovations are free of the subject's mean.
        reach, time = len(design.lags) + 1, keywords["time"]
        time = 100 * time["day"] + time["prompt"] if design.prompts else np.floor(time)
        effects = enumerate(design.effects(len(SPARSE)), start=1)
        innovations = latent - sum(np.roll(latent, k, axis=0) @ x for k, x in effects)
        changes = innovations - np.roll(innovations, 1, axis=0)
        whole = (time - np.roll(time, reach) == reach) & (groups == np.roll(groups, reach))
        covariance = np.cov(changes[whole].T)
    elif design.level == "between":
        # Two visits of one subject share only its mean.
        covariance = latent[1:][same].T @ latent[:-1][same]
    else:
        covariance = np.cov((np.diff(latent, axis=0)[same] if design.level else latent).T)
    sd = np.sqrt(np.diag(covariance))
    assert np.abs(covariance / np.outer(sd, sd) - SPARSE).max() < 0.1


def test_cells_missing_at_random_depend_only_on_cells_that_are_seen(rng):
    values = rng.standard_normal((2000, 4))
    missing = MISSING["at random"](rng, values)
    assert not missing[:, ::2].any()
    assert values[missing[:, 1], 0].mean() > 0.6
    assert abs(values[missing[:, 1], 1].mean()) < 0.1


@pytest.mark.parametrize("margin", FACTORS["margin"])
def test_the_reference_for_real_rows_is_on_the_latent_scale(rng, margin):
    values = MARGINS[margin](rng, normal_rows(rng, 20_000, SPARSE))
    assert np.abs(real_rows.latent_correlations(values) - SPARSE).max() < 0.035


@pytest.mark.parametrize(("width", "coverage"), [(1.96, 0.95), (0, 0.83)])
def test_the_noise_of_the_other_rows_is_allowed_for(rng, width, coverage):
    estimate, reference = rng.standard_normal((2, 20_000))
    table = pd.DataFrame({"r": estimate, "r_low": estimate - width, "r_high": estimate + width})
    figures = real_rows.against_noisy(table, "r", reference, np.ones(20_000))
    assert figures["coverage"] == pytest.approx(coverage, abs=0.01)
    assert figures["squared error"] == pytest.approx(1, abs=0.06)
