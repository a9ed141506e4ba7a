"""Telling webhooks and Slack what has happened."""
