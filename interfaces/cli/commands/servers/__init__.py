"""The commands that start long-lived processes."""
