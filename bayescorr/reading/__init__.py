"""From the files that users bring to a data frame with samples in rows."""
