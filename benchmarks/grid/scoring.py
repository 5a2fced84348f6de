"""The figures of one table, their means over tables, and the limits that they must keep."""

import numpy as np
import pandas as pd

Figures = dict[str, float]

FIGURES = ("coverage", "non-zero coverage", "false share", "size", "power", "squared error")
LEAST = {"coverage": 0.90, "non-zero coverage": 0.90}
MOST = {"false share": 0.08, "size": 0.08}
ROUNDING = 1e-6


def share(flags: np.ndarray) -> float:
    return float(np.mean(flags)) if np.size(flags) else np.nan


def covers(low: np.ndarray, high: np.ndarray, true: np.ndarray) -> np.ndarray:
    return (np.asarray(low) - ROUNDING <= true) & (true <= np.asarray(high) + ROUNDING)


def intervals(table: pd.DataFrame, name: str, true: np.ndarray) -> Figures:
    """Score the estimates in the column ``name``, and the intervals beside it."""
    covered = covers(table[f"{name}_low"], table[f"{name}_high"], true)
    return {
        "coverage": share(covered),
        "non-zero coverage": share(covered[np.abs(true) > ROUNDING]),
        "squared error": share((table[name].to_numpy() - true) ** 2),
    }


def calls(right: np.ndarray, findable: int) -> Figures:
    """Score a list of calls. An empty list has no false share, as in the definition of an FDR."""
    return {
        "false share": share(~right) if len(right) else 0.0,
        "power": right.sum() / findable if findable else np.nan,
    }


def directed_calls(
    estimate: pd.Series, true: np.ndarray, every_true: np.ndarray, least: float
) -> Figures:
    """A call is right if its true value is beyond ``least``, in the direction that was called."""
    right = np.sign(estimate.to_numpy()) * true > least
    return calls(right, np.sum(np.abs(every_true) > least))


def averaged(tables: list[Figures]) -> Figures:
    """Each figure's mean over the tables, and the Monte Carlo error of that mean."""
    frame = pd.DataFrame(tables, columns=FIGURES, dtype=float)
    return frame.mean().to_dict() | frame.sem().add_suffix(" error").to_dict()


def misses(figures: Figures, errors: float = 0) -> list[str]:
    """The figures that are beyond their limits by more than this many Monte Carlo errors."""
    excess = {name: limit - figures[name] for name, limit in LEAST.items()}
    excess |= {name: figures[name] - limit for name, limit in MOST.items()}
    allowed = {name: errors * figures[f"{name} error"] if errors else 0 for name in excess}
    return [name for name in excess if excess[name] > allowed[name] + ROUNDING]
