"""The console: pages for people, which the API serves beside its JSON."""
