"""What a plan asks about IKS clusters before it writes. `sdk/checks.py` has the mechanism."""
