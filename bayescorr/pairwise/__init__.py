"""Sample correlations of all pairs, without ever holding them all."""
