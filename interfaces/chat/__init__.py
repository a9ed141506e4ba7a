"""Commands as text, and the Slack app that takes them."""
