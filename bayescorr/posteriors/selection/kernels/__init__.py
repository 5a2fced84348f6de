"""Compiled passes over the stored draws of a matrix."""
