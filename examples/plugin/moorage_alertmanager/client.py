"""Alertmanager's API, through a connection whose `url` ends in /api/v2."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from moorage.sdk import Call, Cloud, InvalidInput, path


class Alertmanager:
    """It makes reads, and only describes writes: Moorage sends those."""

    def __init__(self, cloud: Cloud, connection: str) -> None:
        self._cloud, self._connection = cloud, cloud.connection(connection)

    def silences_by(self, author: str) -> list[dict[str, Any]]:
        listed = self._cloud.get(self._connection.call("GET", "/silences"))
        if not isinstance(listed, list):
            # A wrong address must not look like an Alertmanager that has no silences.
            name = self._connection.name
            raise InvalidInput(f"Connection {name} lists no silences. End its `url` with /api/v2.")
        return [each for each in listed if each["createdBy"] == author]

    def create(self, author: str, labels: Mapping[str, str], until: datetime, comment: str) -> Call:
        matchers = [{"name": k, "value": v, "isRegex": False} for k, v in labels.items()]
        now = datetime.now(UTC).isoformat()
        return self.save(
            {"createdBy": author, "matchers": matchers, "startsAt": now}, until, comment
        )

    def save(self, silence: Mapping[str, Any], until: datetime, comment: str) -> Call:
        """Without an `id` in it, each such call makes one more silence."""
        body = {**silence, "endsAt": until.isoformat(), "comment": comment}
        return self._connection.call("POST", "/silences", body=body)

    def expire(self, id: str) -> Call:
        return self._connection.call("DELETE", path("/silence/{}", id))
