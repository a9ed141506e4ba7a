"""Keeps each API's calls within the rate limit that all users of one ledger share."""

from collections.abc import Callable
from functools import cache

from ..config.settings import Settings
from ..ledger.rate_limit import RateLimit
from ..ledger.store import Store
from ..transport.api import Api


def shared_limiter(store: Store, settings: Settings) -> Callable[[Api], float]:
    @cache
    def limit_of(api: Api) -> RateLimit | None:
        if not (terms := api.rate_limit(settings)):
            return None
        calls, seconds = terms
        name = f"{settings.cloud_id}/{api.name}"
        return RateLimit(store, name, calls, seconds * settings.time_scale)

    return lambda api: limit.take() if (limit := limit_of(api)) else 0
