"""A stand-in for Terraform with IBM's provider, for the guard's demo and tests.

It makes the calls that the real provider was recorded to make, with its timeouts and retries.
"""
