"""Calls to bayescorr, in which a refusal is told apart from a crash."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import bayescorr as bc

SHORT_CHAINS = {"draws": 250, "tune": 200, "chains": 2, "cores": 1, "progressbar": False}


class Refusal(Exception):
    """bayescorr declined to answer, and said why."""


def ask(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Only a ValueError from bayescorr is a refusal: not NumPy's subclass, nor the grid's own."""
    try:
        return function(*arguments, **keywords)
    except np.linalg.LinAlgError:
        raise
    except ValueError as error:
        raise Refusal(str(error)) from error


def fit_model(
    rng: np.random.Generator, model: str, data: pd.DataFrame, keywords: dict[str, Any]
) -> xr.DataTree:
    """The default model, in short chains."""
    function = {"hierarchy": bc.fit_hierarchy, "selection": bc.fit_selection}[model]
    return ask(function, data, random_seed=int(rng.integers(2**31)), **SHORT_CHAINS | keywords)
