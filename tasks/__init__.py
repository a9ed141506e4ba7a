"""Celery: the chain of each operation, the loop that wakes what is due, and the worker."""
