"""Celery's Redis transport, on connections that stay with the primary."""

from typing import Any

from kombu.transport import TRANSPORT_ALIASES, redis

from .redis_primary import connection_class
from .redis_url import RedisAddress

TRANSPORT = "moorage"


class Channel(redis.Channel):
    from_transport_options = (*redis.Channel.from_transport_options, "address")
    address: RedisAddress

    @property
    def connection_class(self) -> Any:  # pyright: ignore[reportIncompatibleVariableOverride]
        return connection_class(self.address)

    connection_class_ssl = connection_class  # pyright: ignore[reportAssignmentType]


class Transport(redis.Transport):
    Channel = Channel


# Celery's log shows the transport's name as the broker's scheme, where a class's path reads badly.
TRANSPORT_ALIASES[TRANSPORT] = f"{__name__}:Transport"
