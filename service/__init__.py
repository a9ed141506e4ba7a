"""Starts, watches and steers runs. It writes them to the ledger, and needs no Celery."""
