"""Compiled moves for the prior with zeros in L."""
