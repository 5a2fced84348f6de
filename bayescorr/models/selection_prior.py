"""The keywords that choose a selection prior, and the tables that each prior can take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from pytensor.tensor import TensorVariable

from bayescorr.data.checking import check_table
from bayescorr.data.design import Design
from bayescorr.data.factor_limits import require_factors
from bayescorr.data.guards.collinearity import refuse_collinear
from bayescorr.data.guards.dependence import refuse_gross_outliers
from bayescorr.data.latent_levels import has_between_network, with_subjects_as_covariates
from bayescorr.data.levels import LevelTable
from bayescorr.data.margins import scores_stand_for_ranks
from bayescorr.data.prior_edges import check_listed_edges, check_prior_edges, is_list
from bayescorr.data.table import Table
from bayescorr.distributions.links import require_valid
from bayescorr.keywords import Data, Factors, Keywords, Order, Prior, PriorEdges, Scale, Zeros
from bayescorr.messages import listing, require_choice, require_memory, warn
from bayescorr.pairwise.causes import with_causes
from bayescorr.samplers.selection.update import MAX_GENERAL_VARIABLES

MAX_VARIABLES, MAX_LAGGED = 5_000, 2_000
# W holds the inverse squares of the data's units, which must stay within double precision.
WIDEST_SPREAD = 1e100


@dataclass(frozen=True, kw_only=True)
class SelectionPrior(Keywords):
    """:func:`bayescorr.fit_selection` describes each field. Defaults are filled in when it is made.

    ``named`` is ``prior_edges`` as rows of two column positions and a probability, and
    ``listed`` as rows with a score, if it has no probabilities.
    ``normal_scores`` says that those stand for the ranks, which spares the latent table.
    ``other_level`` has the fields that differ for the second network of a fit with groups.
    """

    zeros: Zeros | None = None
    order: Order | None = None
    scale: Scale = "estimated"
    psi: float | Prior | None = None
    eta: float | None = None
    factors: Factors = "auto"
    named: Sequence[Sequence[float]] = ()
    listed: Sequence[Sequence[float]] = ()
    normal_scores: bool = False
    other_level: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        require_choice("zeros", self.zeros, None, "W", "L")
        require_choice("order", self.order, None, "average", "given")
        require_choice("scale", self.scale, "estimated", "unit")
        if not (self.eta is None or (isinstance(self.eta, Real) and 0 < self.eta < np.inf)):
            raise ValueError(f"eta must be positive, or None to learn the slab; not {self.eta!r}.")
        require_valid(self.psi)
        if getattr(self.psi, "ndim", 0):
            raise ValueError("psi is one number here. Give pairs their own in prior_edges.")
        require_factors(self.factors)
        on_l = self.zeros == "L" or self.order is not None or self.scale == "unit"
        if self.zeros == "W" and on_l:
            raise ValueError(
                'order= and scale="unit" belong to zeros="L". With zeros="W", drop them.'
            )
        vars(self).update(zeros="L" if on_l else "W")
        if on_l and self.factors not in ("auto", 0):
            raise ValueError('Hidden factors belong to zeros="W". With zeros="L", drop factors=.')
        if on_l:
            vars(self).update(order=self.order or "average", eta=self.eta or 1.0, factors=0)

    @property
    def independent(self) -> bool:
        """Whether no pair can be correlated."""
        return (
            self.zeros == "W"
            and self.settings()["psi"] == 0
            and not (self.named or self.listed or self.factors)
        )

    def of_other_level(self) -> Self:
        """The prior of the level that was not asked for. A psi of the user's own is not its."""
        psi = None if isinstance(self.psi, TensorVariable) else self.psi
        return replace(self, psi=psi, **self.other_level or {}, other_level=None)

    def settings(self) -> dict[str, Any]:
        """The form in which a fit holds the prior, which is without a psi of the user's own."""
        own_priors = isinstance(self.psi, TensorVariable)
        psi = None if isinstance(self.psi, TensorVariable | None) else float(self.psi)
        stored = {
            "model": "selection",
            "psi": psi,
            "eta": None if self.eta is None else float(self.eta),
            "own_priors": own_priors,
        }
        return (
            vars(self)
            | stored
            | {"factors": self.factors if self.factors == "auto" else int(self.factors)}
        )

    def with_normal_scores(self, table: Table, design: Design) -> Self:
        """The prior with ``normal_scores``, where they are as good and the user left it to us."""
        by_default = design.marginals == "auto" and self.eta is None
        plain_ranks = type(table) is Table and table.marginals == "copula" and len(table.terms) == 1
        as_good = by_default and plain_ranks and scores_stand_for_ranks(table.values)
        return replace(self, normal_scores=as_good)

    def with_table(
        self, data: Data, design: Design, prior_edges: PriorEdges | None = None
    ) -> tuple[Table, Self]:
        """The checked table, and the prior with the edges that are named among its variables."""
        if self.scale == "unit":
            if design.covariates is not None or design.has_levels or design.marginals == "copula":
                raise ValueError(
                    'scale="unit" takes the data as they are: no covariates, design or copula.'
                )
            design = replace(design, marginals="normal") if design.marginals == "auto" else design
        table = table_of_values(data, design)
        listed = is_list(prior_edges) and self.zeros == "W"
        named = check_prior_edges(None if listed else prior_edges, table.variables)
        prior = replace(self, named=named.tolist())
        if listed:
            prior = replace(prior, listed=check_listed_edges(prior_edges, table.variables).tolist())
        if isinstance(table, LevelTable):
            table, prior = prior._with_levels(table)
        if self.scale == "unit":
            _check_unit_scale(table)
        elif self.order == "average":
            _check_required_links(table, named, self.psi)
        if not prior.independent:
            refuse_collinear(table)
        if type(table) is Table and not (design.independent or prior.independent):
            refuse_gross_outliers(table)
        return table if table.respondents else with_causes(table, design.causes), prior

    def _with_levels(self, table: LevelTable) -> tuple[Table, Self]:
        if self.zeros == "L":
            return without_levels(table, 'zeros="L"'), self
        effects = table.layout.lags * len(table.variables)
        if effects > MAX_LAGGED:
            raise ValueError(
                f"With time=, selection takes up to {MAX_LAGGED:,} variables times lags, and these "
                f"series have {effects:,}. Choose fewer variables, or use fit_hierarchy."
            )
        if not has_between_network(table):
            return with_subjects_as_covariates(table), self
        # A variable that is fixed for each subject has no links within them.
        fixed, pairs = ~table.varies_within, np.transpose(np.triu_indices(len(table.variables), 1))
        unlinked = [[*pair, 0.0] for pair in pairs[fixed[pairs].any(axis=1)].tolist()]
        return table, replace(
            self, other_level={"factors": self.factors, "named": unlinked, "listed": []}
        )


