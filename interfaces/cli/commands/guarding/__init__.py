"""`guard`, and the receipts that it leaves."""
