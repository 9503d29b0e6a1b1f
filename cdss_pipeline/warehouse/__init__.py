"""Table declarations, transactions and publishing."""
