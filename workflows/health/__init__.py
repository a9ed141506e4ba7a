"""Takes the readings of health checks, for a run before a write and for a rollout's soak."""
