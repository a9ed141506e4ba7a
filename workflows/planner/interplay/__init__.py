"""What one resource of a stack must do, or may not, because of how another changes."""
