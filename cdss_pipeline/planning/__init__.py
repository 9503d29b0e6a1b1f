"""The swap rule and the weekly layout, on arrays with one row per plan."""
