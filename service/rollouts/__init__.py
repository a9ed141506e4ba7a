"""Requesting, steering and showing rollouts."""
