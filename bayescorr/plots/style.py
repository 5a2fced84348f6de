"""What the figures share. The colours are Okabe and Ito's, which all readers can tell apart."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

POSITIVE, NEGATIVE, NEUTRAL = "#D55E00", "#0072B2", "#555555"
STRENGTH_NAMES = {"correlation": "correlation", "partial": "partial correlation"}
COLOURS = (POSITIVE, NEGATIVE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_TICKS = (-1, -0.5, 0, 0.5, 1)
CORRELATION_AXES = {"xlim": (-1, 1), "ylim": (-1, 1), "xticks": _TICKS, "yticks": _TICKS}
# Users' names are drawn as they are, never as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (5.5, 4)) -> Axes:
    """The user's axes, or those of a new figure."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def shortened(name: str, most: int = 24) -> str:
    """A name that fits beside a mark."""
    name = " ".join("".join(c if c.isprintable() else " " for c in name).split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
