"""Turns a request into a plan, and decides each operation's next step. No Celery here."""
