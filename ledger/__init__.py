"""Everything in Redis. Each transition is one Lua script, so it happens whole or not at all."""
