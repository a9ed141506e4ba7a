"""When a change may be made: windows, freezes and health checks."""
