"""Wording shared by errors and warnings."""

import difflib
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import psutil


class DataWarning(UserWarning):
    """Part of the input was left out or renamed."""


class ConvergenceWarning(UserWarning):
    """The chains should not be trusted yet."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn, pointing at the user's line rather than ours."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: Any, noun: str) -> str:
    """Such as "1 edge" and "1,200 edges"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def unknown(name: str, known: Iterable[str]) -> str:
    """Say that a variable does not exist, and suggest the nearest."""
    folded = {other.casefold(): other for other in known}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.3)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return f"There is no variable {name!r}.{hint}"


def require_choice(name: str, value: object, *choices: object) -> None:
    """Refuse a keyword's value unless it is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def require_memory(needed: float, what: str, instead: str) -> None:
    """Refuse a job of ``needed`` bytes that would take over half of this machine's memory."""
    total = psutil.virtual_memory().total
    if needed > total / 2:
        raise ValueError(
            f"{what} would take about {needed / 1e9:,.0f} GB, and this machine has "
            f"{total / 1e9:,.0f} GB. {instead}"
        )


def require_count(least: int, **counts: object) -> None:
    """Refuse keywords that are not whole numbers from ``least`` up."""
    for name, count in counts.items():
        if not (isinstance(count, Integral) and int(count) >= least):
            raise ValueError(f"{name} must be a whole number from {least} up, not {count!r}.")


def require_share(name: str, value: object, closed: str) -> None:
    """Refuse a keyword unless it is a number from 0 to 1. ``closed`` says which ends may be."""
    zero, one = closed != "neither", closed == "both"
    number = float(value) if isinstance(value, Real) else -1.0
    if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
        bounds = f"{'at least' if zero else 'above'} 0 and {'at most' if one else 'under'} 1"
        raise ValueError(f"{name} must be a number that is {bounds}, not {value!r}.")


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a terminal does not obey them."""
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def with_intervals(table: Any) -> Any:
    """A table for reading, in which an estimate and its interval are one cell: 0.4 (0.2 to 0.6)."""
    for name in [x for x in table if {f"{x}_low", f"{x}_high"} <= set(table)]:
        parts = table[[name, f"{name}_low", f"{name}_high"]].astype(float)
        digits = 0 if parts.abs().max(axis=None) >= 100 else 2
        cells = [
            "" if x != x else f"{x:z,.{digits}f} ({low:z,.{digits}f} to {high:z,.{digits}f})"
            for x, low, high in parts.to_numpy()
        ]
        table = table.drop(columns=parts.columns[1:]).assign(**{name: cells})
    return table
