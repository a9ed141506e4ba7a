"""One-off changes to a running cluster, which need no stack."""
