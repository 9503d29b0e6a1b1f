"""What several assets read in the same way."""
