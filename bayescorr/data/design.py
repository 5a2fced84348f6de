"""The keywords that describe a table and its samples, and which of them go together."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bayescorr.keywords import BySample, Correlation, Data, Keywords, Level, Marginals, Names
from bayescorr.messages import require_choice, require_count

MIN_SAMPLES, MAX_SAMPLES = 4, 1_000_000


@dataclass(frozen=True, kw_only=True)
class Design(Keywords):
    """:func:`bayescorr.fit_hierarchy` and :func:`bayescorr.fit_selection` describe each field."""

    marginals: Marginals | Literal["counts"] = "auto"
    covariates: BySample | None = None
    linear: Names | None = None
    n: int | None = None
    correlation: Correlation = "pearson"
    groups: BySample | None = None
    level: Level = "between"
    time: BySample | None = None
    weights: BySample | None = None
    independent: bool = False
    missing: ArrayLike | None = None
    layer: str | None = None
    against: Data | BySample | None = None
    depth: BySample | None = None
    causes: Names | None = None

    def __post_init__(self) -> None:
        if self.time is False:
            object.__setattr__(self, "time", None)
        require_choice("marginals", self.marginals, "auto", "normal", "copula", "counts")
        require_choice("level", self.level, "between", "within")
        if self.marginals == "counts":
            clashing = self._given("n", "groups", "time", "weights", "missing", "against")
            if clashing:
                raise not_with_counts(clashing[0])
        elif self.depth is not None:
            raise ValueError('depth= is for marginals="counts".')
        if self.level == "within" and self.groups is None:
            raise ValueError('level="within" needs groups=, which says whose each sample is.')
        not_with_weights = self._given("n", "groups", "time", "against")
        if self.weights is not None and not_with_weights:
            name = not_with_weights[0]
            raise ValueError(
                f"weights= cannot be combined with {name}=. They are for one table with a row for "
                "each respondent."
            )
        require_choice(
            "correlation", self.correlation, "pearson", "spearman", "polychoric", "tetrachoric"
        )
        if self.n is None and self.correlation != "pearson":
            raise ValueError("correlation= names the kind of a matrix that is given with n=.")
        if self.n is None:
            return
        if self.marginals == "copula" or self._given("groups", "time", "against"):
            raise ValueError("A matrix has no samples. With n=, drop ranks, groups, time, against.")
        if np.size(np.array([] if self.causes is None else self.causes)):
            raise ValueError(
                "Pearson's correlations take a binary column as it is. With n=, drop causes=."
            )
        require_count(MIN_SAMPLES, n=self.n)
        if self.n > MAX_SAMPLES:
            raise ValueError(f"The limit is {MAX_SAMPLES:,} samples, not {self.n:,}.")

    @property
    def has_levels(self) -> bool:
        """Whether the rows belong to subjects or to series."""
        return self.groups is not None or self.time is not None

    @property
    def missing_codes(self) -> list[float]:
        """``missing`` as a list."""
        return [] if self.missing is None else list(np.atleast_1d(self.missing))

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]


def not_with_counts(name: str) -> ValueError:
    """The error for a keyword that has no meaning for raw counts."""
    return ValueError(
        f'marginals="counts" cannot be combined with this {name}=. It fits the marginal '
        "correlations of a complete table of independent cells. Batches and donors can go in "
        "covariates=; for anything else, start from normalize_counts(data)."
    )
