"""Reads YAML and JSON into trees that know their lines, and reports mistakes by line."""
