"""Sequencing counts: their normalisation, and the table of a fit to raw counts."""
