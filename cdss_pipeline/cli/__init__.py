"""The `cdss` command: parses, calls, prints."""
