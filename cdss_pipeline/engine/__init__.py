"""What runs any asset: declarations, batches, verdicts, the ledger and a run."""
