"""Celery's Redis transport, on connections that stay with the primary."""

from dataclasses import replace
from typing import Any

from kombu.transport import TRANSPORT_ALIASES, redis

from .redis_primary import connection_class, sentinels_of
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


def primary_url(address: RedisAddress) -> str:
    """Where the primary is now, with the password, for a client that takes only a plain URL."""
    if address.sentinels:
        host, port = sentinels_of(address).primary()
        address = replace(address, host=host, port=port)
    return address.url(address.login)


# Celery's log shows the transport's name as the broker's scheme, where a class's path reads badly.
TRANSPORT_ALIASES[TRANSPORT] = f"{__name__}:Transport"
