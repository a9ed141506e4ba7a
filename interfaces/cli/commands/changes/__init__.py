"""The commands that check, plan or change something in the cloud.

Those that need a worker import the service only once it is starting, so that the two overlap.
"""
