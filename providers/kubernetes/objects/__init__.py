"""The objects of a manifest in their cluster: how they are read, planned, written and awaited."""
