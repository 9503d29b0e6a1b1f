"""A home's own Dagster instance: its configuration, event log and clean-up."""
