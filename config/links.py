"""Where people reach the console, for whatever links to it."""

import os
from collections.abc import Mapping
from urllib.parse import quote

from .endpoints import checked_url

PUBLIC_URL_VARIABLE = "MOORAGE_PUBLIC_URL"
LOCAL_API_URL = "http://127.0.0.1:8000"


def public_url(env: Mapping[str, str] = os.environ) -> str | None:
    """The API's address as a browser sees it, with any path prefix and no final slash."""
    given = env.get(PUBLIC_URL_VARIABLE, "").strip()
    return checked_url(given, PUBLIC_URL_VARIABLE) if given else None


def run_page(base_url: str, run_id: str) -> str:
    return f"{base_url}/console/runs/{quote(run_id, safe='')}"
