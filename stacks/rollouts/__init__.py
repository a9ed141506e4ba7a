"""Rollout files to typed models."""
