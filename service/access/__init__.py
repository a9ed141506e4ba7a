"""Who may do what, in which account."""
