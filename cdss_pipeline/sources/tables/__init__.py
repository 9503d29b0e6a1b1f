"""Each input table, typed and validated."""
