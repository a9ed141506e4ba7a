"""What only the console keeps in the ledger, or reads from it."""
