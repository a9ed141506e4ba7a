"""The Redis that a command starts when it is given none."""
