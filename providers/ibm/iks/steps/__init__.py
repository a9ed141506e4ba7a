"""The writes and waits that kinds and actions share, up to whole replacements and rolls."""
