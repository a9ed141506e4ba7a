"""Drives a rollout: plans it from its children's plans, and starts them stage by stage."""
