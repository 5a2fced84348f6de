"""The selection model of subjects and series.

For subject s at occasion t the latent row is z = x B + u_s + y_t, with y_t = y_(t-1) A + e_t. The
u_s have the between-subject network, and the e_t the within-subject one.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special

from bayescorr.data.latent_levels import LatentLevels, has_between_network
from bayescorr.data.levels import LevelTable
from bayescorr.distributions.assignment import assign_step
from bayescorr.distributions.lags import SparseLags
from bayescorr.models.selection_prior import SelectionPrior
from bayescorr.models.terms import ROWS, mean_term, normal_rows, prior_matrix, seen_term

# The sd of the log of each conditional sd, about the rough one. Ranks say nothing of the latent
# scale, so for them the within-subject prior only fixes the unit of the other priors.
SPREADS = {"between": 1.0, "within": 1.5, "unit": 0.2}


def level_prefixes(table: LevelTable) -> dict[str, str]:
    """How the names of each level's variables begin. The level that was asked for has no prefix."""
    levels = ["within", "between"] if has_between_network(table) else ["within"]
    return {table.level: ""} | {x: f"{x}_" for x in levels if x != table.level}


def levels_model(table: LevelTable, prior: SelectionPrior) -> pm.Model:
    """The selection model of a checked table of levels."""
    latent, prefixes = LatentLevels.of(table), level_prefixes(table)
    filled, p = latent.table, len(table.variables)
    layout, coords = filled.layout, filled.coords
    pinned = (table.marginals == "copula") | ~table.varies_within
    scales = {
        "between": (latent.sd / 2, SPREADS["between"]),
        "within": (latent.innovation_sd, np.where(pinned, SPREADS["unit"], SPREADS["within"])),
    }
    with pm.Model(coords=coords | {"other": coords["feature"]}) as model:
        parts: dict[str, Any] = {}
        for level, prefix in prefixes.items():
            own = prior.of_other_level() if prefix else prior
            scale = dict(zip(("scale", "scale_spread"), scales[level], strict=True))
            parts[level] = prior_matrix(own, p, prefix, dims=("other", "feature"), **scale)
            if own.factors:
                parts[f"{level} loadings"] = model[f"{prefix}loadings"]
        mean = mean_term(model, filled) + pt.zeros(filled.values.shape)
        for name in {"mu", "slopes"} & set(map(model.name_of, model.named_vars)):
            parts["coefficients"] = model[name]
        if "between" in prefixes:
            model.add_coord("subject", coords["observation"][layout.starts])
            network = parts["between"], parts.get("between loadings")
            parts["subjects"] = normal_rows(*network, np.zeros(p), "u", dims=("subject", "feature"))
            mean += parts["subjects"][layout.repeated(np.arange(len(layout.starts)))]
        exact, network = (
            filled.complete and filled.marginals == "normal",
            (parts["within"], parts.get("within loadings")),
        )
        if layout.lags:
            rows = filled.values if exact else pm.Flat("latent", dims=ROWS)
            parts["lags"] = SparseLags("A", p, layout.lags, units=latent.lag_units)
            parts["density"] = _series_term(rows - mean, parts["lags"], network, latent)
        else:
            name, observed = ("x", filled.values) if exact else ("latent", None)
            rows = parts["density"] = normal_rows(
                *network, mean, name, observed=observed, dims=ROWS
            )
        if not exact:
            parts |= {"rows": rows, "constraint": seen_term(rows, filled)}
        for part in parts.values():
            role = "matrix" if part in [parts[level] for level in prefixes] else "levels"
            assign_step("selection", part, role=role, latent=latent, parts=parts)
    return model


def _series_term(y: Any, lags: Any, network: tuple[Any, Any], latent: LatentLevels) -> Any:
    """The innovations' density, and that of the first rows with their covariance integrated out."""
    follows, count = np.flatnonzero(latent.follows), latent.table.layout.lags
    past = pt.concatenate([y[follows - lag - 1] for lag in range(count)], axis=1)
    later = pm.logp(normal_rows(*network, past @ lags), y[follows]).sum()
    first, (dof, scale) = y[~latent.follows], latent.first_rows_prior
    n, p = len(latent.follows) - len(follows), len(scale)
    constant = special.multigammaln((dof + n) / 2, p) - special.multigammaln(dof / 2, p)
    constant += dof / 2 * np.log(np.diag(scale)).sum() - n * p / 2 * np.log(np.pi)
    root = pt.linalg.cholesky(scale + first.T @ first)
    sd = y.std(axis=0)
    pm.Deterministic("lagged", lags * pt.tile(sd, count)[:, None] / sd)
    return pm.Potential("series", later + constant - (dof + n) * pt.log(pt.diag(root)).sum())
