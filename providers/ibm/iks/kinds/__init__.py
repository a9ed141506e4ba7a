"""The resource kinds that a stack declares."""
