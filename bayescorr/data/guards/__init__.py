"""Tests that stop a table, or caution against it, where a fit would invent a network."""
