"""Load balancers, with their pools, members and listeners."""
