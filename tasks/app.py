"""The Celery application, as workers and Flower both use it."""

import os
from typing import Any

from celery import Celery
from celery.events import EventDispatcher

from ..config.celery_settings import celery_settings
from ..config.settings import Settings
from ..errors import InvalidInput


class _SendsOnce(EventDispatcher):
    """Celery would try a heartbeat again for ever, and a worker without Redis could not stop."""

    def send(self, *arguments: Any, **fields: Any) -> Any:
        return super().send(*arguments, **fields | {"retry": False})


def shared_redis_url(settings: Settings) -> str:
    if not settings.redis_url:
        raise InvalidInput(
            "A worker needs MOORAGE_REDIS_URL. Set it, or let `moorage up` start Redis as well."
        )
    return settings.redis_url


def make_app(settings: Settings) -> Celery:
    # Celery puts these above any configuration, and they are meant for some other application.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    # No fix-ups: Celery's own would import Django if it found its variable set.
    app = Celery("moorage", fixups=[])
    app.conf.update(celery_settings(shared_redis_url(settings)))
    app.events.dispatcher_cls = _SendsOnce
    return app
