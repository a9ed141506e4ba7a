"""What `moorage guard` keeps in the ledger: its receipts and its runs."""
