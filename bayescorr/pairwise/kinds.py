"""The scores that go with each kind of table."""

from bayescorr.data.counts.table import CountTable
from bayescorr.data.format_1 import Format1Table
from bayescorr.data.table import Table
from bayescorr.pairwise.counts import CountScores
from bayescorr.pairwise.format_1 import Format1Scores
from bayescorr.pairwise.scores import Scores


def scores_of(table: Table, measure: str = "marginal") -> Scores:
    """The scores of any table."""
    if isinstance(table, CountTable):
        return CountScores.of_counts(table)
    if isinstance(table, Format1Table):
        return Format1Scores.of_ranks(table, measure)
    return Scores.of(table, measure)
