"""The kind `alertmanager_silence`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic import AwareDatetime, field_validator

from moorage import sdk

from .client import Alertmanager


class SilenceSpec(sdk.Spec):
    connection: str = sdk.attribute("The connection to Alertmanager.", sdk.Change.RECREATE)
    name: str = sdk.attribute("Unique in that Alertmanager.", sdk.Change.RECREATE)
    labels: dict[str, str] = sdk.attribute(
        "Alerts with all of these are silenced.", sdk.Change.RECREATE, min_length=1
    )
    until: AwareDatetime = sdk.attribute("When it ends, with a time zone.", sdk.Change.UPDATE)
    comment: str = sdk.attribute("Why.", sdk.Change.UPDATE, "Planned work")

    @field_validator("until")
    @classmethod
    def _as_read_back(cls, until: datetime) -> datetime:
        """Another spelling of the same moment must not count as drift."""
        return until.astimezone(UTC).replace(microsecond=0)


Context = sdk.StepContext[SilenceSpec]


class Silence(sdk.Kind[SilenceSpec]):
    """A silence in Alertmanager. Destroying it expires it."""

    name = "alertmanager_silence"
    spec = SilenceSpec
    outputs = {"id": "Its id in Alertmanager."}
    connection_type = "url"
    scope = sdk.StackScope()

    def locate(self, cloud: sdk.Cloud, spec: SilenceSpec) -> sdk.Place:
        # By address, so that two names for one Alertmanager do not give one silence two owners.
        url = cloud.connection(spec.connection).spec.url
        return sdk.Place(sdk.key(sdk.ANYWHERE, self.name, url, spec.name))

    def read(self, context: Context) -> sdk.Found | None:
        if not (silence := _find(context)):
            return None
        attributes = {
            "labels": {each["name"]: each["value"] for each in silence["matchers"]},
            "until": f"{datetime.fromisoformat(silence['endsAt']):%Y-%m-%dT%H:%M:%SZ}",
            "comment": silence["comment"],
        }
        return sdk.Found(silence["id"], attributes, {"id": silence["id"]})

    def apply(self, context: Context) -> Iterator[sdk.Step]:
        if context.action == "create":
            yield sdk.Step(
                name="create silence",
                look=partial(_is_made, context),
                effect=sdk.Effect.CREATE,
                repeatable=False,  # Alertmanager would take a second call for a second silence
            )
        elif context.changes:
            yield sdk.Step(name="edit silence", look=partial(_is_edited, context))

    def delete(self, context: Context) -> Iterator[sdk.Step]:
        look = partial(_is_expired, context)
        yield sdk.Step(name="expire silence", look=look, effect=sdk.Effect.DELETE)


def _api(context: Context) -> Alertmanager:
    return Alertmanager(context.cloud, context.spec.connection)


def _author(context: Context) -> str:
    """What a silence is known by, when the answer with its id is lost."""
    return f"moorage/{context.spec.name}"


def _find(context: Context) -> dict[str, Any] | None:
    """The one that the stack owns, or else one that has its name."""
    silences = _api(context).silences_by(_author(context))
    live = {each["id"]: each for each in silences if each["status"]["state"] != "expired"}
    return live.get(context.id) or next(iter(live.values()), None)


def _is_made(context: Context, _: sdk.Sent | None) -> sdk.Look:
    if silence := _find(context):
        return sdk.Seen(silence["id"])
    spec = context.spec
    return sdk.Send(_api(context).create(_author(context), spec.labels, spec.until, spec.comment))


def _is_edited(context: Context, _: sdk.Sent | None) -> sdk.Look:
    spec, silence = context.spec, _find(context)
    if not silence or silence["id"] != context.id:
        return sdk.Broken("The silence has expired. Apply the stack again.")
    until = datetime.fromisoformat(silence["endsAt"])
    if (until, silence["comment"]) == (spec.until, spec.comment):
        return sdk.Seen()
    return sdk.Send(_api(context).save(silence, spec.until, spec.comment))


def _is_expired(context: Context, _: sdk.Sent | None) -> sdk.Look:
    if (silence := _find(context)) and silence["id"] == context.id:
        return sdk.Send(_api(context).expire(silence["id"]))
    return sdk.Seen()
