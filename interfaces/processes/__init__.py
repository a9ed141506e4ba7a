"""Starting and stopping Redis, workers and servers on this machine."""
