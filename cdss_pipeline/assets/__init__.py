"""A module for each asset: its columns, what it depends on, how it is computed, and its checks."""
