"""Moves for the prior with zeros in L."""
