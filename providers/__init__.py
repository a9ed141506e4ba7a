"""The built-in kinds, actions and APIs. The engine finds them through entry points."""
