"""The exchangeable hierarchy on atanh-correlations, after Zhu and Hero."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from bayescorr.data.checking import check_table
from bayescorr.data.design import Design, not_with_counts
from bayescorr.data.factor_limits import most_sought, require_factors
from bayescorr.data.labels import positions
from bayescorr.data.table import Table
from bayescorr.distributions.assignment import assign_step
from bayescorr.distributions.pair_summaries import PairSummaries
from bayescorr.distributions.records import record, record_table
from bayescorr.keywords import (
    BySample,
    Correlation,
    Data,
    Factors,
    Keywords,
    Level,
    Marginals,
    Measure,
    Names,
    ParentFamily,
    Prior,
)
from bayescorr.messages import require_choice
from bayescorr.models.estimates import effects_model, hyperparameters
from bayescorr.numerics.beta_grid import VarianceGroups
from bayescorr.pairwise.blocks import Workers
from bayescorr.pairwise.density import fisher_z
from bayescorr.pairwise.factors import factors_beyond_noise, without_factors
from bayescorr.pairwise.levels import scores_of_table
from bayescorr.pairwise.mixture import DISPERSION, binned
from bayescorr.pairwise.scores import PERFECT
from bayescorr.pairwise.summary import PairSummary, scored_tables

MAX_EXPLICIT_PAIRS = 20_000


@dataclass(frozen=True, kw_only=True)
class HierarchyPrior(Keywords):
    """The keywords of :func:`bayescorr.fit_hierarchy` that choose the model."""

    parent: ParentFamily = "mixture"
    measure: Measure = "marginal"
    given: Any = None
    factors: Factors = 0
    alpha: Prior | None = None
    beta: Prior | None = None

    def __post_init__(self) -> None:
        require_choice("parent", self.parent, "mixture", "normal")
        require_choice("measure", self.measure, "marginal", "partial")
        if self.given is not None and self.measure != "partial":
            raise ValueError('given= names the variables to hold fixed for measure="partial".')
        require_factors(self.factors)
        if self.factors and self.measure != "marginal":
            raise ValueError(
                'factors= is for measure="marginal". For partial correlations beyond hidden '
                'factors, use fit_selection and var_name="residual".'
            )
        if self.own_priors and self.parent != "normal":
            raise ValueError('alpha and beta are the priors of parent="normal".')

    @property
    def own_priors(self) -> bool:
        """Whether the user gave a distribution, which a fit cannot hold."""
        return self.alpha is not None or self.beta is not None

    def with_table(self, data: Data, design: Design) -> tuple[Table, Self]:
        """The checked table, and the prior with ``given`` as a list of its variables."""
        if self.measure != "marginal" and design.marginals == "counts":
            raise not_with_counts("measure")
        if self.measure != "marginal" and design.against is not None:
            raise ValueError(
                "against= gives marginal correlations. Hold variables fixed as covariates."
            )
        if self.factors and design.marginals == "counts":
            raise not_with_counts("factors")
        if self.factors and design.against is not None:
            raise ValueError(
                "factors= cannot be combined with against=. Fit the first table alone with "
                "factors=, and pass the scores of bayescorr.factors(fit) here as covariates=."
            )
        table = check_table(data, design, min_variables=3)
        prior = self.with_factor_count(table)
        if self.given is None:
            return table, prior
        return table, replace(
            prior, given=list(table.variables[positions(self.given, table.variables)])
        )

    def with_factor_count(self, table: Table) -> Self:
        """The prior with a number for ``"auto"``."""
        require_factors(self.factors, table, spare=3)
        if self.factors != "auto":
            return self
        return replace(
            self, factors=factors_beyond_noise(scores_of_table(table).as_rows(), most_sought(table))
        )

    def settings(self) -> dict[str, Any]:
        """The form in which a fit holds the prior."""
        return {
            "parent": self.parent,
            "measure": self.measure,
            "given": self.given,
            "factors": int(self.factors),
        }

    def summaries(self, table: Table, workers: Workers = Workers()) -> list[PairSummary]:
        """That of the measure, and for partial correlations that of the marginal ones too."""
        networks = scored_tables(table, self.measure, self.given).values()
        if not self.factors:
            return [PairSummary(*network, workers) for network in networks]
        ((table, scores),) = networks
        scores = scores.as_rows()
        if scores.tied:
            raise ValueError(
                "Hidden factors cannot be subtracted from columns with many ties, such as ordinal "
                'items. fit_selection models them, and var_name="residual" gives the correlations '
                "that they leave."
            )
        rest, loadings = without_factors(scores, int(self.factors))
        return [PairSummary(table, rest, workers, loadings)]


def hierarchy_model(
    data: Data,
    *,
    parent: ParentFamily = "mixture",
    measure: Measure = "marginal",
    given: Names | None = None,
    factors: Factors = 0,
    alpha: Prior | None = None,
    beta: Prior | None = None,
    explicit: bool = False,
    against: Data | BySample | None = None,
    marginals: Marginals = "auto",
    covariates: BySample | None = None,
    n: int | None = None,
    correlation: Correlation = "pearson",
    groups: BySample | None = None,
    level: Level = "between",
    time: BySample | None = None,
    weights: BySample | None = None,
    linear: Names | None = None,
    independent: bool = False,
    missing: ArrayLike | None = None,
    layer: str | None = None,
) -> pm.Model:
    """Build the model of :func:`bayescorr.fit_hierarchy`, on which a bare ``pm.sample()`` works.

    Parameters
    ----------
    data, parent, measure, given, factors, alpha, beta
        As in :func:`bayescorr.fit_hierarchy`.
    explicit : bool
        With ``parent="normal"``, keep each pair's effect ``Gamma`` in the model instead of
        integrating it out. For up to 200 variables.
    against, marginals, covariates, n, correlation
        As in :func:`bayescorr.fit_hierarchy`.
    groups, level, time, weights, linear, independent, missing, layer
        As in :func:`bayescorr.fit_hierarchy`.

    Returns
    -------
    pymc.Model
        Its trace works wherever a fit does.

    Examples
    --------
    >>> import bayescorr as bc
    >>> data = bc.simulate("ar1", 60, 5, 0)[0]
    >>> bc.models.hierarchy_model(data, parent="normal").free_RVs
    [alpha, beta]
    """
    require_choice("marginals", marginals, "auto", "normal", "copula")
    table, prior = HierarchyPrior.of(locals()).with_table(data, Design.of(locals()))
    summary, *_ = prior.summaries(table)
    with (_explicit_model if explicit else parent_model)(summary, parent, alpha, beta) as model:
        record(model.free_RVs[0], model="hierarchy")
        record_table(model.free_RVs[0], table, **prior.settings())
    return model


def _explicit_model(summary: PairSummary, parent: str, alpha: Any, beta: Any) -> pm.Model:
    if parent != "normal":
        raise ValueError('Only parent="normal" has an explicit form.')
    names = summary.table.variables
    if len(names) * (len(names) - 1) // 2 > MAX_EXPLICIT_PAIRS:
        raise ValueError(f"The explicit form is for up to 200 variables, not {len(names):,}.")
    source, target = np.triu_indices(len(names), 1)
    r, dof = summary.scores.pairs(source, target)
    used = (dof > 0) & (np.abs(r) < PERFECT)
    labels = summary.table.pair_labels(source[used], target[used])
    return effects_model(fisher_z(r[used]), 1 / dof[used], alpha, beta, labels)


def parent_model(
    summary: PairSummary, parent: str, alpha: Any = None, beta: Any = None
) -> pm.Model:
    """The model of the parent alone, with the pair effects integrated out."""
    if parent == "normal":
        return normal_parent_model(summary.groups, alpha, beta)
    return _mixture_parent_model(summary)


def normal_parent_model(groups: VarianceGroups, alpha: Any = None, beta: Any = None) -> pm.Model:
    """The paper's model of pairs that are grouped by their N."""
    coords = {"N": 3 + 1 / groups.variance, "statistic": ["mean", "sum_of_squares"]}
    with pm.Model(coords=coords) as model:
        PairSummaries(
            "z_summary",
            *hyperparameters(model, alpha, beta),
            groups.pairs.astype(float),
            groups.variance,
            observed=np.column_stack([groups.mean, groups.squares]),
            dims=("N", "statistic"),
        )
    return model


def _mixture_parent_model(summary: PairSummary) -> pm.Model:
    components, sharing = summary.components, summary.sharing
    levels = summary.scores.levels
    counts, expected = binned(summary.parent_histogram, levels, sharing.tail_inflation, components)
    names = [f"N({m:.3f}, {s:.2g})" for m, s in zip(components.mean, components.sd, strict=True)]
    return histogram_model(counts, expected, names, *components.logit_prior())


def histogram_model(
    counts: np.ndarray,
    expected: np.ndarray,
    names: list[str],
    mean: np.ndarray,
    covariance: np.ndarray,
) -> pm.Model:
    """Counts as a mixture of the ``expected`` ones, bin x component, with normal log weights."""
    with pm.Model(coords={"component": names, "bin": range(len(counts))}) as model:
        logits = pm.MvNormal("logits", mean, covariance, dims="component")
        fitted = pt.dot(expected, pt.special.softmax(logits, axis=-1))
        pm.NegativeBinomial("counts", mu=fitted, alpha=DISPERSION, observed=counts, dims="bin")
    assign_step("parent_weights", logits)
    return model
