"""From data to a fit: check the table, build the model, sample, and store."""
