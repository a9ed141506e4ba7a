"""A plug-in whose service is a folder, at NOTES. Real processes load a copy of this file."""

import enum
import os
from pathlib import Path

from pydantic import Field

from moorage import sdk

PROVIDER = sdk.Provider(__name__, kinds={"note": ":Note"}, actions={"jot": ":Run"})


def file(name):
    return Path(os.environ["NOTES"], name)


def append(name, text):
    with file(name).open("a") as note:
        note.write(text)


class NoteSpec(sdk.Spec):
    title: str = sdk.attribute("Its file's name.", sdk.Change.RECREATE)


class Note(sdk.Kind[NoteSpec]):
    """A file in a folder."""

    name, spec, outputs = "note", NoteSpec, {"id": "Its title."}

    def locate(self, cloud, spec):
        return sdk.Place(sdk.key(sdk.ANYWHERE, "note", spec.title))

    def read(self, context):
        title = context.spec.title
        return sdk.Found(title, {}, {"id": title}) if file(title).exists() else None

    def apply(self, context):
        title = context.spec.title
        yield sdk.python_step(
            "write it",
            find=lambda: file(title).exists() and title,
            send=lambda: append(title, "x"),
            effect=sdk.Effect.CREATE,
        )

    def delete(self, context):
        note = file(context.id)
        yield sdk.python_step(
            "delete it", find=lambda: not note.exists(), send=note.unlink, effect=sdk.Effect.DELETE
        )


class Event(enum.Enum):
    START, END = "start", "end"


class Run(sdk.Action):  # these two are called as models of the API are
    """Jot something down."""

    name = "jot"
    title: str = Field(description="Its file's name.")
    tags: list[int] = Field(default_factory=list)
    labels: dict[str, str] = {}
    event: Event = Event.START
    loud: bool | None = None

    def subject(self):
        return self.title

    def steps(self, context):
        text = self.model_dump_json(exclude={"title"})
        yield sdk.python_step(
            "jot it", find=file(self.title).exists, send=lambda: append(self.title, text)
        )
