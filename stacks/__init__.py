"""Stack files: from YAML, through the template language, to a checked `Stack`."""
