"""From a user's file or data frame to a checked table."""
