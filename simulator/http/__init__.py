"""How a request reaches its handler, and what faults do to it on the way."""
