"""The action `silence-alerts`. It has no `plan` of its own, so it also serves as a drain's hook."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field

from moorage import sdk

from .client import Alertmanager


class SilenceAlerts(sdk.Action):
    """Silence some alerts for a while."""

    name = "silence-alerts"
    connection_type = "url"

    connection: str = Field(description="The connection to Alertmanager.")
    labels: dict[str, str] = Field(description="Alerts with all of these.", min_length=1)
    minutes: int = Field(default=60, description="For how long.", ge=1, le=100_000)
    comment: str = Field(default="Planned work", description="Why.")

    def subject(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.labels.items()))

    def steps(self, context: sdk.StepContext[Any]) -> Iterator[sdk.Step]:
        def look(_: sdk.Sent | None) -> sdk.Look:
            # The same on every attempt, and no other run's: so each run makes one silence.
            author = f"moorage/{context.operation_id}"
            api = Alertmanager(context.cloud, self.connection)
            if api.silences_by(author):
                return sdk.Seen()
            until = datetime.now(UTC) + timedelta(minutes=self.minutes)
            return sdk.Send(api.create(author, self.labels, until, self.comment))

        yield sdk.Step(name="create silence", look=look, repeatable=False)
