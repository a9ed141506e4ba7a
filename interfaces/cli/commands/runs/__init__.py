"""The commands that show and steer runs."""
