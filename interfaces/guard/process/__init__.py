"""The guard as a process: its ports, its command, and what it reads of the set-up."""
