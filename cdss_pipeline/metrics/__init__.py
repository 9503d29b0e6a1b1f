"""The formulas on arrays, one a file."""
