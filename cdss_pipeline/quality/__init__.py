"""Each invariant once: its name, its meaning and the rows that violate it."""
