"""The model of a fit, fitted again: under another prior, to some samples, or to simulated ones."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
import xarray as xr

from bayescorr.data.table import Table
from bayescorr.fitting.chains import Chains
from bayescorr.fitting.sampling import Sampling
from bayescorr.fitting.selection import effort_of
from bayescorr.keywords import Seed
from bayescorr.messages import require_choice
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.posteriors.base import Posterior
from bayescorr.posteriors.selection.posterior import SelectionPosterior
from bayescorr.registry import model_of, posterior_of
from bayescorr.rows.held_out import HeldOut
from bayescorr.rows.model import RowModel
from bayescorr.storage.groups import refit_settings, table_of

SHORT_CHAINS, SHORT_DRAWS, SHORT_TUNE = 2, 200, 100
# A simulated study gets one chain of this length.
STUDY_DRAWS, STUDY_TUNE = 100, 30
WORK_TO_BEGIN = 3e5


def refit(
    posterior: Posterior,
    table: Table | None = None,
    *,
    short: bool = False,
    cores: int | None = None,
    random_seed: Seed,
    **changes: Any,
) -> xr.DataTree:
    """Sample as many draws as before, or if ``short`` enough for a posterior mean."""
    fit = posterior.fit
    settings = refit_settings(fit)
    model = model_of(settings)
    assert model.sample and model.prior  # A model that cannot be fitted again has own_priors.
    for name in changes:
        require_choice("A changed setting", name, *(x.name for x in fields(model.prior)))
    chains, draws = posterior.draw_shape
    if short:
        chains, draws = min(chains, SHORT_CHAINS), min(draws, SHORT_DRAWS)
    tune = SHORT_TUNE if short else None
    sampling = Sampling(draws, tune, chains, cores, random_seed, progressbar=False)
    effort = {"effort": effort_of(fit)} if table is None and "tuning" in fit.children else {}
    prior = model.prior.of(settings | changes)
    return model.sample(table or table_of(fit), prior, sampling, **effort)


class CrossValidation:
    """A fit's scores of the ``common`` rows, each of which belongs to a fold."""

    def __init__(self, posterior: Posterior, common: RowModel, fold: np.ndarray) -> None:
        posterior.rows.require("held_out")
        at_unit_scale = posterior.settings.get("scale") == "unit"
        self.posterior, self.folds = posterior, fold.max() + 1
        self._held_out = HeldOut(table_of(posterior.fit), common, fold, at_unit_scale)
        self.samples = self._held_out.samples

    def in_sample(self) -> np.ndarray:
        """Each row's log density under the fit that has seen it."""
        return self._log_density(self.posterior, None)

    def by_fold(
        self, cores: int | None, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Which rows each fold holds, and their log densities under a fit without them."""
        for fold in range(self.folds):
            training = self._held_out.training_table(fold)
            fit = refit(self.posterior, training, short=True, cores=cores, random_seed=rng)
            yield self._held_out.scored_fold == fold, self._log_density(posterior_of(fit), fold)

    def _log_density(self, posterior: Posterior, fold: int | None) -> np.ndarray:
        columns = posterior.variables.get_indexer(self._held_out.variables)
        return self._held_out.log_density(posterior.correlation(columns), fold)


def fit_new_study(
    pilot: Posterior, correlation: np.ndarray, n: int, rng: np.random.Generator
) -> Posterior:
    """A short selection fit of a study that is simulated with these correlations."""
    prior = replace(SelectionPrior.of(refit_settings(pilot.fit)), normal_scores=False)
    sampling = Sampling(STUDY_DRAWS, STUDY_TUNE, 1, 1, rng, False)
    chains = Chains(pilot.rows.new_study(correlation, n, rng), prior, sampling)
    return SelectionPosterior(chains.run())


def work_of_a_new_study(pilot: Posterior, n: int) -> float:
    """That of :func:`fit_new_study`, in rough microseconds."""
    p = len(pilot.variables)
    of_the_matrix = min(400 + 60 * p, 16_000) + pilot.factor_count * (300 + 6e-4 * p**2)
    of_the_cells = 0.15 * n * p if pilot.rows.hides_cells else 0
    return WORK_TO_BEGIN + (STUDY_DRAWS + STUDY_TUNE) * (of_the_cells + 1.5 * of_the_matrix)
