"""A hash of any JSON value. Stored keys and plan hashes are made with it, so it never changes."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
