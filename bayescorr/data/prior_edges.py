"""Prior knowledge of links, by name."""

from typing import Any

import numpy as np
import pandas as pd

from bayescorr.data.labels import as_labels, positions
from bayescorr.messages import listing, unknown, warn

COLUMNS = ["source", "target", "probability"]
SCORES = ("score", "combined_score")
SCORE_LEVELS = 10


def is_list(prior_edges: Any) -> bool:
    """Whether these pairs come without probabilities."""
    return prior_edges is not None and "probability" not in _as_frame(prior_edges)


def check_listed_edges(prior_edges: Any, variables: pd.Index) -> np.ndarray:
    """Rows of two positions and a score, which is the pair's tenth of the list from -1 to 1.

    A pair that is listed twice, as STRING lists each, has its higher score.
    """
    frame = _among(_as_frame(prior_edges), variables)
    scores = pd.to_numeric(frame.get("score", pd.Series(0.0, frame.index)), errors="coerce")
    for row in frame[scores.isna()].head(1).itertuples():
        raise ValueError(f"The score of {row.source!r} - {row.target!r} must be a number.")
    ends = np.sort([positions(frame[end], variables) for end in COLUMNS[:2]], axis=0)
    best = scores.groupby(list(ends)).max().reset_index().to_numpy(float)
    best = best[best[:, 0] != best[:, 1]]
    ranks = pd.Series(best[:, 2]).rank().to_numpy() - (len(best) + 1) / 2
    best[:, 2] = np.rint(SCORE_LEVELS * ranks / max(len(best), 1)) * 2 / SCORE_LEVELS
    return best


def _as_frame(prior_edges: Any) -> pd.DataFrame:
    """The ends are the first two columns, unless they are named."""
    frame = pd.DataFrame(prior_edges)
    if list(frame.columns) == [0, 1, 2] or frame.shape == (0, 0):
        return frame.reindex(columns=range(3)).set_axis(COLUMNS, axis=1)
    if frame.shape[1] < 2:
        raise ValueError("prior_edges needs the columns 'source' and 'target'.")
    if not {"source", "target"} <= set(frame):
        frame = frame.set_axis([*COLUMNS[:2], *frame.columns[2:]], axis=1)
    score = next((name for name in SCORES if name in frame), None)
    others = frame.columns.difference(COLUMNS)
    if (
        len(others) == 1
        and score is None
        and "probability" not in frame
        and frame[others[0]].dtype.kind in "iuf"
    ):
        raise ValueError(
            f"Name the column {others[0]!r} of prior_edges 'probability' or 'score', or drop it."
        )
    return frame.rename(columns={score: "score"})


def _among(frame: pd.DataFrame, variables: pd.Index) -> pd.DataFrame:
    """The pairs of the table's variables. With none, the names are probably of another kind."""
    ends = [as_labels(frame[end]) for end in COLUMNS[:2]]
    known = ends[0].isin(variables) & ends[1].isin(variables)
    if not known.all():
        absent = ends[0].append(ends[1]).difference(variables, sort=False)
        if not known.any():
            raise ValueError(
                f"No prior edge joins two of the variables. {unknown(absent[0], variables)}"
            )
        warn(
            f"Left out {(~known).sum():,} of {len(known):,} prior edges, of variables that the fit "
            f"lacks: {listing(absent, 4)}."
        )
    return frame[known]


def check_prior_edges(prior_edges: Any, variables: pd.Index, all_known: bool = False) -> np.ndarray:
    """Rows of (source position, target position, probability), one for each named pair."""
    if prior_edges is None:
        return np.empty((0, 3))
    frame = _as_frame(prior_edges)
    if "probability" not in frame:
        raise ValueError(
            f"These prior_edges need the columns {listing(COLUMNS)}; no 'probability'."
        )
    frame = frame if all_known else _among(frame, variables)
    ends = [positions(frame[end], variables) for end in ("source", "target")]
    probability = pd.to_numeric(frame["probability"], errors="coerce").to_numpy(dtype=float)
    rows = np.column_stack([np.minimum(*ends), np.maximum(*ends), probability])
    distinct = np.unique(rows, axis=0)
    repeated = np.flatnonzero((np.diff(distinct[:, :2], axis=0) == 0).all(axis=1))
    for faulty, fault in (
        (rows[~((probability >= 0) & (probability <= 1))], "needs a probability from 0 to 1"),
        (rows[rows[:, 0] == rows[:, 1]], "joins a variable to itself"),
        (distinct[repeated], "is given twice, with different probabilities"),
    ):
        if len(faulty):
            source, target = variables[faulty[0, :2].astype(int)]
            raise ValueError(f"The prior edge {source!r} - {target!r} {fault}.")
    return distinct
