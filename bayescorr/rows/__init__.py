"""How a table's cells arise from normal rows. Analyses reach the data only through this."""
