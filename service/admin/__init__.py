"""Looking after the ledger and the workers."""
