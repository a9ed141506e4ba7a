"""The oldest Redis that works. Apart from the client, which takes long to import."""

import re

# Notifications read a stream from an exclusive id, and trim it by MINID.
OLDEST_REDIS = "6.2"


def is_too_old(version: str) -> bool:
    """False for a version that cannot be read."""
    found = re.match(r"(\d+)\.(\d+)", version)
    return bool(found and [*map(int, found.groups())] < [*map(int, OLDEST_REDIS.split("."))])
