"""The commands that look after the ledger."""
