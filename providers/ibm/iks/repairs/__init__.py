"""Repairing one worker node: a drain, and then its replacement, reboot or reload."""
