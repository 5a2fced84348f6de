"""Figures on matplotlib. Each ``name`` has a ``name_table`` that gives the numbers behind it."""

from bayescorr.plots.checks import (
    calibration_ranks,
    parent,
    parent_table,
    replicated,
    replicated_table,
)
from bayescorr.plots.estimates import (
    heatmap,
    heatmap_table,
    intervals,
    intervals_table,
    shrinkage,
    shrinkage_table,
)
from bayescorr.plots.graph import network, network_table
from bayescorr.plots.spike_and_slab import posteriors, posteriors_table

__all__ = [
    "calibration_ranks",
    "heatmap",
    "heatmap_table",
    "intervals",
    "intervals_table",
    "network",
    "network_table",
    "parent",
    "parent_table",
    "posteriors",
    "posteriors_table",
    "replicated",
    "replicated_table",
    "shrinkage",
    "shrinkage_table",
]