def without_levels(table: LevelTable, what: str) -> Table:
    """For a model of independent rows: the subjects as covariates, where that is right."""
    if table.level == "between" or table.layout.lags or table.marginals != "normal":
        raise ValueError(
            f'{what} takes groups= only with level="within" and normal margins, and no time=. '
            'fit_selection with its default zeros="W" models subjects and series in full.'
        )
    table = with_subjects_as_covariates(table)
    return Table(**table.facts)


def table_of_values(data: Data, design: Design) -> Table:
    """A checked table that a model of its whole matrix can take."""
    if design.marginals == "counts":
        raise ValueError(
            'Only fit_hierarchy has marginals="counts". For this model, start from '
            "normalize_counts(data)."
        )
    table = check_table(data, design, before_weights=partial(with_causes, causes=design.causes))
    n, p = table.values.shape
    instead = "Use fit_hierarchy, which takes a whole genome, or choose fewer variables."
    memory = 300 * p**2 + 300 * n * p
    require_memory(memory, f"The selection model of {p:,} variables", instead)
    if p > MAX_VARIABLES:
        raise ValueError(
            f"The selection model takes up to {MAX_VARIABLES:,} variables; {p:,} would need about "
            f"{memory / 1e9:,.0f} GB. {instead}"
        )
    spread = np.nanmax(table.values, axis=0) - np.nanmin(table.values, axis=0)
    extreme = np.abs(np.log(spread)) > np.log(WIDEST_SPREAD)
    if extreme.any():
        raise ValueError(
            f"The values of {listing(table.variables[extreme])} spread over more than "
            f"{WIDEST_SPREAD:g} or less than its inverse. Change their units."
        )
    return table


def _check_required_links(table: Table, named: np.ndarray, psi: Any) -> None:
    """A variable with more parents than the data can fit leaves its place only by shedding some."""
    p, most = len(table.variables), len(table.samples) - len(table.terms) - 2
    required = np.bincount(named[named[:, 2] == 1, :2].astype(int).ravel(), minlength=p)
    if isinstance(psi, int | float) and psi == 1:
        required += p - 1 - np.bincount(named[:, :2].astype(int).ravel(), minlength=p)
    if required.max() > most:
        raise ValueError(
            f"{table.variables[required.argmax()]!r} has {required.max()} links of probability 1, "
            f"but with so few samples the orders can be averaged over for at most {most}. Lower "
            'their probability, or use order="given".'
        )


def _check_unit_scale(table: Table) -> None:
    if len(table.variables) > MAX_GENERAL_VARIABLES:
        raise ValueError(
            f'scale="unit" takes up to {MAX_GENERAL_VARIABLES} variables, not '
            f'{len(table.variables):,}. Use scale="estimated".'
        )
    counts = (~np.isnan(table.values)).sum(axis=0)
    off = np.abs(np.log(np.nanmean(table.values**2, axis=0))) > 6 * np.sqrt(2 / counts)
    if off.any():
        warn(
            f'scale="unit" takes each variable to have mean 0 and variance 1, which '
            f'{listing(table.variables[off])} plainly do not. Use scale="estimated".'
        )
