"""The clusters of every account: a worker reads them, for a process that may have no key."""
