"""Starts, watches and steers runs. It enqueues by writing a due time, and needs no Celery."""
