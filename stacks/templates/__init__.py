"""The `${...}` language: its syntax, variables, and references between resources."""
