"""A seeded synthetic cohort and catalogue."""
