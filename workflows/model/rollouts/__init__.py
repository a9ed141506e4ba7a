"""What the ledger keeps of a rollout."""
