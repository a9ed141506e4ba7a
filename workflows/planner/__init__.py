"""Turns a request into a plan, and lets it start once it is agreed to. Never writes."""
