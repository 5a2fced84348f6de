"""From a data frame to a checked table."""
