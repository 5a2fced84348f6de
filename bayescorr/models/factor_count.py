"""How many hidden factors ``factors="auto"`` gives a table.

A short chain starts from the principal components, with factors to spare, and those that it does
not need shrink away. But a chain seldom passes between explaining the same correlations by a factor
and by a graph. So the factors that remain are kept only if they are not measured variables in
disguise, as a hub is, and if a chain with them needs clearly fewer links than one without.

With many samples for each variable, the data settle every partial correlation whatever the prior,
but hardly whether a factor or a group of links explains it. There a loading counts as a link.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pymc as pm
from pymc.blocking import PointType
from pytensor.tensor import TensorVariable

from bayescorr.data.covariates import standardized
from bayescorr.data.factor_limits import most_sought, require_factors
from bayescorr.data.levels import LevelTable
from bayescorr.data.table import Table
from bayescorr.distributions.loadings import whole_precision
from bayescorr.models.levels_model import level_prefixes
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.models.table_model import table_model
from bayescorr.numerics.threads import one_blas_thread
from bayescorr.samplers import SelectionStep
from bayescorr.samplers.base import kept_compile_mode

# The draws that are judged: the first, the last, and the step between them.
FOR_STRENGTHS, FOR_LINKS = (50, 110, 3), (10, 30, 1)
# Factors must leave the graph no more than this share of its links.
LINKS_LEFT = 0.75
MANY_SAMPLES_EACH = 30
# A factor's strength is its variance over that of the noise. Below sqrt(p / n) it cannot be told
# from none (Baik, Ben Arous and Péché), and idle factors wander up to about twice that.
BEYOND_NOISE, LEAST_STRENGTH = 2.5, 0.5


def with_factor_count(table: Table, prior: SelectionPrior) -> SelectionPrior:
    """The prior with a number for ``"auto"``. The seed is fixed, so a table has one model."""
    require_factors(prior.factors, table)
    levels = _levels(table)
    most, to_learn = {}, []
    for prefix, level in levels.items():
        asked = (prior.of_other_level() if prefix else prior).factors
        if asked == "auto":
            most[prefix] = most_sought(level)
            to_learn.append(prefix)
        else:
            most[prefix] = min(int(asked), level.dof - 1)
    if not to_learn:
        return _with_counts(prior, most)
    psi = None if isinstance(prior.psi, TensorVariable) else prior.psi
    with one_blas_thread(), kept_compile_mode():
        found = _counts(*_in_standard_order(table, replace(prior, psi=psi, listed=())), most)
    return _with_counts(prior, most | {prefix: found[prefix] for prefix in to_learn})


def _levels(table: Table) -> dict[str, Table]:
    """The table as each of its networks sees it, by the prefix of that one's variables."""
    if not isinstance(table, LevelTable):
        return {"": table}
    return {prefix: replace(table, level=level) for level, prefix in level_prefixes(table).items()}


def _with_counts(prior: SelectionPrior, counts: dict[str, int]) -> SelectionPrior:
    first, *others = counts.values()
    other_level = {**(prior.other_level or {}), "factors": others[0]} if others else None
    return replace(prior, factors=first, other_level=other_level)


def _in_standard_order(table: Table, prior: SelectionPrior) -> tuple[Table, SelectionPrior]:
    """The columns by their squared correlations, so that the user's order has no say."""
    scores = np.nan_to_num(standardized(table.normal_values(), table.design))
    order = np.argsort(((scores.T @ scores) ** 2).sum(axis=0), kind="stable")
    place = np.argsort(order)

    def moved(named: Sequence[Sequence[float]]) -> list[list[float]]:
        return [[*sorted(place[[int(a), int(b)]]), chance] for a, b, chance in named]

    other = prior.other_level and {**prior.other_level, "named": moved(prior.other_level["named"])}
    return table.columns(order), replace(prior, named=moved(prior.named), other_level=other)


def _counts(table: Table, prior: SelectionPrior, most: dict[str, int]) -> dict[str, int]:
    if not any(most.values()):
        return most
    p, dofs = len(table.variables), {prefix: x.dof for prefix, x in _levels(table).items()}
    points = list(islice(_chain(table, _with_counts(prior, most)), *FOR_STRENGTHS))
    no_factors = dict.fromkeys(most, 0)
    counts = dict(no_factors)
    for prefix in most:
        if most[prefix]:
            draws = [(point[f"{prefix}W"], point[f"{prefix}loadings"]) for point in points]
            counts[prefix] = _standing_out(draws, dofs[prefix])
    if not any(counts.values()) or prior.psi == 0:
        return counts
    uniform_slab = replace(prior, eta=1.0)
    with_factors = _links(table, _with_counts(uniform_slab, counts), most)
    without_factors = _links(table, _with_counts(uniform_slab, no_factors), most)
    for prefix, count in counts.items():
        allowed = LINKS_LEFT * without_factors[prefix]
        if dofs[prefix] >= MANY_SAMPLES_EACH * p:
            free_loadings = count * p - count * (count - 1) / 2
            allowed = min(allowed, without_factors[prefix] - free_loadings)
        if with_factors[prefix] >= allowed:
            counts[prefix] = 0
    return counts


def _standing_out(draws: list[tuple[np.ndarray, np.ndarray]], dof: int) -> int:
    """The factors beyond noise in draws of W and the loadings, unless all are variables."""
    p = len(draws[0][0])
    strengths = [np.linalg.eigvalsh(loadings @ matrix @ loadings.T) for matrix, loadings in draws]
    least = max(BEYOND_NOISE * np.sqrt(p / dof), LEAST_STRENGTH)
    count = int((np.median(strengths, axis=0) > least).sum())
    leverages = np.median([_leverages(*draw) for draw in draws], axis=0)
    variables_in_disguise = (leverages > 0.5).sum()
    return count if variables_in_disguise < count else 0


def _links(table: Table, prior: SelectionPrior, prefixes: Iterable[str]) -> dict[str, float]:
    points = list(islice(_chain(table, prior), *FOR_LINKS))
    return {
        k: float(np.median([np.count_nonzero(np.triu(x[f"{k}W"], 1)) for x in points]))
        for k in prefixes
    }


def _chain(table: Table, prior: SelectionPrior) -> Iterator[PointType]:
    with pm.Model(model=None):  # The pilot is no part of any model that the user is building.
        model = table_model(table, prior)
    step, point = SelectionStep(model=model, rng=0), model.initial_point(0)
    step.reports_pairs = False
    while True:
        point = step.step(point)[0]
        yield point


def _leverages(matrix: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """How far each variable alone determines a factor, from 0 to 1."""
    return 1 - np.diag(whole_precision(matrix, loadings)) / np.diag(matrix)
