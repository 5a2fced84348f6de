"""The step method of both selection priors."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.blocking import PointType, StatsType
from pymc.step_methods.compound import Competence
from pytensor.tensor import TensorVariable

from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assignment_of, role_of
from bayescorr.numerics.matrices import unit_diagonal
from bayescorr.samplers.base import AssignedStep, dependants, evaluate, parents
from bayescorr.samplers.selection.cholesky.jumps import CholeskyJumps
from bayescorr.samplers.selection.cholesky.moves import CholeskyMoves
from bayescorr.samplers.selection.conjugate import is_drawn_with_a_matrix
from bayescorr.samplers.selection.levels.update import LevelsUpdate
from bayescorr.samplers.selection.precision.factors import HiddenFactorMoves
from bayescorr.samplers.selection.precision.moves import PrecisionMoves
from bayescorr.samplers.selection.precision.updates import NormalRowsUpdate, PrecisionJumps
from bayescorr.samplers.selection.prior import PriorInModel
from bayescorr.samplers.selection.rows import RowSums, normal_rows
from bayescorr.samplers.selection.singular import SingularError, most_dependent, singular_error
from bayescorr.samplers.selection.table import TableUpdate, UnitScaleUpdate
from bayescorr.samplers.selection.update import MAX_GENERAL_VARIABLES, Update

# Latent rows and random means start far from their posterior, and a matrix fitted to them would
# collapse. It waits for this share of the warm-up, while other steps move them.
WAITING_SHARE = 0.1


class SelectionStep(AssignedStep):
    r"""Reversible-jump moves for ``SparsePrecision`` and ``SparseInverseCorrelation``.

    In ``selection_model`` it draws every variable. In any other model it draws the matrix, and the
    coefficients and latent rows that are normal given it or lie behind Poisson counts. It leaves
    the rest to steps such as NUTS.

    Parameters
    ----------
    vars : list of variables, optional
        The priors' matrices, with the psi and the order that they made. By default all.
    effort : float or array
        Multiplies the work in one draw: a number, or one for each variable.
    model, rng
        As for PyMC's own steps.

    Notes
    -----
    A move changes one column, and adds, removes or swaps its links. It is accepted with probability

    .. math:: \min\left(1, \frac{\pi(x') \, q(x \mid x')}{\pi(x) \, q(x' \mid x)}\right),

    where q is the proposal's density and :math:`\pi` the posterior, with the column's values
    integrated out where the rows are normal. The manual's page on the samplers derives each ratio.

    References
    ----------
    Mukhopadhyay, N. D. and Dass, S. C. (2009). Efficient sampling of inverse correlation matrices.
    A talk at the Biopharmaceutical Applied Statistics Symposium.

    Examples
    --------
    >>> import pymc as pm
    >>> import bayescorr as bc
    >>> with bc.models.selection_model(bc.simulate("ar1", 60, 5, 0)[0]):
    ...     trace = pm.sample(50, tune=50, chains=1, step=bc.samplers.SelectionStep(), quiet=True)
    """

    name = "selection"
    instead = (
        "Split the work, as in pm.sample(step=[SelectionStep([W, psi]), pm.NUTS([mu])]), or write "
        "the model yourself."
    )
    default_tune_steps = 100
    # Whether each draw's statistics hold a number for every pair, as a bare trace needs.
    reports_pairs = True

    def __init__(self, vars: Any = None, *, effort: Any = 1.0, **keywords: Any) -> None:
        if pytensor.config.floatX != "float64":
            raise ValueError(
                "SelectionStep needs double precision. Set PyTensor's floatX to float64."
            )
        self.effort, self.waiting_steps = effort, 0
        super().__init__(vars, **keywords)

    @classmethod
    def competence(cls, var: TensorVariable, has_grad: bool) -> Competence:  # type: ignore[override]
        """Ideal also for the coefficients and the latent rows that it can draw given a matrix."""
        return (
            Competence.IDEAL if is_drawn_with_a_matrix(var) else super().competence(var, has_grad)
        )

    def read_model(self, model: pm.Model, owned: list[TensorVariable]) -> None:
        """Choose the update of each selection prior in the model."""
        self.updates: list[Update] = []
        self.waits: dict[PriorInModel, bool] = {}
        handled: set[TensorVariable] = set()
        for matrix in (rv for rv in model.free_RVs if rv in owned and role_of(rv) == "matrix"):
            if matrix in handled:
                continue
            if "parts" in assignment_of(matrix):
                handled |= self._add_levels(model, owned, assignment_of(matrix))
                continue
            prior = PriorInModel(model, matrix, owned, self.effort)
            self.require_only(model, prior.own, [matrix])
            near = [*prior.terms, *parents(model, [x for t in prior.terms for x in t.owner.inputs])]
            inner = [rv for rv in near if rv in owned and "table" in assignment_of(rv)]
            update = (
                self._table_update(model, prior, inner)
                if inner
                else _own_update(model, prior, owned)
            )
            self._require_own_terms(model, prior, getattr(update, "drawn", ()))
            self.updates.append(update)
            self.waits[prior] = any(rv in model.free_RVs and rv not in owned for rv in near)
            handled |= {matrix, *prior.own, *inner, *getattr(update, "drawn", ())}
        for extra in (rv for rv in owned if rv not in handled):
            if role_of(extra) == "lags":
                raise ValueError(
                    f"The lags {extra.name!r} can be drawn only if the rows' mean is linear in "
                    "them, and its other coefficients have fixed normal or flat priors and serve "
                    "nothing else."
                )
            if is_drawn_with_a_matrix(extra):
                raise ValueError(
                    f"SelectionStep draws {extra.name!r} only together with its matrix and with "
                    "all coefficients of the same mean. Give it to pm.NUTS as well."
                )
            raise self.refuse(f"it has no move for {extra.name!r}")
        stats = self._stats(None)
        shapes: dict[str, Any] = {k: (np.asarray(x).dtype, []) for k, x in stats.items()}
        self.stats_dtypes_shapes = shapes
        self.stats_dtypes = [
            {k: np.dtype((np.asarray(x).dtype, np.shape(x))) for k, x in stats.items()}  # type: ignore[misc]
        ]

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """Forget the previous chain."""
        super().setup_chain(rng, tune, draws)
        self.waiting_steps = int(WAITING_SHARE * tune)

    def step(self, point: PointType) -> tuple[PointType, StatsType]:
        """One draw."""
        for update in self.updates:
            try:
                point = self._advance(update, point)
            except (np.linalg.LinAlgError, ZeroDivisionError) as error:
                if isinstance(error, SingularError):
                    columns = error.columns
                else:
                    columns = most_dependent(update.prior.precision(point))
                raise singular_error([update.prior.labels[j] for j in columns]) from None
        self.steps_taken += 1
        return point, [self._stats(point)]

    def _advance(self, update: Update, point: PointType) -> PointType:
        """One prior's part of a draw."""
        first_step = self.waiting_steps if self.waits[update.prior] else 0
        if self.steps_taken < first_step:
            return update.wait(self.rng, point)
        if self.steps_taken == first_step:
            point = update.start(self.rng, point)
        update.tally[:] = 0
        point = update(self.rng, point, self.tune)
        if np.isnan(update.log_density):
            raise np.linalg.LinAlgError("The state holds NaN.")
        return point

    def _stats(self, point: PointType | None) -> dict[str, Any]:
        """The sampler's statistics, or without a point their form."""
        tallies: dict[str, Any] = defaultdict(int)
        stats: dict[str, Any] = {"links": 0, "work": 0.0, "log_density": 0.0}
        for update in self.updates:
            prior = update.prior
            for name, counts in zip(update.names, update.tally, strict=True):
                tallies[name] += counts
            stats["links"] += 0 if point is None else prior.links(point[prior.key])
            stats["work"] += update.work
            stats["log_density"] += update.log_density
            if not isinstance(update, TableUpdate | LevelsUpdate):
                stats |= _row_stats(update, point)
            for moves in (x for x in update.networks if isinstance(x, PrecisionMoves)):
                stats |= self._link_stats(moves, started=point is not None and update.work > 0)
        return stats | {f"accept_{k}": x[1] / x[0] if x[0] else np.nan for k, x in tallies.items()}

    def _link_stats(self, moves: PrecisionMoves, started: bool) -> dict[str, Any]:
        """The learned slab, and the running means from which ``evidence`` judges rare edges."""
        key, p = moves.prior.key, moves.prior.size
        sd, wide = moves.slab() if started else (np.nan, np.nan)
        stats: dict[str, Any] = {f"{key}_slab_sd": sd, f"{key}_slab_wide": wide}
        if self.reports_pairs:
            unknown = np.full(p * (p - 1) // 2, np.nan, np.float32)
            stats[f"{key}_pair_probabilities"] = moves.link_probabilities() if started else unknown
        return stats

    def _add_levels(
        self, model: pm.Model, owned: list[TensorVariable], built: dict[str, Any]
    ) -> set[TensorVariable]:
        """Add the update of a model of subjects or series, and return what it draws."""
        parts, latent = built["parts"], built["latent"]
        free = {name: rv for name, rv in parts.items() if rv in model.free_RVs}
        if any(rv not in owned for rv in free.values()):
            raise self.refuse("it draws the terms of a model with groups or times only together")
        keys = {name: model.rvs_to_values[rv].name for name, rv in free.items()}
        levels: dict[str, PrecisionMoves] = {}
        for level in (x for x in ("within", "between") if x in parts):
            prior, hidden = (
                PriorInModel(model, parts[level], owned, self.effort),
                keys.get(f"{level} loadings"),
            )
            levels[level] = HiddenFactorMoves(prior, hidden) if hidden else PrecisionMoves(prior)
        own = [rv for moves in levels.values() for rv in moves.prior.own]
        self.require_only(model, [*free.values(), *own], [*parts.values(), *own])
        self._require_data(model, list(parts.values()), latent.table)
        update = LevelsUpdate(levels, latent, keys)
        self.updates.append(update)
        self.waits[update.prior] = False
        return {*free.values(), *own}

    def _require_own_terms(
        self, model: pm.Model, prior: PriorInModel, drawn: Iterable[TensorVariable]
    ) -> None:
        """Loadings and ranked rows are drawn given the rows' own terms, and no others."""
        instead = "Drop that, or make it one more column of the table."
        for rv in drawn:
            constraints = [x for x in dependants(model, [rv]) if role_of(x) == "constraint"]
            if role_of(rv) == "loadings":
                self.require_only(model, [rv], [*prior.terms, *constraints], instead)
            elif role_of(rv) == "ranked":
                self.require_only(model, [rv], constraints, instead)

    def _require_data(self, model: pm.Model, built: list[TensorVariable], table: Table) -> None:
        for rows in set(built) & set(model.observed_RVs):
            if not np.array_equal(evaluate(model.rvs_to_values[rows]), table.values):
                raise self.refuse("its data were changed after it was built")

    def _table_update(
        self, model: pm.Model, prior: PriorInModel, inner: list[TensorVariable]
    ) -> Update:
        """The update of ``selection_model``, if the model is still as that built it."""
        table, roles = assignment_of(inner[0])["table"], {role_of(rv): rv for rv in inner}
        built = [
            x
            for x in (*model.basic_RVs, *model.potentials)
            if assignment_of(x).get("table") is table
        ]
        self.require_only(model, [prior.matrix, *inner], [*built, *prior.own])
        if any(rv in model.free_RVs and rv not in inner for rv in built):
            raise self.refuse("it draws the means, the scales and the latent table only together")
        self._require_data(model, built, table)
        keys = {str(role): model.rvs_to_values[rv].name for role, rv in roles.items()}
        if "loadings" in keys:
            return TableUpdate(HiddenFactorMoves(prior, keys["loadings"]), table, keys)
        if prior.symmetric:
            return TableUpdate(PrecisionMoves(prior), table, keys)
        if table.marginals == "normal" and "scales" not in keys:
            return UnitScaleUpdate(prior, _own_update(model, prior, []), table, keys["rows"])
        return TableUpdate(CholeskyMoves(prior, keys.get("scales")), table, keys)


def _own_update(model: pm.Model, prior: PriorInModel, owned: list[TensorVariable]) -> Update:
    found = [normal_rows(model, x, prior.matrix) for x in prior.terms if role_of(x) != "loadings"]
    rows, hidden = [x for x in found if x], {x for x in prior.terms if role_of(x) == "loadings"}
    shared = {x.loadings for x in rows} <= ({*hidden} if hidden else {None})
    normal = all(found) and shared and len(hidden) < 2
    if prior.symmetric and normal and (rows or not hidden):
        return NormalRowsUpdate(model, prior, rows, owned)
    sums = RowSums(model, rows, prior.size) if normal else None
    if prior.size > MAX_GENERAL_VARIABLES:
        raise ValueError(
            f"This model of your own takes up to {MAX_GENERAL_VARIABLES} variables, not "
            f"{prior.size:,}. SparsePrecision as the tau of pm.MvNormal takes thousands if no "
            "cell is missing, and fit_selection takes missing cells too."
        )
    return PrecisionJumps(prior, model) if prior.symmetric else CholeskyJumps(prior, model, sums)


def _row_stats(update: Update, point: PointType | None) -> dict[str, Any]:
    """What a trace needs to be read as a fit: psi, eta, and the correlations of the rows."""
    prior, upper = update.prior, update.prior.upper
    unknown = np.full((prior.size,) * 2 * prior.by_pair, np.nan)
    psi, eta = (unknown, np.nan) if point is None else prior.read(point)[:2]
    correlations = np.full(len(upper[0]), np.nan, np.float32)
    if update.scatter is not None and np.diag(update.scatter).all():
        correlations[:] = unit_diagonal(update.scatter)[upper]
    stats: dict[str, Any] = {
        "link_probability": float(psi[upper].mean() if prior.by_pair else psi),
        "odds_known": prior.odds_known,
        "eta": float(eta),
        "rows": update.dof,
        "row_correlations": correlations,
    }
    if prior.by_pair:
        stats["pair_priors"] = psi[upper].astype(np.float32)
    lagged = getattr(update, "lagged", None)
    if lagged is not None:
        stats["lagged"] = (
            0 * lagged.lag_units.T if point is None else lagged.standardised_lags(point)
        )
    return {f"{prior.key}_{name}": value for name, value in stats.items()}
