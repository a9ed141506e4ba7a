"""Turns a stack file into a checked `Stack`."""
